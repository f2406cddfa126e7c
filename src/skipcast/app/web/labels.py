"""User-facing labels, and the formatting and parsing of times, dates and counts."""

import re
from datetime import UTC, datetime

from skipcast.core.errors import SkipcastError
from skipcast.core.evidence import Kind
from skipcast.core.result import EvidenceSource
from skipcast.core.timestamps import format_timestamp

KIND_PLURALS: dict[Kind, str] = {
    "host": "Ads read by the host",
    "spot": "Produced ads",
    "promo": "Promos for other shows",
    "self": "The show's own plugs",
}
KIND_SINGULARS: dict[Kind, str] = {
    "host": "Read by the host",
    "spot": "Produced ad",
    "promo": "Promo for another show",
    "self": "The show's own plug",
}
EVIDENCE: dict[EvidenceSource, str] = {
    "text": "Its words read like an ad.",
    "splice": "The sound shows a splice at its edge.",
    "multimodal": "This server's own classifier took it for an ad.",
    "chapter": "The publisher's chapters call it a sponsor.",
    "repeat": "The same recording was heard in another episode.",
    "marker": "The show's host server marked it as inserted.",
    "correction": "A listener corrected it.",
}
TREATMENTS = {
    "cut": "Cut them out",
    "tone": "Cut them, and play a short tone in their place",
    "chapters": "Keep them, as chapters to skip",
}
ACTIONS = {"mark": "Cut", "unmark": "Restored", "move": "Moved a cut to"}

_REDOWNLOAD_HINT = "To hear it, refresh the show in your podcast app, then delete the episode and download it again."
NOTICES = {
    "added": "Added. Now put it in your podcast app.",
    "saved": "Saved. It applies to episodes that have not been downloaded yet.",
    "refreshed": "Asked the publisher for new episodes.",
    "removed": "Removed.",
    "revoked": "The old links have stopped working. Subscribe again with the new ones.",
    "corrected": f"Saved. {_REDOWNLOAD_HINT}",
    "undone": f"Undone. {_REDOWNLOAD_HINT}",
    "recut": f"You get this episode as it is cut below. {_REDOWNLOAD_HINT}",
    "uncut": f"You get this episode with its ads. {_REDOWNLOAD_HINT}",
    "left": "You are signed out.",
}

_TIME_PATTERN = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?(\d{1,6}(?:[.,]\d*)?)", re.ASCII)


def format_time(seconds: float, with_tenths: bool = False) -> str:
    return format_timestamp(seconds, decimals=1) if with_tenths else format_timestamp(int(round(seconds, 1)))


def parse_time(text: str) -> float:
    if not (match := _TIME_PATTERN.fullmatch(text.strip())):
        raise SkipcastError("The time format is invalid. Use minutes and seconds, such as 12:05 or 1:02:05.5.")
    hours, minutes, seconds = match.groups("0")
    return int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))


def format_duration(seconds: float) -> str:
    if (total_seconds := round(seconds)) < 600:
        unit_counts = [(total_seconds // 60, "min"), (total_seconds % 60, "s")]
    else:
        unit_counts = list(zip(divmod(round(seconds / 60), 60), ("h", "min"), strict=True))
    return " ".join(f"{count:,} {unit}" for count, unit in unit_counts if count) or "0 s"


def format_date(timestamp: datetime | float) -> str:
    timestamp = timestamp if isinstance(timestamp, datetime) else datetime.fromtimestamp(timestamp, UTC)
    return f"{timestamp.day} {timestamp:%b %Y}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
