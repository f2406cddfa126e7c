"""Converts SponsorBlock's database export to audio labels, with Wolf's filters (table 5.1)."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skipcast.core.result import Ad
from skipcast.core.spans import Span, clip_spans, measure_coverage
from skipcast.formats import csv_files
from skipcast.formats.csv_files import CsvError, CsvRow

MIN_VIDEO_SECONDS, MAX_VIDEO_SECONDS = 3600, 3 * 3600  # The duration of a podcast-like video.
MIN_SEGMENT_SECONDS = 10.0  # Exclusive.
REJECTED_VOTES = -2  # SponsorBlock stops serving a segment at this vote count.
DURATION_TOLERANCE_SECONDS = 3.0

_NUMERIC_COLUMNS = ("starttime", "endtime", "votes", "locked", "videoduration", "hidden", "shadowhidden")
_COLUMNS = ("videoid", "category", "actiontype", "service", *_NUMERIC_COLUMNS)
_BRACKETED_ID = re.compile(r"\[([\w-]{11})\]", re.ASCII)
_BARE_ID = re.compile(r"(?<![^\W_])(?=([\w-]{11})(?![^\W_]))", re.ASCII)


class SponsorBlockSegment(NamedTuple):
    span: Span
    category: str
    action: str
    video_duration: float  # 0 if the submission has no duration.
    priority: tuple[float, float]  # The segment's `locked` flag and vote count.


class Rejection(NamedTuple):
    """The reason that a file is not labelled, as a clause for the skip message."""

    reason: str


def parse_video_ids(path: Path) -> list[str]:
    """Return the candidate video ids in `path.stem`, last first, because yt-dlp appends the id in brackets."""
    return (_BRACKETED_ID.findall(path.stem) or _BARE_ID.findall(path.stem))[::-1]


def read_segments(csv_path: Path, requested_ids: Collection[str]) -> dict[str, list[SponsorBlockSegment]]:
    """Return the active segments of the videos in `requested_ids`. No other row is held in memory."""
    segments_by_id = defaultdict(list)
    for row in csv_files.read_rows(csv_path, _COLUMNS):
        if row.cells["videoid"] in requested_ids:
            category, action, service = (row.cells[name].lower() for name in _COLUMNS[1:4])
            start, end, votes, is_locked, duration, *hidden_flags = (
                _parse_number(csv_path, row, column) for column in _NUMERIC_COLUMNS
            )
            is_active = votes > REJECTED_VOTES and not any(hidden_flags)
            if is_active and service == "youtube" and category in ("sponsor", "selfpromo"):
                segment = SponsorBlockSegment(Span(start, end), category, action, duration, (is_locked, votes))
                segments_by_id[row.cells["videoid"]].append(segment)
    return dict(segments_by_id)


def build_ads(
    segments: Sequence[SponsorBlockSegment], duration: float, allow_any_duration: bool
) -> list[Ad] | Rejection:
    """Return a video's labels. Filtered segments get `cut=False`, because training treats unlabelled time as show."""
    if not (allow_any_duration or MIN_VIDEO_SECONDS <= duration <= MAX_VIDEO_SECONDS):
        return Rejection(f"its duration of {duration:.0f} s is outside the range of 1 to 3 hours (see --any-length)")
    if any(segment.action == "full" and segment.category == "sponsor" for segment in segments):
        return Rejection("the whole video is marked as sponsored")
    timed_segments = [segment for segment in segments if segment.video_duration]
    matching_segments = [s for s in timed_segments if abs(s.video_duration - duration) <= DURATION_TOLERANCE_SECONDS]
    if timed_segments and not matching_segments:
        return Rejection(f"its duration of {duration:.0f} s differs from the duration of the labelled video")
    unique_segments = _deduplicate_segments(
        matching_segments + [segment for segment in segments if not segment.video_duration]
    )
    ads = [_build_ad(segment, duration) for segment in unique_segments]
    ads = sorted((ad for ad in ads if ad.start < ad.end), key=lambda ad: ad.start)
    return ads if any(ad.cut for ad in ads) else Rejection(f"it has no sponsor segment over {MIN_SEGMENT_SECONDS:g} s")


def _deduplicate_segments(segments: Iterable[SponsorBlockSegment]) -> list[SponsorBlockSegment]:
    """Return the highest-priority segment of each group of overlapping `segments`."""
    unique_segments: list[SponsorBlockSegment] = []
    for segment in sorted(segments, key=lambda segment: segment.priority, reverse=True):
        if not any(_is_same_ad(segment.span, retained_segment.span) for retained_segment in unique_segments):
            unique_segments.append(segment)
    return unique_segments


def _is_same_ad(span: Span, other_span: Span) -> bool:
    return measure_coverage(clip_spans([span], other_span)) > min(span.duration, other_span.duration) / 2


def _build_ad(segment: SponsorBlockSegment, duration: float) -> Ad:
    start, end = max(0, segment.span.start), min(duration, segment.span.end)
    is_paid = segment.category == "sponsor"
    return Ad(
        start=start,
        end=end,
        kind="host" if is_paid else "self",
        sponsor="from SponsorBlock",
        confidence=1,
        cut=is_paid and segment.action == "skip" and end - start > MIN_SEGMENT_SECONDS,
    )


def _parse_number(csv_path: Path, row: CsvRow, column: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(row.cells[column])):
            return number
    raise CsvError(
        f"{csv_path.name}, line {row.line_number}: {column} is {row.cells[column][:40]!r}, not a number like 12.5. "
        "Use the unmodified SponsorBlock export."
    )
