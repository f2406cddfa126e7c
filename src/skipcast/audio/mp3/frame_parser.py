"""Find the audio frames among an MP3 file's tags, Xing frames and non-audio bytes."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skipcast.audio.mp3.header import MAX_FRAME_BYTES, FrameHeader, parse_header

_RESYNC_FRAME_COUNT = 3  # The number of valid frames that must follow a header after sync is lost.
# A byte is parsed only when this many bytes follow it, so that the result does not depend on chunk sizes.
_LOOKAHEAD_BYTES = (_RESYNC_FRAME_COUNT + 1) * MAX_FRAME_BYTES

_ID3_PATTERN = re.compile(rb"ID3[\x02-\x04][^\xff].[\x00-\x7f]{4}", re.DOTALL)
_TAG_PATTERN = re.compile(_ID3_PATTERN.pattern + rb"|APETAGEX|LYRICSBEGIN|TAG", re.DOTALL)
_SYNC_PATTERN = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]|ID3|APETAGEX")


class Mp3Frame(NamedTuple):
    offset: int
    header: FrameHeader
    data: bytes


def decode_syncsafe(data: bytes) -> int:
    return sum(byte << 7 * index for index, byte in enumerate(reversed(data)))


def parse_id3_size(data: bytes, position: int = 0) -> int:
    """Return the total bytes of the ID3v2 tag at `position`, or 0 if there is none."""
    if not _ID3_PATTERN.match(data, position):
        return 0
    has_footer = data[position + 3] == 4 and data[position + 5] & 0x10
    return (20 if has_footer else 10) + decode_syncsafe(data[position + 6 : position + 10])


class FrameParser:
    """An incremental parser that takes a file's bytes in order, in chunks of any size."""

    def __init__(self) -> None:
        self._buffer = b""
        self._buffer_offset = 0
        self._position = 0  # The parse offset in `_buffer`. It exceeds the length while a long tag is skipped.
        self._sample_rate = 0  # The sample rate of the frame that ends at `_position`, or 0 if there is none.

    def parse_chunk(self, chunk: bytes, is_final: bool = False) -> Iterator[Mp3Frame]:
        consumed_bytes = min(self._position, len(self._buffer))
        data = self._buffer = self._buffer[consumed_bytes:] + chunk
        self._buffer_offset += consumed_bytes
        position = self._position - consumed_bytes
        max_position = len(data) if is_final else len(data) - _LOOKAHEAD_BYTES
        header = parse_header(data, position)
        while position < max_position:
            if header and (header.sample_rate == self._sample_rate or _can_resync(data, position, header)):
                end = position + header.size
                next_header = parse_header(data, end)
                if next_header or _is_complete_frame(data, position, end):
                    if not _is_metadata_frame(frame := data[position:end], header):
                        yield Mp3Frame(self._buffer_offset + position, header, frame)
                    position, self._sample_rate, header = end, header.sample_rate, next_header
                    continue
            position, self._sample_rate = _find_next_candidate(data, position, max_position), 0
            header = parse_header(data, position)
        self._position = position


def iter_frames(chunks: Iterable[bytes]) -> Iterator[Mp3Frame]:
    parser = FrameParser()
    for chunk in chunks:
        yield from parser.parse_chunk(chunk)
    yield from parser.parse_chunk(b"", is_final=True)


def _can_resync(data: bytes, position: int, header: FrameHeader) -> bool:
    position += header.size
    for _ in range(_RESYNC_FRAME_COUNT):
        next_header = parse_header(data, position)
        if next_header is None or next_header.sample_rate != header.sample_rate:
            return position == len(data) or bool(_TAG_PATTERN.match(data, position))
        position += next_header.size
    return True


def _is_complete_frame(data: bytes, start: int, end: int) -> bool:
    """Return False for a truncated frame, even if a tag that was appended later fills its byte range."""
    if end >= len(data):
        return end == len(data)
    tag_match = _TAG_PATTERN.match(data, end) or _TAG_PATTERN.search(data, start, end + 16)
    return tag_match is None or tag_match.start() >= end


def _is_metadata_frame(frame: bytes, header: FrameHeader) -> bool:
    # Some encoders offset the Xing marker by the 2 CRC bytes, so both offsets are checked.
    return (
        frame.startswith((b"Xing", b"Info"), 4 + header.side_info_size)
        or frame.startswith(b"VBRI", 36)
        or (header.has_crc and frame.startswith((b"Xing", b"Info"), header.payload_start))
    )


def _find_next_candidate(data: bytes, position: int, max_position: int) -> int:
    """Return the next offset after `position` at which a frame or a tag might start."""
    if tag_size := parse_id3_size(data, position) or _parse_ape_size(data, position):
        return position + tag_size
    sync_match = _SYNC_PATTERN.search(data, position + 1)
    return min(sync_match.start(), max_position) if sync_match else max_position


def _parse_ape_size(data: bytes, position: int) -> int:
    header = data[position : position + 32]
    is_tag_start = len(header) == 32 and header.startswith(b"APETAGEX") and header[23] & 0x20
    return 32 + int.from_bytes(header[12:16], "little") if is_tag_start else 0
