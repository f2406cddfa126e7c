"""Middleware that fsyncs a request's commits before its response starts, so that they survive a power failure."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skipcast.app.store.wal import WriteAheadLog


class DurabilityMiddleware:
    """Exempts the workers' routes, because a lost evidence batch is recomputed."""

    def __init__(self, app: ASGIApp, wal: WriteAheadLog) -> None:
        self._app, self._wal = app, wal

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].startswith("/work/"):
            await self._app(scope, receive, send)
            return
        initial_change_count = self._wal.change_count

        async def send_after_sync(message: Message) -> None:
            # A GET for audio stores an edition record. Other methods may write through a thread's connection.
            if message["type"] == "http.response.start" and (
                scope["method"] not in ("GET", "HEAD") or self._wal.change_count != initial_change_count
            ):
                await self._wal.sync_commits()
            await send(message)

        await self._app(scope, receive, send_after_sync)
