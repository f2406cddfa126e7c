"""Reads an episode's enclosure from its host, and verifies that the response is the whole episode."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass

import httpx2

from skipcast.app.net import hls
from skipcast.app.net.transfer import ContentChangedError, Transfer, UrlOpener
from skipcast.app.originals.inspection import AudioMeasurement
from skipcast.app.rss import Item
from skipcast.audio.limits import MAX_AUDIO_BYTES, check_duration
from skipcast.core.errors import FetchError, LimitError

MAX_SIZE_VARIATION_FACTOR = 1.5  # Inserted ads do not change the size of two complete downloads by more.

_HTML_OR_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(<[!?a-zA-Z]|\{\s*\")")


@dataclass(frozen=True)
class EnclosureReader:
    _item: Item
    _open_url: UrlOpener
    _write_chunk: Callable[[bytes, httpx2.Response | None], Awaitable[None]]  # The response is None for HLS.
    _measure_audio: Callable[[], AudioMeasurement]

    async def read_audio(self) -> str:
        """Pass the enclosure's bytes to `_write_chunk`, and return their SHA-256."""
        transfer = Transfer(self._open_url, MAX_AUDIO_BYTES)
        async with aclosing(transfer.iter_chunks(self._item.url)) as chunks:
            if not (first_chunk := await anext(chunks, b"")):
                raise FetchError(f"{transfer.response.url.host} sent an empty response body.")
            if hls.is_playlist(first_chunk):
                await chunks.aclose()
                return await self._read_playlist(await hls.fetch_playlist(self._open_url, self._item.url))
            _reject_markup(first_chunk, transfer.response)
            await self._write_chunk(first_chunk, transfer.response)
            async for chunk in chunks:
                await self._write_chunk(chunk, transfer.response)
        await self._ensure_complete(transfer)
        return transfer.sha256

    async def _read_playlist(self, playlist: hls.HlsPlaylist) -> str:
        """Concatenate the segments, which yields one decodable file in each format that HLS allows."""
        check_duration(playlist.duration)
        content_hash, received_bytes = hashlib.sha256(), 0
        for segment in playlist.segments:
            transfer = Transfer(self._open_url, MAX_AUDIO_BYTES)
            async with aclosing(hls.iter_segment_chunks(transfer, segment)) as chunks:
                async for chunk in chunks:
                    if transfer.received_bytes == len(chunk):
                        _reject_markup(chunk, transfer.response)
                    if received_bytes + transfer.received_bytes > MAX_AUDIO_BYTES:
                        raise LimitError(f"The HLS segments exceed the limit of {MAX_AUDIO_BYTES >> 20} MB.")
                    content_hash.update(chunk)
                    await self._write_chunk(chunk, None)
            received_bytes += transfer.received_bytes
        audio = await asyncio.to_thread(self._measure_audio)
        if audio.is_shorter_than(playlist.duration):
            raise FetchError(
                f"The HLS segments last {audio.duration:.0f} s, but the playlist states {playlist.duration:.0f} s."
            )
        return content_hash.hexdigest()

    async def _ensure_complete(self, transfer: Transfer) -> None:
        """Request a possibly truncated file again, since many feeds misstate the length or duration of a complete one.

        With one net indicator of truncation, the file is accepted if the host has no more. With two, it is rejected.
        """
        has_end_marker = any(name in transfer.response.headers for name in ("Content-Length", "Transfer-Encoding"))
        while True:
            audio = await asyncio.to_thread(self._measure_audio)
            indicator_count = audio.count_truncation_indicators(self._item) - has_end_marker
            if indicator_count < 1:
                return
            has_larger_file = await self._request_remainder(transfer)
            if transfer.received_bytes == audio.byte_count:
                break
        if has_larger_file or indicator_count > 1:
            raise FetchError(
                f"{transfer.response.url.host} sent an incomplete file: {audio.byte_count:,} bytes "
                f"and {audio.duration or 0:.0f} s of audio, which is less than the whole episode."
            )

    async def _request_remainder(self, transfer: Transfer) -> bool:
        """Append any further bytes of the same file. Return True if the host now has a different, much larger file."""
        previous_bytes = transfer.received_bytes
        try:
            async with aclosing(transfer.iter_chunks(self._item.url)) as chunks:
                async for chunk in chunks:
                    await self._write_chunk(chunk, transfer.response)
        except ContentChangedError:
            async with aclosing(Transfer(self._open_url, MAX_AUDIO_BYTES).iter_chunks(self._item.url)) as chunks:
                return sum([len(chunk) async for chunk in chunks]) > MAX_SIZE_VARIATION_FACTOR * previous_bytes
        except FetchError:
            if transfer.received_bytes > previous_bytes:  # Otherwise the URL may be valid for one request only.
                raise
        return False


def _reject_markup(first_chunk: bytes, response: httpx2.Response) -> None:
    if _HTML_OR_JSON.match(first_chunk):
        raise FetchError(f"{response.url.host} sent a web page (HTML or JSON) instead of audio.")
