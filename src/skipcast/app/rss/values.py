"""Parse the dates, durations and sizes in feeds. Invalid values yield None."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from skipcast.core.timestamps import format_timestamp

_CLOCK_DURATION = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?(\d{1,7}(?:[.,]\d+)?)")
_UNIT_DURATION = re.compile(
    r"(?:pt)?(?:(\d{1,3}) ?h[a-z]* ?)?(?:(\d{1,4}) ?m[a-z]*\.? ?)?(?:(\d{1,7}) ?s[a-z]*)?", re.IGNORECASE
)
_ZONE_WITH_COLON = re.compile(r" ([+-]\d\d):(\d\d)$")
_SIZE = re.compile(r"(\d{1,3}(?:[,. ]\d{3}){1,3}|\d{1,12})(?:\.0)?")
_MIN_TIMESTAMP, _MAX_TIMESTAMP = -62_135_510_400, 253_402_214_400  # The range of `datetime`, less a day at each end.


def parse_date(text: str) -> float | None:
    """Return the Unix time of `text`, an RFC 822 or ISO 8601 date. The default time zone is UTC."""
    text = _ZONE_WITH_COLON.sub(r" \1\2", text.replace("Sept ", "Sep "))
    for parse_datetime, candidate in (
        (parsedate_to_datetime, text),
        (datetime.fromisoformat, text),
        (parsedate_to_datetime, f"{text} 00:00"),
        (parsedate_to_datetime, text.rpartition(" ")[0]),  # Strips an invalid UTC offset, such as -3000.
    ):
        try:
            parsed_date = parse_datetime(candidate)
        except ValueError, OverflowError:
            continue
        timestamp = parsed_date.replace(tzinfo=parsed_date.tzinfo or UTC).timestamp()
        return timestamp if _MIN_TIMESTAMP <= timestamp <= _MAX_TIMESTAMP else None
    return None


def parse_duration(text: str) -> float | None:
    """Convert `text` (`3723`, `62:03`, `1:02:03` or `1h 2m 3s`) to seconds. Return None if zero or invalid."""
    if not (match := _CLOCK_DURATION.fullmatch(text) or _UNIT_DURATION.fullmatch(text)):
        return None
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return hours * 3600 + minutes * 60 + seconds or None


def parse_time_offset(text: str) -> float | None:
    """Parse `text` like `parse_duration`, but accept zero."""
    return parse_duration(text) or (0 if _CLOCK_DURATION.fullmatch(text) else None)


def parse_byte_count(text: str) -> int | None:
    match = _SIZE.fullmatch(text)
    return (int("".join(filter(str.isdecimal, match[1]))) or None) if match else None


def format_duration(duration: float) -> str:
    return format_timestamp(duration, width=2, show_hours=True)
