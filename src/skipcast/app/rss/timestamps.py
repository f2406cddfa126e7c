"""Find timestamps in show notes, excluding times of day, scores and verse references."""

import html
import re
from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from skipcast.app.rss import placeholders
from skipcast.core.chapters import MAX_CHAPTERS, FeedChapter
from skipcast.core.time_mapping import TimeMapping
from skipcast.core.timestamps import format_timestamp

_TIME = r"(?:\d{1,2}:[0-5]\d|\d{1,3}):[0-5]\d"
_SECONDS_PART = re.compile(r":[0-5]\d")
_TIMESTAMP = re.compile(
    rf"(?<![\w:./]){_TIME}(?![\w/]|[:.]\d|\s?(?:(?i:[ap]\.?m|uhr|hrs)|UTC|GMT|CES?T|BST|[ECMP][SD]?T)\b)"
)
_SEEK_FRAGMENT = re.compile(rf"""(?<=href=["']#t=){_TIME}(?=["'])""")
_MARKUP = re.compile(
    rf"""<(?P<block>/?(?:br|p|li|div|tr|h\d)\b)?[^<>]*+>|https?://[^\s<"']++|{placeholders.PLACEHOLDER_PATTERN}""", re.I
)
_LINE = re.compile(r"[^\r\n]+")
_SEPARATORS = "-–—:|@•*·~"  # noqa: RUF001
_PADDING_CHARS = f" \t\xa0\0()[]{_SEPARATORS}"
_MAX_TITLE_LENGTH = 200
_MAX_DURATION_RATIO = 1.25  # Timestamps may include ad time that the declared duration excludes.
_MIN_ASCENDING_RATIO = 0.7  # Tolerates mistyped timestamps.


class TimestampMatch(NamedTuple):
    start: int
    stop: int
    seconds: int
    title: str | None  # None unless the timestamp is positioned like a list entry.


def find_timestamps(notes: str, duration: float | None) -> list[TimestampMatch]:
    """Return the timestamps in `notes` if they form a list within `duration` seconds. At least two are required."""
    if len(list(islice(_SECONDS_PART.finditer(notes), 2))) < 2:
        return []
    # The mask has the markup's length, so offsets stay valid.
    masked_notes = _MARKUP.sub(lambda tag: ("\n" if tag["block"] else "\0").ljust(len(tag[0]), "\0"), notes)
    candidates = islice(
        (match for line in _LINE.finditer(masked_notes) for match in _iter_timestamps(line)), MAX_CHAPTERS
    )
    matches = [match for match in candidates if not duration or match.seconds <= duration * _MAX_DURATION_RATIO]
    starts_at_zero = bool(matches) and matches[0].seconds == 0
    if sum(match.title is not None for match in matches) >= 2 or not starts_at_zero:
        matches = [match for match in matches if match.title is not None]
    start_times = [match.seconds for match in matches]
    ascending_count = sum(previous_time <= next_time for previous_time, next_time in pairwise(start_times))
    is_time_of_day_list = not starts_at_zero and all(time <= 24 * 60 and time % 15 == 0 for time in start_times)
    return (
        matches
        if ascending_count >= max(1, _MIN_ASCENDING_RATIO * (len(start_times) - 1)) and not is_time_of_day_list
        else []
    )


def build_chapters(matches: list[TimestampMatch]) -> list[FeedChapter]:
    """Convert `matches` to chapters. An untitled match is kept, since it ends the preceding chapter."""
    title_by_time = {match.seconds: match.title or "" for match in matches}
    return [FeedChapter(seconds, title) for seconds, title in sorted(title_by_time.items())]


def replace_timestamps(notes: str, matches: list[TimestampMatch], get_replacement: Callable[[str], str]) -> str:
    """Apply `get_replacement` to each of `matches` in `notes`, and to `#t=` seek links."""
    parts, position = [], 0
    for match in matches:
        parts += [notes[position : match.start], get_replacement(notes[match.start : match.stop])]
        position = match.stop
    return (
        _SEEK_FRAGMENT.sub(lambda time_match: get_replacement(time_match[0]), "".join(parts) + notes[position:])
        if parts
        else notes
    )


def parse_timestamp(timestamp: str) -> int:
    return int(sum(int(part) * 60**exponent for exponent, part in enumerate(timestamp.split(":")[::-1])))


def format_seconds_like(seconds: float, sample_timestamp: str = "0:00") -> str:
    """Format `seconds` with the fields and zero padding of `sample_timestamp`."""
    if sample_timestamp.count(":") == 1 and seconds >= 3600 > parse_timestamp(sample_timestamp):
        sample_timestamp = "0:00:00"
    return format_timestamp(
        int(seconds), width=min(2, sample_timestamp.index(":")), show_hours=sample_timestamp.count(":") == 2
    )


def retime_timestamp(text: str, time_mapping: TimeMapping) -> str:
    return format_seconds_like(time_mapping.map_publisher_time(parse_timestamp(text)), text)


def _iter_timestamps(line_match: re.Match[str]) -> Iterator[TimestampMatch]:
    text, previous_end, was_list_entry = line_match[0], 0, False
    for time_match in _TIMESTAMP.finditer(text):
        prefix, suffix = (
            text[previous_end : time_match.start()],
            text[time_match.end() : time_match.end() + _MAX_TITLE_LENGTH],
        )
        previous_char, next_char = prefix.rstrip(" \xa0\0")[-1:], suffix.lstrip(" \xa0\0")[:1]
        title, ends_line = None, not suffix.strip(_PADDING_CHARS)
        if not prefix.strip(_PADDING_CHARS) and (not previous_end or was_list_entry):  # Line start, or end of a range.
            title = "" if previous_end else _clean_title(_TIMESTAMP.sub("", suffix))
        elif previous_char + next_char in ("()", "[]") or (
            previous_char and previous_char in _SEPARATORS and ends_line
        ):
            title = _clean_title(prefix[-_MAX_TITLE_LENGTH:] if not previous_end and ends_line else "")
        yield TimestampMatch(
            line_match.start() + time_match.start(),
            line_match.start() + time_match.end(),
            parse_timestamp(time_match[0]),
            title,
        )
        previous_end, was_list_entry = time_match.end(), title is not None


def _clean_title(text: str) -> str:
    normalised_text = " ".join(html.unescape(text.replace("\0", "")).split())
    return normalised_text.lstrip(f" )]{_SEPARATORS}").rstrip(f" ([{_SEPARATORS}")
