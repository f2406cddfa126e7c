"""The scheduling policy, as pure functions: the job with the earliest underrun time has priority."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from skipcast.core.evidence import Mode

URGENT_SECONDS = 20.0  # A job within this time of an underrun may preempt another listener's job.
MIN_BACKLOG_SECONDS = 90.0  # The minimum unanalysed audio before a starved job is rescheduled.


class JobCandidate(NamedTuple):
    """A snapshot of an episode that needs analysis. The defaults describe a background job."""

    episode_id: str
    underrun_time: float = math.inf  # Infinite without a listener.
    is_waiting_for_host: bool = False
    backlog_seconds: float | None = None  # Audio downloaded since the job last blocked; None if it never has.

    @property
    def has_listener(self) -> bool:
        return self.underrun_time < math.inf

    @property
    def is_paced_by_host(self) -> bool:
        return self.is_waiting_for_host and self.backlog_seconds is not None

    @property
    def is_starved(self) -> bool:
        return self.is_paced_by_host and (self.backlog_seconds or 0) < MIN_BACKLOG_SECONDS


def order_queue(
    foreground_jobs: Sequence[JobCandidate], background_ids: Iterable[str], running_ids: Collection[str]
) -> list[JobCandidate]:
    """Return the jobs that are not running: listeners' by underrun time, then background jobs, then starved jobs."""
    foreground_ids = {candidate.episode_id for candidate in foreground_jobs}
    candidates = [
        *foreground_jobs,
        *(JobCandidate(episode_id) for episode_id in background_ids if episode_id not in foreground_ids),
    ]
    waiting_jobs = (candidate for candidate in candidates if candidate.episode_id not in running_ids)
    return sorted(waiting_jobs, key=lambda candidate: (candidate.is_starved, candidate.underrun_time))


def select_mode(job: JobCandidate, is_worker_thorough: bool, are_others_waiting: bool) -> Mode:
    """Skim only if it reduces latency. With a slow host, a skim's longer look-ahead would add latency."""
    is_urgent = job.has_listener or are_others_waiting
    return "skim" if is_urgent and not (is_worker_thorough or job.is_paced_by_host) else "thorough"


def should_preempt(
    job: JobCandidate, mode: Mode, is_worker_thorough: bool, queue: Sequence[JobCandidate], now: float
) -> bool:
    """Return whether `job`, running in `mode`, should stop to change mode or to yield to a job in `queue`."""
    best_mode = select_mode(job, is_worker_thorough, bool(queue))
    # A skim that could now be thorough is not preempted, unless it is blocked on the download.
    if best_mode != mode and (best_mode == "skim" or job.is_waiting_for_host):
        return True
    queued_underrun_times = [queued_job.underrun_time for queued_job in queue if not queued_job.is_starved]
    if job.is_starved:
        return bool(queued_underrun_times)
    earliest_underrun_time = min(queued_underrun_times, default=math.inf)
    is_queued_job_urgent = not job.has_listener or earliest_underrun_time < now + URGENT_SECONDS
    return is_queued_job_urgent and earliest_underrun_time < job.underrun_time - URGENT_SECONDS / 2
