"""Byte ranges, ETag validation, and a streaming response that detects client disconnects."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Protocol

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from skipcast.audio.edition import Edition
from skipcast.core.errors import SkipcastError

CHUNK_BYTES = 64 * 1024
PRIVATE_HEADERS = {"Cache-Control": "private"}
AUDIO_HEADERS = PRIVATE_HEADERS | {
    "Accept-Ranges": "bytes",
    "Content-Type": "audio/mpeg",
    "X-Content-Type-Options": "nosniff",
}

_RANGE_HEADER = re.compile(r"\s*bytes\s*=\s*([0-9]{0,19})-([0-9]{0,19})\s*", re.IGNORECASE)

log = logging.getLogger(__name__)


class AudioResource(Protocol):
    @property
    def etag(self) -> str: ...
    @property
    def length(self) -> int: ...
    def read_range(self, start: int, stop: int) -> AsyncGenerator[bytes]: ...


@dataclass(frozen=True)
class FinishedEdition:
    etag: str
    path: Path
    edition: Edition

    @property
    def length(self) -> int:
        return self.edition.length

    async def read_range(self, start: int, stop: int) -> AsyncGenerator[bytes]:
        for offset in range(start, stop, CHUNK_BYTES):
            yield await read_edition_bytes(self.path, self.edition, offset, min(stop, offset + CHUNK_BYTES))


async def read_edition_bytes(path: Path, edition: Edition, start: int, stop: int) -> bytes:
    def read_original_range() -> bytes:
        # The edition's leading bytes can be requested before transcoding has created the original's file.
        with path.open("rb", buffering=0) if path.exists() else BytesIO() as original_file:
            return edition.read_range(original_file, start, stop)

    async with _get_read_semaphore(asyncio.get_running_loop()):
        return await asyncio.to_thread(read_original_range)


@cache
def _get_read_semaphore(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """Return the semaphore that limits concurrent reads on `loop`, since each thread retains its peak memory."""
    return asyncio.Semaphore(8)


def build_audio_response(audio: AudioResource, method: str, request_headers: Mapping[str, str]) -> Response:
    headers = AUDIO_HEADERS | {"ETag": audio.etag}
    if is_not_modified(request_headers, audio.etag):
        return Response(status_code=304, headers=PRIVATE_HEADERS | {"ETag": audio.etag})
    byte_range = select_byte_range(request_headers, audio.etag, audio.length)
    if byte_range is None:
        status, byte_range = 200, range(audio.length)
    elif byte_range:
        status, headers["Content-Range"] = 206, f"bytes {byte_range.start}-{byte_range.stop - 1}/{audio.length}"
    else:
        return Response(status_code=416, headers=PRIVATE_HEADERS | {"Content-Range": f"bytes */{audio.length}"})
    headers["Content-Length"] = str(len(byte_range))
    return StreamResponse(
        None if method == "HEAD" else audio.read_range(byte_range.start, byte_range.stop), status, headers
    )


def select_byte_range(request_headers: Mapping[str, str], etag: str, length: int) -> range | None:
    """Return the requested range, or None for the whole resource, as when If-Range differs from `etag`."""
    if_range_matches = request_headers.get("if-range", etag) == etag
    return parse_byte_range(request_headers.get("range", ""), length) if if_range_matches else None


def normalise_range_header(range_header: str) -> str | None:
    """Return `range_header` in canonical form, or None if `parse_byte_range` ignores it."""
    return None if parse_byte_range(range_header, 1) is None else "".join(range_header.lower().split())


def parse_byte_range(range_header: str, length: int) -> range | None:
    """Parse `range_header` for a resource of `length` bytes.

    Return an empty range if unsatisfiable, or None for zero or multiple ranges, which RFC 9110 lets a server ignore.
    """
    match = _RANGE_HEADER.fullmatch(range_header)
    first_byte, last_byte = match.groups() if match else ("", "")
    if not first_byte:
        return range(max(0, length - int(last_byte)), length) if last_byte else None
    if last_byte and int(last_byte) < int(first_byte):
        return None
    return range(min(int(first_byte), length), min(int(last_byte) + 1, length) if last_byte else length)


def is_not_modified(request_headers: Mapping[str, str], etag: str) -> bool:
    etags = [tag.strip().removeprefix("W/") for tag in request_headers.get("if-none-match", "").split(",")]
    return etag in etags or etags == ["*"]


class StreamResponse(Response):
    """Closes `chunks` as soon as the client disconnects, even while no chunk is ready."""

    def __init__(self, chunks: AsyncGenerator[bytes] | None, status: int, headers: Mapping[str, str]) -> None:
        self.status_code, self.background, self._chunks = status, None, chunks
        self.init_headers(headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        async with asyncio.TaskGroup() as task_group:
            send_task = task_group.create_task(self._send_body(send))
            disconnect_task = task_group.create_task(wait_for_disconnect(receive))
            send_task.add_done_callback(lambda _: disconnect_task.cancel())
            disconnect_task.add_done_callback(lambda _: send_task.cancel())

    async def _send_body(self, send: Send) -> None:
        try:
            if self._chunks:
                async with aclosing(self._chunks):
                    async for chunk in self._chunks:
                        await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except (SkipcastError, OSError) as error:
            # An unfinished response drops the connection, so apps do not treat a truncated file as complete.
            log.warning("Aborted a streaming response: %s", error)
        else:
            await send({"type": "http.response.body"})


async def wait_for_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
