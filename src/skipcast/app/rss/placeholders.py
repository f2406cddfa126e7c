"""Placeholders in a feed template for the values that differ between listeners.

XML cannot contain a NUL byte, so a placeholder is `name|argument` between two NUL bytes. Until the tree is
serialised, the delimiter is a random string, which a feed cannot forge.
"""

import secrets
from collections.abc import Callable

_DELIMITER = "".join(secrets.choice("ghijklmnopqrstuv") for _ in range(24))
PLACEHOLDER_PATTERN = f"{_DELIMITER}.*?{_DELIMITER}"


def make_placeholder(name: str, argument: object = "") -> str:
    return f"{_DELIMITER}{name}|{argument}{_DELIMITER}"


def encode_delimiters(xml: bytes) -> bytes:
    return xml.replace(_DELIMITER.encode(), b"\0")


def fill_template(template: bytes, get_value: Callable[[str, str], str]) -> bytes:
    """Replace each placeholder with `get_value(name, argument)`. `argument` is escaped like the surrounding XML."""
    parts = template.split(b"\0")
    for index in range(1, len(parts), 2):
        name, _, argument = parts[index].decode().partition("|")
        parts[index] = get_value(name, argument).encode()
    return b"".join(parts)
