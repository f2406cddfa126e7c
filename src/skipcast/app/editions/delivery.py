"""Answers audio requests. An edition changes only on a read from byte 0 that is more than a probe."""

import sqlite3
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from starlette.responses import Response

from skipcast.app.editions.builder import LIVE_SETTINGS_KEY
from skipcast.app.editions.pins import PinRegistry
from skipcast.app.editions.relay import RelayedMedia, get_media_type
from skipcast.app.editions.request import EditionRequest
from skipcast.app.editions.resolver import EditionResolver
from skipcast.app.http import ranges
from skipcast.app.net.fetch import Fetcher
from skipcast.app.store.editions import EditionRecord, ServedState
from skipcast.audio.cutting import TAIL_BYTES
from skipcast.core.errors import StorageFullError

MAX_PROBE_BYTES = 128 * 1024  # Apps read the first kilobytes of a file for its tags.
RELAY_SETTINGS_KEY = "relay"

_UNBOUNDED_LENGTH = 1 << 62


@dataclass(frozen=True)
class DeliveryService:
    _resolver: EditionResolver
    _pins: PinRegistry
    _fetcher: Fetcher

    async def answer_head(self, request: EditionRequest, headers: Mapping[str, str]) -> Response:
        """Answer without the host: apps send HEAD for whole catalogues, and hosts count a GET as a download."""
        is_relayed = request.episode.item.video or self._get_relay_pin(request)
        if not is_relayed and (audio := await self._resolver.peek_audio(request)):
            return ranges.build_audio_response(audio, "HEAD", headers)
        media_type = get_media_type(request.episode.item) if is_relayed else "audio/mpeg"
        return ranges.StreamResponse(None, 200, ranges.AUDIO_HEADERS | {"Content-Type": media_type})

    async def answer_get(self, request: EditionRequest, headers: Mapping[str, str]) -> Response:
        relay_pin = self._get_relay_pin(request)
        if request.episode.item.video or (relay_pin and not _is_new_download(headers, relay_pin)):
            return await self._relay_media(request, headers)
        try:
            return await self._serve_edition(request, headers)
        except StorageFullError, sqlite3.OperationalError:
            return await self._relay_media(request, headers)

    def _get_relay_pin(self, request: EditionRequest) -> EditionRecord | None:
        pin = self._pins.get_pin(request.key)
        return pin if pin and pin.settings_key == RELAY_SETTINGS_KEY else None

    async def _serve_edition(self, request: EditionRequest, headers: Mapping[str, str]) -> Response:
        record = None
        if pin := self._resolver.get_playable_pin(request):
            if pin.served == ServedState.REPLACEABLE and _is_new_download(headers, pin):
                record = await self._resolver.build_exact_record(request)
        elif _is_unconditional_resume(headers) and self._pins.has_pins(request.key):
            return _build_rejection()  # Before a download is started for it.
        record = record or await self._resolver.resolve_record(request)
        if not self._admit_request(request, headers, record):
            return _build_rejection()
        self._resolver.record_playback(record)
        audio = await self._resolver.open_record(record, request)
        if record.settings_key == LIVE_SETTINGS_KEY:
            audio = _TrackedAudio(audio, audio.etag, audio.length, partial(self._pins.mark_replaceable, record))
        return ranges.build_audio_response(audio, "GET", headers)

    async def _relay_media(self, request: EditionRequest, headers: Mapping[str, str]) -> Response:
        range_header = ranges.normalise_range_header(headers.get("range", ""))
        media = await RelayedMedia.open_media(self._fetcher, request, range_header)
        if range_header and headers.get("if-range", media.etag) != media.etag:
            await media.close()
            return await self._relay_media(request, {})
        record = EditionRecord(*request.key, settings_key=RELAY_SETTINGS_KEY, etag=media.etag, length=media.length)
        if media.length:
            is_admitted = self._admit_request(request, headers, record)
            response = ranges.build_audio_response(media, "GET", headers) if is_admitted else _build_rejection()
        else:  # A range response needs the length, so the whole file is sent.
            self._admit_request(request, {}, record)
            response = ranges.StreamResponse(media.read_range(0, None), 200, ranges.AUDIO_HEADERS)
        if isinstance(response, ranges.StreamResponse):
            response.headers["Content-Type"] = get_media_type(request.episode.item)
        else:
            await media.close()
        return response

    def _admit_request(self, request: EditionRequest, headers: Mapping[str, str], record: EditionRecord) -> bool:
        """Return whether `record` may answer `request`, and pin it if the request starts a download."""
        pin = self._pins.get_pin(request.key)
        if pin and pin.etag == record.etag and pin.served != ServedState.UNVERIFIED:
            return True
        byte_range = ranges.select_byte_range(headers, record.etag, record.length)
        is_download = byte_range is None or (
            byte_range.start == 0 and (byte_range.stop > MAX_PROBE_BYTES or byte_range.stop == record.length)
        )
        if is_download or not self._pins.has_pins(request.key):
            self._pins.save_pin(record._replace(revision=request.revision, served=ServedState.PINNED))
            return True
        if _is_unconditional_resume(headers):
            return False
        # AVPlayer cannot start without its probe. It pins nothing, so a later resume is still rejected.
        if relay_pin := self._get_relay_pin(request):  # The host may send the pinned file again.
            self._pins.save_pin(relay_pin._replace(served=ServedState.UNVERIFIED))
        return True


@dataclass(frozen=True)
class _TrackedAudio:
    """A live edition that calls `on_delivery` when a response reaches its tail from the preceding bytes."""

    audio: ranges.AudioResource
    etag: str
    length: int
    on_delivery: Callable[[], None]

    async def read_range(self, start: int, stop: int) -> AsyncGenerator[bytes]:
        offset = start
        async with aclosing(self.audio.read_range(start, stop)) as chunks:
            async for chunk in chunks:
                if offset < self.length - TAIL_BYTES <= offset + len(chunk):
                    self.on_delivery()
                offset += len(chunk)
                yield chunk


def _is_new_download(headers: Mapping[str, str], pin: EditionRecord) -> bool:
    """Return whether `headers` request a whole file. A range that ends within `pin` may rely on its length."""
    byte_range = ranges.select_byte_range(headers, pin.etag, _UNBOUNDED_LENGTH)
    return byte_range is None or (byte_range.start == 0 and byte_range.stop > max(pin.length, MAX_PROBE_BYTES))


def _is_unconditional_resume(headers: Mapping[str, str]) -> bool:
    byte_range = ranges.parse_byte_range(headers.get("range", ""), _UNBOUNDED_LENGTH)
    return byte_range is not None and byte_range.start > 0 and "if-range" not in headers


def _build_rejection() -> Response:
    return Response(status_code=416, headers=ranges.PRIVATE_HEADERS)
