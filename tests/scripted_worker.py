"""Evidence factories, and test-driven workers that post evidence over the real protocol."""

import threading
from contextlib import suppress
from typing import Self

import httpx2

from skipcast.audio.media import SAMPLE_RATE
from skipcast.core.evidence import KINDS, Calibration, CalibrationPoint, EvidenceBatch, Sentence
from skipcast.models.audio_stream import AudioStream
from skipcast.worker.client import AppClient
from skipcast.worker.fingerprint_cache import FingerprintCache
from skipcast.worker.job import Worker
from tests.proxy import WORKER_TOKEN, wait_until

CALIBRATION = Calibration(curve=[CalibrationPoint(0.5, 30), CalibrationPoint(0.8, 120), CalibrationPoint(0.99, 600)])
DEFAULT_SENTENCE_TEXT = "A sentence of a very ordinary length, with fifty letters or so."


def make_scored_sentence(
    start, end, log_odds=-8.0, kind="host", opening_probability=0.0, language="en", text=DEFAULT_SENTENCE_TEXT
):
    return Sentence(
        start,
        end,
        text,
        tuple(log_odds if candidate_kind == kind else -30.0 for candidate_kind in KINDS),
        opening_probability,
        language,
    )


def make_evidence_batch(start, until, ads=(), is_final=False, log_odds=8.0):
    """Return a batch of 2 s sentences. Sentences that start within a span of `ads` are scored `log_odds`."""
    sentences = [
        make_scored_sentence(
            sentence_start,
            sentence_start + 2,
            log_odds if any(ad_start <= sentence_start < ad_end for ad_start, ad_end in ads) else -8.0,
        )
        for sentence_start in range(int(start), int(until), 2)
    ]
    return EvidenceBatch(until=until, sentences=sentences, calibration=CALIBRATION, is_final=is_final)


class ScriptedWorker:
    def __init__(self, proxy, name="scripted"):
        headers = {"Authorization": f"Bearer {WORKER_TOKEN}"}
        self.http = httpx2.Client(base_url=f"{proxy.url}/work", headers=headers, trust_env=False)
        self.name = name
        self._stop_event = threading.Event()
        self._heartbeat_thread = threading.Thread(target=self._send_heartbeats)

    def __enter__(self) -> Self:
        self._heartbeat_thread.start()
        return self

    def __exit__(self, *_):
        self.stop_heartbeats()
        self.http.close()

    def stop_heartbeats(self):
        self._stop_event.set()
        self._heartbeat_thread.join()

    def try_claim_job(self, thorough=False):
        return self.http.post("/claim", json={"worker": self.name, "thorough": thorough}).json()

    def wait_for_job(self, thorough=False):
        return wait_until(lambda: self.try_claim_job(thorough))

    def download_job_audio(self, job):
        return self.http.get(f"/{job['lease']}/audio").content

    def post_scripted_batch(self, job, until, ads=(), is_final=False, **options):
        """Post evidence up to `until` seconds. Return whether the job should continue."""
        body = make_evidence_batch(job["start"], until, ads, is_final, **options).model_dump(mode="json")
        job["start"] = until
        return self.http.post(f"/{job['lease']}/reports", json=body).raise_for_status().json()["should_continue"]

    def complete_next_job(self, duration, ads=(), **options):
        job = self.wait_for_job()
        self.download_job_audio(job)
        self.post_scripted_batch(job, duration, ads, is_final=True, **options)

    def fail_next_job(self, error):
        self.http.post(f"/{self.wait_for_job()['lease']}/failure", json={"error": error}).raise_for_status()

    def _send_heartbeats(self):
        while not self._stop_event.is_set():
            with suppress(httpx2.TransportError):
                self.http.post("/heartbeat", json={"worker": self.name, "loaded": True})
            self._stop_event.wait(0.2)


class FingerprintingWorker:
    """Runs the real worker job with real fingerprints, but with scripted sentences in place of transcription."""

    is_always_thorough = True

    def __init__(self, proxy):
        self.app = AppClient(proxy.url, WORKER_TOKEN)
        self._worker = Worker(self.app, self, FingerprintCache(self.app))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_):
        self.app.close()

    def process_next_job(self, ads=()):
        self._ads = ads
        self._worker.run_next_job(wait=True)

    def analyse_audio(self, mp3, mode, start, context, marker_spans):
        audio_stream = AudioStream(mp3, start, marker_spans, retain_samples=False)
        duration = sum(map(len, audio_stream.iter_blocks())) / SAMPLE_RATE
        return audio_stream.annotate_batches([make_evidence_batch(start, duration, self._ads, is_final=True)])
