"""A worker's analysis output for an original. The app stores it, and the decoder turns it into ads."""

from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel, Field

Kind = Literal["host", "spot", "promo", "self"]
Mode = Literal["skim", "thorough"]

KINDS: tuple[Kind, ...] = get_args(Kind)
PAID_KINDS: tuple[Kind, ...] = ("host", "spot", "promo")
ENGLISH = "en"


class Sentence(NamedTuple):
    start: float
    end: float
    text: str
    log_odds: tuple[float, float, float, float]  # The log odds of each of KINDS against show.
    opening_probability: float  # The probability that an ad begins here, given that this sentence is in an ad.
    language: str = ENGLISH


class SplicePoint(NamedTuple):
    """A time at which two recordings appear to have been spliced."""

    time: float
    strength: float  # From 0 to 1.


class FingerprintMatch(NamedTuple):
    """A span whose fingerprint matches part of a stored recording."""

    start: float
    end: float
    recording_id: int
    offset: float  # The time in this original that aligns with the start of the recording.


class Detection(NamedTuple):
    """A run of sentences that an operator's own classifier labels as an ad."""

    start: float
    end: float
    confidence: float
    mtbfp: float | None  # The calibrated value at this confidence; None if the threshold is fixed.


class FingerprintChunk(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    first_tick: int = Field(ge=0)  # In ticks from the start of the original.
    words: bytes


class CalibrationPoint(NamedTuple):
    threshold: float
    mtbfp: float  # Minutes; a lower confidence bound.


class Calibration(BaseModel):
    """The mean time between false positives (MTBFP) at each confidence threshold. `curve` is in ascending order."""

    curve: list[CalibrationPoint]

    def select_point(self, mtbfp: float) -> CalibrationPoint:
        """Return the point with the lowest threshold that reaches `mtbfp`, or else the last point."""
        return next((point for point in self.curve if point.mtbfp >= mtbfp), self.curve[-1])


class EvidenceBatch(BaseModel):
    """Incremental evidence. All items of later batches, except `fingerprint`, start at or after `until`."""

    until: float
    sentences: list[Sentence]
    calibration: Calibration
    is_final: bool = False
    splice_points: list[SplicePoint] = []
    matches: list[FingerprintMatch] = []
    private_matches: list[FingerprintMatch] = []  # Of private corrections. Set by the app, and never move an edge.
    detections: list[Detection] = []
    fingerprint: FingerprintChunk | None = None
