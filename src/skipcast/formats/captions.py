"""WebVTT and SRT parsing and formatting."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skipcast.core.errors import TranscriptError
from skipcast.core.spans import Span
from skipcast.core.timestamps import format_timestamp

_TIMECODE = r"((?:\d{1,9}:)?\d{1,9}:\d{1,9}(?:[.,]\d+)?)(?!\d)"
_TIMING_LINE = re.compile(rf"\s*{_TIMECODE}\s*-->\s*{_TIMECODE}")


class Caption(NamedTuple):
    span: Span
    lines: list[str]  # Including markup.


def is_vtt(text: str) -> bool:
    return text.lstrip().startswith("WEBVTT")


def parse_captions(text: str) -> Iterator[Caption]:
    lines = [line.strip() for line in text.splitlines()]
    for index, line in enumerate(lines):
        if timing_match := _TIMING_LINE.match(line):
            yield Caption(Span(*map(_parse_timecode, timing_match.groups())), _read_payload(lines, index + 1))
        elif "-->" in line and line[0].isdigit():
            raise TranscriptError(f"Line {index + 1} has an invalid timestamp: {line[:60]!r}.")


def format_vtt(captions: Iterable[Caption]) -> str:
    return "WEBVTT\n\n" + "".join(_format_caption(caption, ".") for caption in captions)


def format_srt(captions: Iterable[Caption]) -> str:
    return "".join(f"{index}\n{_format_caption(caption, ',')}" for index, caption in enumerate(captions, 1))


def format_timecode(seconds: float, decimal_mark: str = ".") -> str:
    return format_timestamp(seconds, decimals=3, width=2, show_hours=True).replace(".", decimal_mark)


def _format_caption(caption: Caption, decimal_mark: str) -> str:
    timing_line = " --> ".join(format_timecode(seconds, decimal_mark) for seconds in caption.span)
    return "\n".join([timing_line, *caption.lines, "\n"])


def _read_payload(lines: list[str], start_index: int) -> list[str]:
    """Return the caption text in `lines` from `start_index` to the next blank line or caption header."""
    payload: list[str] = []
    for i in range(start_index, len(lines)):
        is_sequence_number = lines[i].isdigit() and any("-->" in line for line in lines[i + 1 : i + 2])
        if _TIMING_LINE.match(lines[i]) or is_sequence_number or (payload and not lines[i]):
            break
        if lines[i]:
            payload.append(lines[i])
    return payload


def _parse_timecode(text: str) -> float:
    return float(sum(float(field) * 60**i for i, field in enumerate(text.replace(",", ".").split(":")[::-1])))
