"""Interval arithmetic on time spans. Inputs may be unsorted and may overlap."""

from collections.abc import Iterable
from typing import NamedTuple


class Span(NamedTuple):
    """A time interval, in seconds of the original."""

    start: float
    end: float

    @property
    def duration(self) -> float:
        return self.end - self.start

    def add_offset(self, seconds: float) -> Span:
        return Span(self.start + seconds, self.end + seconds)


def merge_spans(spans: Iterable[Span], gap: float = 0.0) -> list[Span]:
    """Return the sorted union of the non-empty `spans`, joining spans at most `gap` seconds apart."""
    merged_spans: list[Span] = []
    for span in sorted(span for span in spans if span.start < span.end):
        if merged_spans and span.start <= merged_spans[-1].end + gap:
            merged_spans[-1] = Span(merged_spans[-1].start, max(merged_spans[-1].end, span.end))
        else:
            merged_spans.append(span)
    return merged_spans


def clip_spans(spans: Iterable[Span], window: Span) -> list[Span]:
    """Return the parts of `spans` inside `window`, merged."""
    return merge_spans(Span(max(span.start, window.start), min(span.end, window.end)) for span in spans)


def subtract_spans(window: Span, cuts: Iterable[Span]) -> list[Span]:
    """Return the parts of `window` that are outside all `cuts`."""
    boundaries = [window.start, *(boundary for cut in clip_spans(cuts, window) for boundary in cut), window.end]
    return merge_spans(map(Span, boundaries[::2], boundaries[1::2]))


def measure_coverage(spans: Iterable[Span]) -> float:
    """Return the duration of the union of `spans`, in seconds."""
    return sum(span.duration for span in merge_spans(spans))
