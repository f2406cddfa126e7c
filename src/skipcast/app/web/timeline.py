"""Layout of the episode page: ad details, transcript paragraphs, score plot and waveform."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from skipcast.app.analysis.episodes import TranscriptLine
from skipcast.core.result import Ad, get_cut_spans
from skipcast.core.spans import Span, merge_spans

COLUMN_COUNT = 400
MIN_CONTEXT_SECONDS = 15.0
MAX_PARAGRAPH_SECONDS = 40.0
PARAGRAPH_GAP_SECONDS = 8.0
MAX_JOIN_GAP_SECONDS = 0.1


class AdDetail(NamedTuple):
    ad: Ad
    window: Span  # The displayed range.
    join: Span  # The ad merged with adjacent cuts.


@dataclass
class TranscriptParagraph:
    ad_index: int | None
    lines: list[TranscriptLine]


def iter_ad_details(ads: Sequence[Ad], duration: float) -> Iterator[AdDetail]:
    for ad in ads:
        margin_seconds = max(MIN_CONTEXT_SECONDS, ad.span.duration / 3)
        display_span = Span(max(0, round(ad.start - margin_seconds)), round(min(duration, ad.end + margin_seconds), 1))
        merged_spans = merge_spans([ad.span, *get_cut_spans(ads)], MAX_JOIN_GAP_SECONDS)
        yield AdDetail(ad, display_span, next(span for span in merged_spans if span.end >= ad.end))


def group_paragraphs(lines: Sequence[TranscriptLine], ads: Sequence[Ad]) -> list[TranscriptParagraph]:
    """Group `lines` into paragraphs. A line belongs to the ad that contains its midpoint."""
    ad_starts = [ad.start for ad in ads]
    paragraphs: list[TranscriptParagraph] = []
    for line in lines:
        midpoint = (line.start + line.end) / 2
        index = bisect_right(ad_starts, midpoint) - 1
        ad_index = index if index >= 0 and midpoint < ads[index].end else None
        paragraph_lines = paragraphs[-1].lines if paragraphs and paragraphs[-1].ad_index == ad_index else []
        is_contiguous = paragraph_lines and line.start - paragraph_lines[-1].end < PARAGRAPH_GAP_SECONDS
        if is_contiguous and line.start - paragraph_lines[0].start < MAX_PARAGRAPH_SECONDS:
            paragraph_lines.append(line)
        else:
            paragraphs.append(TranscriptParagraph(ad_index, [line]))
    return paragraphs


def build_score_path(lines: Sequence[TranscriptLine], duration: float) -> str:
    """Return an SVG path of the highest score in each column, for a viewBox of COLUMN_COUNT by 100."""
    column_heights = [0] * COLUMN_COUNT
    for line in lines:
        first_column, last_column = (
            min(COLUMN_COUNT - 1, int(COLUMN_COUNT * seconds / duration)) for seconds in (line.start, line.end)
        )
        if height := round(100 * line.score):
            column_heights[first_column : last_column + 1] = [
                max(height, previous) for previous in column_heights[first_column : last_column + 1]
            ]
    return "M0 100" + "".join(f"V{100 - height}h1" for height in column_heights) + "V100z"


def render_waveform_svg(levels: Sequence[float]) -> str:
    """Return an SVG of `levels` (0 to 1), in a grey that suits both light and dark themes."""
    path_data = "".join(
        f"M{x}.5 {49 - round(48 * level)}v{2 + 2 * round(48 * level)}" for x, level in enumerate(levels)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {len(levels)} 100" preserveAspectRatio="none">'
        f'<path d="{path_data}" stroke="#858b92"/></svg>'
    )
