"""Sanitising of untrusted text for display."""


def strip_unprintable(text: str) -> str:
    """Remove unprintable characters, such as terminal control codes, from `text`."""
    return "".join(filter(str.isprintable, text))
