"""Formats a time in an episode."""


def format_timestamp(seconds: float, decimals: int = 0, width: int = 1, show_hours: bool | None = None) -> str:
    """Format `seconds` as `2:05` or `1:02:05.5`. `width` pads the first field; `show_hours=None` omits 0 hours."""
    total_seconds, fraction = divmod(round(seconds * 10**decimals), 10**decimals)
    minutes, seconds_part = divmod(total_seconds, 60)
    has_hours = minutes >= 60 if show_hours is None else show_hours
    prefix = f"{minutes // 60:0{width}}:{minutes % 60:02}" if has_hours else f"{minutes:0{width}}"
    return f"{prefix}:{seconds_part:02}" + (f".{fraction:0{decimals}}" if decimals else "")
