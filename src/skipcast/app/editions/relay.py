"""Proxies the publisher's media unchanged. A redirect would expose its URL, which may contain credentials."""

import hashlib
import re
import secrets
from collections.abc import AsyncGenerator, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Self

import httpx2

from skipcast.app.editions.request import EditionRequest
from skipcast.app.net.fetch import Fetcher, get_declared_size
from skipcast.app.rss import Item
from skipcast.core.errors import FetchError

_CONTENT_RANGE = re.compile(r"bytes (?:([0-9]{1,19})-[0-9]+|\*)/([0-9]{1,19})")


@dataclass(frozen=True)
class RelayedMedia:
    """One response from the host. `length` is the size of the whole file, or 0 if the host does not state it."""

    etag: str
    length: int
    _start_offset: int
    _response: httpx2.Response
    _exit_stack: AsyncExitStack

    @classmethod
    async def open_media(cls, fetcher: Fetcher, request: EditionRequest, range_header: str | None) -> Self:
        feed = request.subscription.feed
        headers = {"Accept-Encoding": "identity"} | ({"Range": range_header} if range_header else {})
        async with AsyncExitStack() as exit_stack:
            response = await exit_stack.enter_async_context(
                fetcher.open_url(request.episode.item.url, feed.url, feed.options.user_agent, headers)
            )
            start_offset, length = _parse_extent(response)
            return cls(_compute_etag(response.headers, length), length, start_offset, response, exit_stack.pop_all())

    async def read_range(self, start: int, stop: int | None) -> AsyncGenerator[bytes]:
        """Yield bytes [`start`, `stop`) of the file, also if the host ignored Range, and then close the response."""
        async with self._exit_stack:
            offset, host = self._start_offset, self._response.url.host
            if offset > start:
                raise FetchError(f"{host} sent a range that starts at byte {offset}, after start={start}.")
            async for chunk in self._response.aiter_bytes():
                yield chunk[max(0, start - offset) : stop and stop - offset]
                offset += len(chunk)
                if stop and offset >= stop:
                    return
            if stop:
                raise FetchError(f"{host} ended the response at byte {offset}, before stop={stop}.")

    async def close(self) -> None:
        await self._exit_stack.aclose()


def get_media_type(item: Item) -> str:
    if re.fullmatch(r"(audio|video)/[a-z0-9.-]+", item.media_type):
        return item.media_type
    return "video/mp4" if item.video else "audio/mpeg"


def _parse_extent(response: httpx2.Response) -> tuple[int, int]:
    """Return the offset of the first byte in `response`, and the length of the whole file."""
    if response.status_code == 200:
        return 0, get_declared_size(response) or 0
    match = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
    if not match or response.headers.get("Content-Encoding", "identity") != "identity":
        raise FetchError(f"{response.url.host} sent a range that is compressed or has an invalid Content-Range.")
    return int(match[1] or match[2]), int(match[2])


def _compute_etag(headers: Mapping[str, str], length: int) -> str:
    """Return an ETag that recurs only if the host identifies the file, by `length` and a validator."""
    host_etag = headers.get("ETag", "")
    validator = host_etag if host_etag and not host_etag.startswith("W/") else headers.get("Last-Modified")
    identity = f"{length} {validator}".encode() if length and validator else secrets.token_bytes()
    return f'"{hashlib.sha256(identity).hexdigest()[:32]}"'
