"""Tracks live workers by their own heartbeats, since RQ sends none during a job."""

import time

from skipcast.core.protocol import HEARTBEAT_SECONDS, Heartbeat

HEARTBEAT_TIMEOUT_SECONDS = 5 * HEARTBEAT_SECONDS
RESTART_TIMEOUT_SECONDS = 30.0


class WorkerRegistry:
    def __init__(self) -> None:
        self.startup_error: str | None = None  # Cleared when any worker has loaded its models.
        self._startup_deadline = time.monotonic() + 2 * HEARTBEAT_SECONDS
        self._heartbeats: dict[str, tuple[float, bool]] = {}  # By worker: monotonic time, models loaded.

    def record_heartbeat(self, heartbeat: Heartbeat) -> None:
        self._heartbeats = self._get_live_heartbeats() | {heartbeat.worker: (time.monotonic(), heartbeat.loaded)}
        self._startup_deadline = time.monotonic() + RESTART_TIMEOUT_SECONDS
        if heartbeat.loaded:
            self.startup_error = None

    def remove_worker(self, worker_id: str, failure_message: str | None) -> None:
        self._heartbeats.pop(worker_id, None)
        self.startup_error = failure_message or self.startup_error

    def __contains__(self, worker_id: str) -> bool:
        return worker_id in self._get_live_heartbeats()

    @property
    def ready_count(self) -> int:
        return sum(is_loaded for _, is_loaded in self._get_live_heartbeats().values())

    def is_worker_expected(self) -> bool:
        """Return whether a worker is running, or is presumed to be starting or restarting."""
        return time.monotonic() <= self._startup_deadline and bool(self.ready_count or not self.startup_error)

    def _get_live_heartbeats(self) -> dict[str, tuple[float, bool]]:
        cutoff_time = time.monotonic() - HEARTBEAT_TIMEOUT_SECONDS
        return {worker_id: entry for worker_id, entry in self._heartbeats.items() if entry[0] > cutoff_time}
