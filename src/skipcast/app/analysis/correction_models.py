"""Corrections and labelled episodes as the REST API and the pages accept and present them."""

from datetime import UTC, datetime
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from skipcast.app.store.corrections import Correction, CorrectionAction
from skipcast.core.evidence import Kind
from skipcast.core.result import Ad

MIN_CORRECTION_SECONDS = 0.2

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class CorrectionRequest(BaseModel):
    """`mark` cuts a time range, `unmark` restores one, and `move` gives the ad at `was` a new start and end."""

    model_config = ConfigDict(extra="forbid")

    action: CorrectionAction
    start: Seconds
    end: Seconds
    kind: Kind | None = Field(None, description="The ad kind. Defaults to the detected kind, or `spot`.")
    was: tuple[Seconds, Seconds] | None = Field(
        None, description="The ad's old start and end. Defaults to the ad with the largest overlap."
    )

    @model_validator(mode="after")
    def _validate_spans(self) -> Self:
        if self.end - self.start < MIN_CORRECTION_SECONDS or (self.was and self.was[1] <= self.was[0]):
            raise ValueError(f"the end must be at least {MIN_CORRECTION_SECONDS} s after the start")
        return self


class CorrectionView(BaseModel):
    id: str
    episode_id: str
    action: CorrectionAction
    start: float
    end: float
    kind: Kind | None
    created: datetime
    author: str | None = Field(description="The name of the listener who made it; null for the operator.")
    shared: bool = Field(description="Whether it applies to every listener, and not only to its author.")

    @classmethod
    def from_correction(cls, correction: Correction, author: str | None) -> Self:
        start, end = correction.ad or correction.span
        created_at = datetime.fromtimestamp(correction.created, UTC)
        return cls.model_validate(
            correction._asdict() | {"start": start, "end": end, "created": created_at, "author": author}
        )


class LabelledEpisode(BaseModel):
    id: str
    feed_id: str
    title: str
    duration: float
    ads: list[Ad]
