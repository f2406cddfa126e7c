"""The ad detection result, shared by the REST API and the command line."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

from skipcast.core.evidence import Kind
from skipcast.core.spans import Span

Status = Literal["new", "queued", "analysing", "ready", "failed"]
EvidenceSource = Literal["text", "splice", "multimodal", "chapter", "repeat", "marker", "correction"]


class Ad(BaseModel):
    start: float
    end: float
    kind: Kind
    sponsor: str | None = None
    confidence: float
    evidence: list[EvidenceSource] = ["text"]
    cut: bool
    reason: str | None = Field(default=None, description="The reason that the ad is not cut.")

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


class Recurrence(BaseModel):
    start: float
    end: float


class Result(BaseModel):
    status: Status
    duration: float | None = None
    ads: list[Ad] = []
    recurring: list[Recurrence] = Field(
        default=[], description="Spans that match audio in other episodes. A match alone does not cause a cut."
    )
    notes: list[str] = Field(default=[], description="Messages that describe limitations of the analysis.")
    error: str | None = None


def get_cut_spans(ads: Iterable[Ad]) -> list[Span]:
    return [ad.span for ad in ads if ad.cut]
