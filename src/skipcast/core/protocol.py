"""Messages of the HTTP worker protocol under /work. `EvidenceBatch` is defined in `evidence`."""

from pydantic import BaseModel

from skipcast.core.evidence import Mode
from skipcast.core.sentences import TimedText
from skipcast.core.spans import Span

QUEUE_NAME = "skipcast"
JOB_FUNCTION_NAME = "skipcast.worker.rq_runner.run_queued_job"  # A string: the app must not import the worker.
HEARTBEAT_SECONDS = 2.0
CLAIM_TIMEOUT_SECONDS = 1.0  # The long-poll timeout of a claim when there is no job. Shutdown waits for it.


class Heartbeat(BaseModel):
    worker: str
    loaded: bool


class Claim(BaseModel):
    worker: str
    thorough: bool = False  # The worker never skims.
    wait: bool = False


class Job(BaseModel):
    """An assignment to analyse one original from `start` seconds, while `lease` is valid."""

    lease: str
    mode: Mode
    start: float
    context: list[TimedText]  # The sentences just before `start`.
    sha256: str | None  # Unknown while the original is downloading.
    inserted_spans: list[Span]  # Ads that host markers identify, which need no transcription.
    fingerprint_version: str  # The version of the app's set of stored recordings.


class BatchReply(BaseModel):
    should_continue: bool
    inserted_spans: list[Span]  # As `Job.marked`; it grows as the download progresses.


class FingerprintBatch(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    """Fingerprints by recording ID. They are immutable, so a worker fetches each once."""

    words: dict[int, bytes]


class JobFailure(BaseModel):
    error: str
