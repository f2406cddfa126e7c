"""Supervises the worker subprocess that `serve` runs when Redis is not configured."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

MAX_RESTART_DELAY_SECONDS = 30.0

log = logging.getLogger(__name__)


@contextmanager
def run_local_worker(app_url: str, worker_token: str) -> Iterator[None]:
    stop_event = threading.Event()
    environment = os.environ | {"SKIPCAST_APP_URL": app_url, "SKIPCAST_WORKER_TOKEN": worker_token}
    supervisor_thread = threading.Thread(target=_supervise_worker, args=(environment, stop_event), daemon=True)
    supervisor_thread.start()
    try:
        yield
    finally:
        stop_event.set()
        supervisor_thread.join()


def exit_with_parent() -> None:
    """Exit on EOF on stdin, which is a pipe that closes whenever the parent process terminates."""

    def wait_for_eof() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=wait_for_eof, daemon=True).start()


def _supervise_worker(environment: dict[str, str], stop_event: threading.Event) -> None:
    command, restart_delay = [sys.executable, "-m", "skipcast", "worker", "--child"], 1.0
    while not stop_event.is_set():
        started_at = time.monotonic()
        with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE) as process:
            while process.poll() is None and not stop_event.wait(0.2):
                pass
        restart_delay = (
            1.0
            if time.monotonic() - started_at > MAX_RESTART_DELAY_SECONDS
            else min(2 * restart_delay, MAX_RESTART_DELAY_SECONDS)
        )
        if not stop_event.wait(restart_delay):
            log.warning("The worker exited with status %d; restarting it", process.returncode)
