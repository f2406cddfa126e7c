"""Leases originals to workers, in the order that `policy` decides."""

import logging
import secrets
import time
from dataclasses import dataclass, field

from skipcast.app.analysis.ingestion import EvidenceIngestor
from skipcast.app.analysis.policy import JobCandidate, order_queue, select_mode, should_preempt
from skipcast.app.analysis.retry_schedule import RetrySchedule
from skipcast.app.analysis.worker_registry import WorkerRegistry
from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.originals.state import Original
from skipcast.app.runtime.tasks import Signal
from skipcast.app.store import Store
from skipcast.core.evidence import EvidenceBatch, Mode
from skipcast.core.protocol import Claim, Job
from skipcast.core.sentences import TimedText

MAX_ATTEMPTS = 3  # After this many consecutive failures, the episode is served uncut, and retried with backoff.
CONTEXT_SENTENCE_COUNT = 15
BLOCKED_SECONDS = 3.0  # A job that has read all stored audio and sent no batch for this long is blocked.
JOB_TIMEOUT_SECONDS = 600.0  # The maximum interval between two batches.

log = logging.getLogger(__name__)


@dataclass
class Lease:
    original: Original
    claim: Claim
    mode: Mode
    id: str = field(default_factory=secrets.token_hex)
    last_activity_time: float = field(default_factory=time.monotonic)


@dataclass
class Scheduler:
    store: Store
    originals: OriginalRepository
    ingestor: EvidenceIngestor
    workers: WorkerRegistry
    work_signal: Signal
    leases: dict[str, Lease] = field(default_factory=dict)
    analysed_seconds: float = 0.0
    failed_job_count: int = 0

    def __post_init__(self) -> None:
        self._retry_schedule = RetrySchedule(self.store, self.originals)

    def get_running_originals(self) -> dict[str, Original]:
        """Return the originals under analysis, by episode id."""
        return {lease.original.episode_id: lease.original for lease in self.leases.values()}

    def list_queued_jobs(self, background_limit: int = 2) -> list[JobCandidate]:
        """Return every job with a listener, and at least `background_limit` others, in priority order."""
        foreground_jobs = list(
            map(_build_candidate, filter(_has_waiting_listener, self.originals.list_active_originals()))
        )
        background_ids = self.store.originals.list_waiting_episode_ids(background_limit + len(self.leases))
        background_ids += self._retry_schedule.list_due_episode_ids()
        return order_queue(foreground_jobs, background_ids, self.get_running_originals())

    async def claim_job(self, claim: Claim) -> Job | None:
        self.release_worker(claim.worker)
        while queue := self.list_queued_jobs():
            original = await self.originals.load_original(queue[0].episode_id)
            if not original or original.download.discard_reason:
                self.originals.remove_orphans()
                return None
            # Another worker may have claimed the original during `load_original`.
            is_pending = original.is_unfinished or original.episode_id in self._retry_schedule.list_due_episode_ids()
            if is_pending and original.episode_id not in self.get_running_originals():
                mode = select_mode(_build_candidate(original), claim.thorough, are_others_waiting=len(queue) > 1)
                return await self._start_job(Lease(original, claim, mode))
        return None

    async def accept_batch(self, lease: Lease, batch: EvidenceBatch) -> bool:
        """Ingest `batch`, and return whether the worker should continue."""
        lease.last_activity_time = time.monotonic()
        self.analysed_seconds += max(0, batch.until - lease.original.decoder.analysed_until)
        try:
            await self.ingestor.ingest_batch(lease.original, batch, lease.mode)
        except Exception:
            # Counted as an attempt, or the same batch would fail indefinitely at the head of the queue.
            self.fail_job(lease, "Evidence batch ingestion failed; see the app's log for details.")
            raise
        if batch.is_final or self._should_stop_job(lease):
            self.release_lease(lease)
        return lease.id in self.leases

    def record_idle_job(self, lease: Lease) -> None:
        """Record that the job has read all stored audio, so that a slow host does not monopolise its worker."""
        if time.monotonic() - lease.last_activity_time > BLOCKED_SECONDS:
            lease.original.analysis.record_blocked_position(lease.original.index.duration)
            if self._should_stop_job(lease):
                self.release_lease(lease)

    def fail_job(self, lease: Lease, error_message: str) -> None:
        self.release_lease(lease)
        self.failed_job_count += 1
        original = lease.original
        log.warning("Analysis of episode %s failed: %s", original.episode_id, error_message)
        retry_count = self.store.originals.increment_attempts(original.id) - MAX_ATTEMPTS
        if retry_count >= 0 or original.state == "failed":
            self._retry_schedule.schedule_retry(original.id, max(0, retry_count))
            original.analysis.set_error_message(error_message)
            if original.state in ("waiting", "failed"):
                self.originals.set_state(original, "failed", error_message)

    def release_lease(self, lease: Lease) -> None:
        if self.leases.pop(lease.id, None):
            lease.original.demand.set_lease_state(False)
        lease.original.change_signal.notify_waiters()
        self.work_signal.notify_waiters()

    def release_worker(self, worker_id: str) -> None:
        for lease in [lease for lease in self.leases.values() if lease.claim.worker == worker_id]:
            self.release_lease(lease)

    async def expire_leases(self) -> None:
        for lease in list(self.leases.values()):
            if lease.original.download.discard_reason:
                self.release_lease(lease)
            elif lease.claim.worker not in self.workers:
                self.fail_job(lease, "The worker's heartbeat timed out.")
            elif (
                time.monotonic() - lease.last_activity_time > JOB_TIMEOUT_SECONDS
                and not lease.original.is_waiting_for_host
            ):
                self.fail_job(lease, f"The worker sent no evidence batch for {JOB_TIMEOUT_SECONDS:g} s.")

    async def _start_job(self, lease: Lease) -> Job:
        self.leases[lease.id] = lease
        lease.original.demand.set_lease_state(True)
        original, start_seconds = lease.original, lease.original.decoder.analysed_until
        sentences = await self.originals.get_sentences(original.id) if start_seconds else []
        return Job(
            lease=lease.id,
            mode=lease.mode,
            start=start_seconds,
            context=[
                TimedText(sentence.start, sentence.end, sentence.text)
                for sentence in sentences[-CONTEXT_SENTENCE_COUNT:]
            ],
            sha256=None if original.state == "downloading" else self.store.originals.get_sha256(original.id),
            inserted_spans=original.download.inserted_spans,
            fingerprint_version=self.ingestor.fingerprints.version,
        )

    def _should_stop_job(self, lease: Lease) -> bool:
        job = _build_candidate(lease.original)
        if not (job.has_listener or self.store.episodes.is_analysis_requested(job.episode_id)):
            return True
        return should_preempt(job, lease.mode, lease.claim.thorough, self.list_queued_jobs(), time.monotonic())


def _has_waiting_listener(original: Original) -> bool:
    """Return whether a listener is waiting for audio that a worker could analyse now."""
    has_audio = original.download.stored_bytes and original.download.pending_start_time
    return bool(
        original.demand.reader_count and has_audio and original.is_unfinished and not original.analysis.error_message
    )


def _build_candidate(original: Original) -> JobCandidate:
    blocked_at, analysed_until = original.analysis.blocked_position, original.decoder.analysed_until
    backlog_seconds = None if blocked_at is None else original.index.duration - max(analysed_until, blocked_at)
    demand = original.demand
    return JobCandidate(original.episode_id, demand.underrun_time, original.is_waiting_for_host, backlog_seconds)
