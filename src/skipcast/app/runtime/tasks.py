import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

log = logging.getLogger(__name__)


class Signal:
    """An auto-resetting event: `notify_waiters` wakes only the current waiters, which must recheck their condition."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def notify_waiters(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    async def wait_for_notification(self, timeout: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._event.wait()


class BackgroundTasks:
    """Holds references to tasks, logs their exceptions, and cancels them at shutdown."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start_task(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._handle_completion)
        return task

    def start_periodic_task(
        self, callback: Callable[[], Awaitable[None]], delay_seconds: float, signal: Signal | None = None
    ) -> None:
        """Call `callback` now, and again `delay_seconds` after each call or when `signal` is notified."""

        async def run_loop() -> None:
            while True:
                try:
                    await callback()
                except Exception:
                    log.exception("Periodic task %s failed", getattr(callback, "__qualname__", callback))
                await (signal or Signal()).wait_for_notification(delay_seconds)

        self.start_task(run_loop())

    async def cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _handle_completion(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            log.error("Background task %r failed", task.get_coro(), exc_info=task.exception())
