"""The analysis job: claim the highest-priority original, and send its evidence until finished or preempted."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass

import httpx2
from redis import Redis

from skipcast.core.errors import SkipcastError
from skipcast.core.evidence import EvidenceBatch
from skipcast.core.protocol import Job
from skipcast.models.fingerprints import add_matches
from skipcast.models.pipeline import AnalysisPipeline
from skipcast.worker.client import AppClient
from skipcast.worker.evidence_cache import cache_batches
from skipcast.worker.fingerprint_cache import FingerprintCache
from skipcast.worker.watchdog import Watchdog

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Worker:
    client: AppClient
    pipeline: AnalysisPipeline
    fingerprint_cache: FingerprintCache
    redis: Redis | None = None

    def run_next_job(self, wait: bool) -> None:
        """Claim and run one job. Retry after a connection error, because only a new claim releases the job's lease."""
        while True:
            try:
                if job := self.client.claim_job(self.pipeline.is_always_thorough, wait):
                    self._run_job(job)
                return
            except httpx2.HTTPError:
                time.sleep(1)

    def _run_job(self, job: Job) -> None:
        try:
            fingerprint_index = self.fingerprint_cache.sync_index(job.fingerprint_version)
            with Watchdog() as watchdog, self.client.stream_audio(job) as mp3_chunks:
                # Matches depend on the current index, so they are added after the evidence cache.
                batches = self._analyse_audio(job, watchdog.track_progress(mp3_chunks))
                for batch in watchdog.track_progress(add_matches(batches, fingerprint_index, job.start)):
                    reply = self.client.send_batch(job, batch)
                    if not reply.should_continue:
                        return
                    job.inserted_spans[:] = reply.inserted_spans
        except httpx2.HTTPStatusError as error:
            if error.response.status_code != httpx2.codes.GONE:
                self.client.fail_job(
                    job, f"The worker's request to the app failed with HTTP {error.response.status_code}."
                )
        except httpx2.HTTPError:
            raise
        except SkipcastError as error:
            self.client.fail_job(job, str(error))
        except Exception as error:
            log.exception("The %s job from start=%.1f s failed", job.mode, job.start)
            self.client.fail_job(job, f"The worker raised an unexpected {type(error).__name__}; see its log.")

    def _analyse_audio(self, job: Job, mp3_chunks: Iterator[bytes]) -> Iterator[EvidenceBatch]:
        batches = self.pipeline.analyse_audio(mp3_chunks, job.mode, job.start, job.context, job.inserted_spans)
        if self.redis and job.sha256 and job.start == 0:
            return cache_batches(
                self.redis, f"{job.sha256}:{self.pipeline.version}:{job.mode}:{job.inserted_spans}", batches
            )
        return batches
