"""Restarts the worker process when a job stalls, because a call into a model cannot be interrupted."""

import logging
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Self

STALL_TIMEOUT_SECONDS = 660.0  # Exceeds the app's lease timeout.

log = logging.getLogger(__name__)


class Watchdog:
    def __enter__(self) -> Self:
        self._last_progress_at, self._stop_event = time.monotonic(), threading.Event()
        threading.Thread(target=self._restart_on_stall, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()

    def track_progress[T](self, items: Iterable[T]) -> Iterator[T]:
        """Yield `items`, resetting the stall timeout for each item."""
        for item in items:
            self._last_progress_at = time.monotonic()
            yield item

    def _restart_on_stall(self) -> None:
        while not self._stop_event.wait(STALL_TIMEOUT_SECONDS / 10):
            if time.monotonic() - self._last_progress_at > STALL_TIMEOUT_SECONDS:
                log.error("The job made no progress for %g s; restarting the worker", STALL_TIMEOUT_SECONDS)
                os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
