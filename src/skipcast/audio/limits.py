"""Limits on the size and duration of an episode."""

from skipcast.core.errors import LimitError

MAX_AUDIO_BYTES = 2 << 30
MAX_AUDIO_HOURS = 24


def check_duration(duration_seconds: float) -> None:
    if duration_seconds > MAX_AUDIO_HOURS * 3600:
        raise LimitError(f"The audio duration exceeds the limit of {MAX_AUDIO_HOURS} hours.")
