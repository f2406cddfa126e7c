"""Maps between publisher time (often without inserted ads), original time (complete) and edition time (cut)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from skipcast.core.spans import Span, measure_coverage, merge_spans


class TimeMapping(NamedTuple):
    """All spans are in original time, merged and sorted."""

    duration: float = math.inf
    cuts: Sequence[Span] = ()
    removed: Sequence[Span] = ()  # The cuts rounded to frames, minus the time that splices and tones add.
    inserted: Sequence[Span] = ()  # Ads that publisher time excludes.
    skips: Sequence[Span] = ()  # Breaks that are kept and marked as chapters.

    def map_span_to_original(self, span: Span) -> Span:
        """Map `span` from publisher time to original time. An ad inserted at either edge is excluded."""
        start, end = span
        for ad in self.inserted:
            start += ad.duration * (ad.start <= start)
            end += ad.duration * (ad.start < end)
        return Span(start, max(start, end))

    def map_time_to_edition(self, seconds: float) -> float:
        """Map `seconds` from original time to edition time. A time inside a cut maps to the splice."""
        seconds = min(seconds, self.duration)
        return seconds - sum(min(seconds, end) - start for start, end in self.removed if start < seconds)

    def map_publisher_time(self, seconds: float) -> float:
        """Map `seconds` from publisher time to edition time."""
        return self.map_time_to_edition(self.map_span_to_original(Span(seconds, seconds)).start)

    def map_original_span(self, span: Span) -> Span | None:
        """Map `span` from original time to edition time. Return None if its midpoint is cut or exceeds `duration`."""
        midpoint = (span.start + span.end) / 2
        if midpoint > self.duration or any(start <= midpoint < end for start, end in self.cuts):
            return None
        return Span(*map(self.map_time_to_edition, span))

    def map_publisher_span(self, span: Span) -> Span | None:
        """Map `span` from publisher time to edition time. Return None if its midpoint is cut or exceeds `duration`."""
        midpoint = (span.start + span.end) / 2
        if not self.map_original_span(self.map_span_to_original(Span(midpoint, midpoint))):
            return None
        return Span(*map(self.map_time_to_edition, self.map_span_to_original(span)))


def find_inserted_ads(
    duration: float, stated_duration: float, candidates: Sequence[Sequence[Span]]
) -> tuple[list[Span], float]:
    """Return the candidate (or []) whose coverage is nearest `duration - stated_duration`, and the error in seconds."""
    scored_candidates = [
        (merge_spans(ads), abs(duration - measure_coverage(ads) - stated_duration)) for ads in [(), *candidates]
    ]
    return min(scored_candidates, key=lambda entry: entry[1])
