"""Parses the `--start` and `--zone` options."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from skipcast.core.errors import SkipcastError


def parse_times(raw_times: Sequence[str], zone_name: str | None) -> tuple[list[float], tzinfo | None]:
    """Return Unix timestamps and the display zone: `zone_name`, the first time's offset, or None for local time."""
    try:
        zone = ZoneInfo(zone_name) if zone_name else None
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise SkipcastError(f"Unknown time zone {zone_name!r}. Use an IANA name, such as Europe/Paris.") from error
    datetimes = [_parse_datetime(raw_time, zone) for raw_time in raw_times]
    return [start_time.timestamp() for start_time in datetimes], zone or (datetimes[0].tzinfo if datetimes else None)


def _parse_datetime(raw_time: str, default_zone: tzinfo | None) -> datetime:
    try:
        parsed_time = datetime.fromisoformat(raw_time.strip())
        parsed_time = parsed_time.replace(tzinfo=parsed_time.tzinfo or default_zone)
        timestamps = {parsed_time.replace(fold=fold).timestamp() for fold in (0, 1)}
    except (ValueError, OverflowError) as error:
        raise SkipcastError(f"{raw_time!r} is not an ISO 8601 datetime, such as 2025-03-30T06:00.") from error
    if len(timestamps) > 1:
        raise SkipcastError(f"{raw_time} is in a daylight saving transition. Add a UTC offset, such as +01:00.")
    return parsed_time
