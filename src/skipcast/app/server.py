"""Runs the app under uvicorn, with a bounded shutdown time."""

import asyncio
import gc
import signal
import socket
import sys

import uvicorn
from fastapi import FastAPI

SHUTDOWN_GRACE_SECONDS = 1.5  # Open connections are aborted after this delay; podcast apps resume their downloads.


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        # No access log, since listeners' tokens are in the paths.
        super().__init__(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=6))

    def serve_socket(self, server_socket: socket.socket) -> None:
        # After a clean stop, uvicorn raises the signal again for the previously installed handler.
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signal_number, self.handle_exit)
        gc.freeze()  # Otherwise each collection traverses every module, adding 35 ms to a large feed's rewrite.
        sys.setswitchinterval(0.001)  # The event loop waits this long for a busy thread, several times a request.
        self.run([server_socket])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Close the connections of open streams, which uvicorn would otherwise cancel with a traceback."""
        asyncio.get_running_loop().call_later(SHUTDOWN_GRACE_SECONDS, self._abort_connections)
        await super().shutdown(sockets)

    def _abort_connections(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()
