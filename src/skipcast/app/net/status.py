"""Converts an unexpected HTTP status to an error that names its likely cause."""

import re
import time
from datetime import UTC
from email.utils import parsedate_to_datetime

import httpx2

from skipcast.core.errors import FetchError

MAX_RETRY_AFTER_SECONDS = 24 * 3600.0

# Userinfo, a query string or a long path segment with a digit. A match only selects the wording of a hint.
_POSSIBLE_CREDENTIAL = re.compile(r"[@?]|/(?=[\w-]*\d)[\w-]{16}")
_EXPIRY_HINT = "The token or password in the URL may have expired. Check the feed's URL with its publisher."
_HINT_BY_STATUS = {
    401: "The host requires credentials. Add them to the feed's URL.",
    402: "The host requires a paid subscription.",
    403: "Try another User-Agent for this feed or, if the feed is private, check that its URL is still valid.",
    404: "The URL was not found.",
    407: "The proxy rejected the credentials in SKIPCAST_PROXY_URL.",
    410: "The resource was permanently removed.",
    429: "The rate limit was exceeded; try again later.",
    451: "The resource is blocked for legal reasons.",
} | dict.fromkeys((500, 502, 503, 504), "This is a server error; try again later.")


class HttpStatusError(FetchError):
    """A host responded with an unexpected status."""

    def __init__(self, response: httpx2.Response, feed_url: str) -> None:
        self.status_code = status_code = response.status_code
        has_credentials = _POSSIBLE_CREDENTIAL.search(f"{feed_url} {response.url}")
        hint = _EXPIRY_HINT if has_credentials and status_code in (401, 403) else _HINT_BY_STATUS.get(status_code, "")
        message = f"{response.url.host} returned HTTP {status_code}. {hint}".rstrip()
        super().__init__(message, _parse_retry_after(response.headers.get("Retry-After", "")))


def has_expected_status(response: httpx2.Response) -> bool:
    headers = response.request.headers
    is_conditional = "If-None-Match" in headers or "If-Modified-Since" in headers
    expected_statuses = [200, *([304] if is_conditional else []), *([206, 416] if "Range" in headers else [])]
    return response.status_code in expected_statuses


def _parse_retry_after(header_value: str) -> float | None:
    """Return the delay in seconds for `header_value`, a number of seconds or an HTTP date, or None if it is invalid."""
    try:
        if header_value.isdecimal():
            delay_seconds = float(header_value)
        else:
            delay_seconds = parsedate_to_datetime(header_value).replace(tzinfo=UTC).timestamp() - time.time()
    except ValueError, OverflowError:
        return None
    return min(max(delay_seconds, 0), MAX_RETRY_AFTER_SECONDS)
