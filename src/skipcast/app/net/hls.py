"""Reads the segments of a finished HLS playlist (RFC 8216). FFmpeg's reader would bypass the address policy."""

import math
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NamedTuple

import httpx2

from skipcast.app.net.fetch import iter_body
from skipcast.app.net.transfer import Transfer, UrlOpener
from skipcast.core.errors import FetchError

MAX_PLAYLIST_BYTES = 4 << 20

_ATTRIBUTE = re.compile(r'[:,]\s*([A-Z0-9-]+)=("[^"]*"|[^,]*)')


class HlsSegment(NamedTuple):
    url: str
    byte_range: range | None  # None for the whole file.


class HlsPlaylist(NamedTuple):
    segments: list[HlsSegment]
    duration: float


def is_playlist(prefix: bytes) -> bool:
    return prefix.removeprefix(b"\xef\xbb\xbf").startswith(b"#EXTM3U")


async def fetch_playlist(open_url: UrlOpener, url: str) -> HlsPlaylist:
    """Return the media playlist at `url`, or the audio stream of the multivariant playlist at `url`."""
    lines, base_url = await _fetch_lines(open_url, url)
    try:
        if stream_uri := _select_stream(lines):
            lines, base_url = await _fetch_lines(open_url, str(base_url.join(stream_uri)))
        return _parse_media_playlist(lines, base_url)
    except ValueError, KeyError, httpx2.InvalidURL:
        raise FetchError(f"{base_url.host} sent a malformed HLS playlist.") from None


async def iter_segment_chunks(transfer: Transfer, segment: HlsSegment) -> AsyncGenerator[bytes]:
    """Yield the bytes of `segment`. A byte range is cut from a whole response, which `transfer` can verify."""
    start, stop = (segment.byte_range.start, segment.byte_range.stop) if segment.byte_range else (0, math.inf)
    async with aclosing(transfer.iter_chunks(segment.url)) as chunks:
        async for chunk in chunks:
            offset = transfer.received_bytes - len(chunk)
            if selected_bytes := chunk[max(0, start - offset) : int(min(len(chunk), stop - offset))]:
                yield selected_bytes
            if transfer.received_bytes >= stop:
                return
    if segment.byte_range or not transfer.received_bytes:
        raise FetchError(f"{transfer.response.url.host} sent an incomplete HLS segment.")


async def _fetch_lines(open_url: UrlOpener, url: str) -> tuple[list[str], httpx2.URL]:
    async with open_url(url) as response:
        body = b"".join([chunk async for chunk in iter_body(response, MAX_PLAYLIST_BYTES)])
    return list(filter(None, map(str.strip, body.decode("utf-8-sig", "replace").splitlines()))), response.url


def _parse_attributes(line: str) -> dict[str, str]:
    return {name: value.strip('"') for name, value in _ATTRIBUTE.findall(line)}


def _select_stream(lines: list[str]) -> str | None:
    """Return the URI of the default audio rendition, the best audio-only variant or the smallest video variant."""
    ranked_uris = []
    for line, next_line in zip(lines, [*lines[1:], ""], strict=True):
        attributes = _parse_attributes(line)
        if line.startswith("#EXT-X-MEDIA:") and attributes.get("TYPE") == "AUDIO" and "URI" in attributes:
            ranked_uris.append(((2, int(attributes.get("DEFAULT") == "YES")), attributes["URI"]))
        elif line.startswith("#EXT-X-STREAM-INF:"):
            bandwidth = int(attributes["BANDWIDTH"])
            ranked_uris.append(((0, -bandwidth) if "RESOLUTION" in attributes else (1, bandwidth), next_line))
    return max(ranked_uris, key=lambda ranked_uri: ranked_uri[0])[1] if ranked_uris else None


def _parse_media_playlist(lines: list[str], base_url: httpx2.URL) -> HlsPlaylist:
    if "#EXT-X-ENDLIST" not in lines and "#EXT-X-PLAYLIST-TYPE:VOD" not in lines:
        raise FetchError(f"The playlist on {base_url.host} is a live stream, or is not a finished HLS playlist.")
    segments: list[HlsSegment] = []
    duration, byte_range, range_stop, map_segment = 0.0, None, 0, None
    for line in lines:
        tag, _, value = line.partition(":")
        if tag == "#EXTINF":
            duration += float(value.partition(",")[0])
        elif tag == "#EXT-X-BYTERANGE":
            byte_range = _parse_byte_range(value, range_stop)
            range_stop = byte_range.stop
        elif tag == "#EXT-X-KEY" and _parse_attributes(line)["METHOD"] != "NONE":
            raise FetchError(f"The HLS stream on {base_url.host} is encrypted, which is not supported.")
        elif tag == "#EXT-X-MAP":
            attributes = _parse_attributes(line)
            map_range = _parse_byte_range(attributes["BYTERANGE"], 0) if "BYTERANGE" in attributes else None
            segment = HlsSegment(str(base_url.join(attributes["URI"])), map_range)
            if not segments:
                segments.append(map_segment := segment)
            elif segment != map_segment:
                raise FetchError(f"The HLS stream on {base_url.host} changes its EXT-X-MAP, which is not supported.")
        elif not line.startswith("#"):
            _append_segment(segments, HlsSegment(str(base_url.join(line)), byte_range))
            byte_range = None
    if not segments:
        raise FetchError(f"The HLS playlist on {base_url.host} has no segments.")
    return HlsPlaylist(segments, duration)


def _parse_byte_range(text: str, default_start: int) -> range:
    length_text, _, start_text = text.partition("@")
    start, length = int(start_text or default_start), int(length_text)
    if start < 0 or length <= 0:
        raise ValueError(f"start={start} or length={length} is out of range")
    return range(start, start + length)


def _append_segment(segments: list[HlsSegment], segment: HlsSegment) -> None:
    """Append `segment`, merging it with the previous one if they are adjacent ranges of one file."""
    previous_range = segments[-1].byte_range if segments and segments[-1].url == segment.url else None
    if previous_range and segment.byte_range and previous_range.stop == segment.byte_range.start:
        segments[-1] = segment._replace(byte_range=range(previous_range.start, segment.byte_range.stop))
    else:
        segments.append(segment)
