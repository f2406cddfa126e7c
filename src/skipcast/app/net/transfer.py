"""Download one large file, with retries, from a host that may stall or disconnect."""

import hashlib
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager

import httpx2

from skipcast.app.net.fetch import get_declared_size, iter_body
from skipcast.core.errors import FetchError, LimitError

MAX_ATTEMPTS = 4
MAX_SHORTFALL_RATIO = 0.01  # The fraction of Content-Length that a complete file may lack.
MIN_BYTES_PER_SECOND = 1000  # Half of the lowest bit rate used for speech.
RATE_WINDOW_SECONDS = 30

UrlOpener = Callable[[str], AbstractAsyncContextManager[httpx2.Response]]


class ContentChangedError(FetchError):
    """A retry returned a different file."""


class Transfer:
    """A download that never resumes with a Range header, because hosts insert different ads on each request.

    A retry starts at byte 0, and continues only if the bytes already received are identical.
    """

    def __init__(self, open_url: UrlOpener, max_bytes: int) -> None:
        self._open_url, self._max_bytes = open_url, max_bytes
        self._content_hash, self.received_bytes = hashlib.sha256(), 0
        self._first_response: httpx2.Response | None = None

    @property
    def response(self) -> httpx2.Response:
        """The first response, available after the first chunk."""
        assert self._first_response
        return self._first_response

    @property
    def sha256(self) -> str:
        return self._content_hash.hexdigest()

    async def iter_chunks(self, url: str) -> AsyncGenerator[bytes]:
        for attempt in range(1, MAX_ATTEMPTS + 1):
            resume_offset, offset = self.received_bytes, 0
            try:
                async with self._open_url(str(self._first_response.url) if self._first_response else url) as response:
                    self._first_response = self._first_response or response
                    replay_hash, rate_monitor = hashlib.sha256(), _RateMonitor()
                    self._require_same_file(_get_validators(response) == _get_validators(self._first_response))
                    async for chunk in iter_body(response, self._max_bytes):
                        rate_monitor.record_bytes(len(chunk), response)
                        overlap_bytes = max(0, resume_offset - offset)
                        replay_hash.update(chunk[:overlap_bytes])
                        offset += len(chunk)
                        if 0 < overlap_bytes <= len(chunk):
                            self._require_same_file(replay_hash.digest() == self._content_hash.digest())
                        if new_bytes := chunk[overlap_bytes:]:
                            self._content_hash.update(new_bytes)
                            self.received_bytes += len(new_bytes)
                            yield new_bytes
                    self._require_same_file(offset >= resume_offset)
                    return
            except FetchError as error:
                if isinstance(error, ContentChangedError | LimitError) or error.retry_after_seconds:
                    raise
                expected_size = self._first_response and get_declared_size(self._first_response)
                is_nearly_complete = bool(
                    expected_size and self.received_bytes >= (1 - MAX_SHORTFALL_RATIO) * expected_size
                )
                if is_nearly_complete and offset == resume_offset == self.received_bytes:
                    return
                if self.received_bytes == resume_offset or attempt == MAX_ATTEMPTS:
                    raise

    def _require_same_file(self, is_same_file: bool) -> None:
        if not is_same_file:
            message = f"{self.response.url.host} closed the connection, and the retry returned different content."
            raise ContentChangedError(message)


class _RateMonitor:
    """Enforces a minimum transfer rate, since a slow response never triggers the read timeout."""

    def __init__(self) -> None:
        self._window_start, self._window_bytes = time.monotonic(), 0

    def record_bytes(self, byte_count: int, response: httpx2.Response) -> None:
        self._window_bytes += byte_count
        if self._window_bytes >= MIN_BYTES_PER_SECOND * RATE_WINDOW_SECONDS:
            self._window_start, self._window_bytes = time.monotonic(), 0
        elif time.monotonic() > self._window_start + RATE_WINDOW_SECONDS:
            raise FetchError(f"The transfer rate from {response.url.host} is below {MIN_BYTES_PER_SECOND} bytes/s.")


def _get_validators(response: httpx2.Response) -> tuple[int | None, str | None]:
    return get_declared_size(response), response.headers.get("ETag")
