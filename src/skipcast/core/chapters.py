"""Format-independent retiming of chapters for an edition."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skipcast.core.spans import Span, measure_coverage, subtract_spans
from skipcast.core.time_mapping import TimeMapping

BREAK_TITLE, SHOW_TITLE = "Ad break", "Show"
MAX_CHAPTERS = 1000
_MIN_CHAPTER_SECONDS = 1.0  # Cut and chapter edges never coincide exactly, so shorter remainders are dropped.


class FeedChapter(NamedTuple):
    start: float
    title: str
    end: float | None = None  # None means the start of the next listed chapter.
    url: str = ""
    image: str = ""
    is_listed: bool = True  # If false, the chapter only changes the image or the link.


def compute_chapter_spans(chapters: Sequence[FeedChapter]) -> list[Span]:
    start_times = [*sorted(chapter.start for chapter in chapters if chapter.is_listed), math.inf]
    return [
        Span(start, end if end and end > start else start_times[bisect_right(start_times, start)])
        for start, _, end, *_ in chapters
    ]


def retime_chapters(chapters: Sequence[FeedChapter], time_mapping: TimeMapping) -> list[FeedChapter]:
    """Map `chapters` from publisher time to edition time, and add a chapter for each skippable break."""
    listed_chapters = [chapter for chapter in chapters if chapter.is_listed]
    layout = [
        (listed_chapters[index_or_title] if isinstance(index_or_title, int) else FeedChapter(0, index_or_title), span)
        for span, index_or_title in lay_out_chapters(compute_chapter_spans(listed_chapters), time_mapping)
    ]
    for chapter, span in zip(chapters, compute_chapter_spans(chapters), strict=True):
        if not chapter.is_listed:
            layout += [(chapter, subspan) for subspan in _iter_edition_spans(span, time_mapping)]
    retimed_chapters = [chapter._replace(start=span.start, end=chapter.end and span.end) for chapter, span in layout]
    return sorted(retimed_chapters, key=lambda chapter: chapter.start)


def lay_out_chapters(spans: Sequence[Span], time_mapping: TimeMapping) -> list[tuple[Span, int | str]]:
    """Return an edition's chapter spans in order, each with its index in `spans` or a generated title."""
    layout: list[tuple[Span, int | str]] = [
        (subspan, index) for index, span in enumerate(spans) for subspan in _iter_edition_spans(span, time_mapping)
    ]
    if time_mapping.skips:
        layout += [(skip_span, BREAK_TITLE) for skip_span in time_mapping.skips]
        # Apps skip to the next chapter, so one has to begin where each break ends.
        gaps = subtract_spans(Span(0, time_mapping.duration), (span for span, _ in layout))
        segment_starts = {0, *(skip_span.end for skip_span in time_mapping.skips)}
        layout += [
            (gap, SHOW_TITLE) for gap in gaps if gap.start in segment_starts and gap.duration >= _MIN_CHAPTER_SECONDS
        ]
    return sorted(layout, key=lambda entry: entry[0])


def _iter_edition_spans(span: Span, time_mapping: TimeMapping) -> Iterator[Span]:
    start, end = time_mapping.map_span_to_original(span)
    original_span = Span(start, max(end, start + 0.001))  # Some publishers give every chapter a zero length.
    min_seconds, out_of_range_span = (
        min(_MIN_CHAPTER_SECONDS, original_span.duration / 4),
        Span(time_mapping.duration, math.inf),
    )
    for subspan in subtract_spans(original_span, time_mapping.skips):
        if measure_coverage(subtract_spans(subspan, [*time_mapping.cuts, out_of_range_span])) >= min_seconds:
            yield Span(*map(time_mapping.map_time_to_edition, subspan))
