"""Extracts the URL that follows a tracking prefix, as in https://tracker.example/redirect.mp3/cdn.example/1.mp3."""

import re
from urllib.parse import unquote

import httpx2

_ENCODED_URL = re.compile(r"https?%3A%2F%2F[^?]*", re.IGNORECASE)
_EMBEDDED_URL = re.compile(
    r"""[^?]*?/(?:(?P<scheme>https?):/{1,2})?
    (?P<address>
        (?: (?:[a-z0-9-]{1,63}\.){1,8}(?!(?:aac|aspx?|flac|html?|mov|ogg|opus|php|wav|xml)/)[a-z]{2,12}
          | \d{1,3}(?:\.\d{1,3}){3}
          | localhost
        )(?::\d{1,5})?/.+
    )""",
    re.VERBOSE,
)


def remove_tracking_prefix(url: httpx2.URL) -> str | None:
    """Return the first URL that is embedded in the path of `url`, with the query string, or None if there is none."""
    match = _EMBEDDED_URL.match(_ENCODED_URL.sub(lambda match: unquote(match[0]), url.raw_path.decode()))
    return f"{match['scheme'] or url.scheme}://{match['address']}" if match else None
