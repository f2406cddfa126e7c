"""Parse an ID3v2 tag into frames that refer to excerpts of the original, and serialise one."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import BinaryIO, Self

from skipcast.audio.edition import Excerpt, Padding, Piece
from skipcast.audio.mp3.frame_parser import decode_syncsafe, parse_id3_size

_MAX_TAG_BYTES = 32 * 1024 * 1024  # Frames beyond this size or beyond _MAX_FRAME_COUNT are dropped.
_MAX_FRAME_COUNT = 4096
_FRAME_ID_PATTERN = re.compile(rb"[A-Z][A-Z0-9]{2}[A-Z0-9 ]?")
_UNSYNC_FLAG, _EXTENDED_HEADER_FLAG = 0x80, 0x40
_V4_FRAME_UNSYNC_FLAG = 0x02
# By version: the frame flags that make a body unreadable (compression, encryption), and those that add a prefix.
_OPAQUE_FLAGS = {2: 0, 3: 0xC0, 4: 0x0C}
_PREFIX_BYTES_BY_FLAG = {2: {}, 3: {0x20: 1}, 4: {0x40: 1, 0x01: 4}}
_V2_TO_V3_IDS = {b"TT2": b"TIT2", b"TP1": b"TPE1", b"TAL": b"TALB", b"COM": b"COMM", b"PIC": b"APIC"}


class _TagBuffer:
    """Bytes of the original, without the zeros that unsynchronisation inserts after 0xFF."""

    def __init__(self, raw_bytes: bytes, offset: int, is_escaped: bool) -> None:
        self.is_escaped = is_escaped
        self.data = raw_bytes.replace(b"\xff\x00", b"\xff") if is_escaped else raw_bytes
        self._offset = offset
        escape_matches = re.finditer(b"\xff\x00", raw_bytes) if is_escaped else ()
        self._escape_offsets = array(
            "I", (match.start() + 1 - escape_count for escape_count, match in enumerate(escape_matches))
        )

    def get_excerpt(self, start: int, stop: int) -> Excerpt:
        return Excerpt(*(self._offset + index + bisect_right(self._escape_offsets, index) for index in (start, stop)))


@dataclass(frozen=True)
class Id3Frame:
    """An ID3 frame. `body` is empty if it is compressed or encrypted."""

    frame_id: bytes
    body: bytes
    pieces: list[Piece]
    _version: int
    _buffer: _TagBuffer
    _stop_offset: int

    def replace_prefix(self, byte_count: int, prefix: bytes) -> Self:
        """Replace the first `byte_count` bytes of `body` with `prefix`. The suffix is referenced, not copied."""
        body = prefix + self.body[byte_count:]
        suffix = self._buffer.get_excerpt(self._stop_offset - len(self.body) + byte_count, self._stop_offset)
        escape_bytes = _escape_sync_bytes if self._buffer.is_escaped else bytes
        if self._version == 4:
            size_bytes = _encode_syncsafe(len(escape_bytes(prefix)) + len(suffix))
            header = self.frame_id + size_bytes + bytes([0, _V4_FRAME_UNSYNC_FLAG * self._buffer.is_escaped])
        else:
            header = escape_bytes(self.frame_id + len(body).to_bytes(4) + bytes(2))
        return replace(self, body=body, pieces=[header + escape_bytes(prefix), suffix])


@dataclass(frozen=True)
class Id3Tag:
    version: int
    flags: int
    frames: list[Id3Frame]

    @classmethod
    def from_file(cls, file: BinaryIO) -> Self:
        """Parse the tag at the start of `file`, up to the first malformed frame. Return an empty tag if absent."""
        file.seek(0)
        header = file.read(10)
        # In version 2.2 the extended header flag means a compression scheme that was never defined.
        if not parse_id3_size(header) or (header[3] == 2 and header[5] & _EXTENDED_HEADER_FLAG):
            return cls(3, 0, [])
        version, flags = header[3], header[5]
        raw_bytes = file.read(min(decode_syncsafe(header[6:]), _MAX_TAG_BYTES))
        return cls(
            version, flags & _UNSYNC_FLAG, list(islice(_iter_frames(raw_bytes, version, flags), _MAX_FRAME_COUNT))
        )

    def create_frame(self, frame_id: bytes, body: bytes) -> Id3Frame:
        empty_buffer = _TagBuffer(b"", 0, bool(self.flags & _UNSYNC_FLAG))
        return Id3Frame(frame_id, b"", [], self.version, empty_buffer, 0).replace_prefix(0, body)

    def upgrade_version(self) -> Self:
        """Convert version 2.2, which has no chapters, to 2.3, keeping its titles, comments and cover image."""
        if self.version > 2:
            return self
        frames = [_upgrade_frame(frame) for frame in self.frames if frame.frame_id in _V2_TO_V3_IDS]
        return replace(self, version=3, frames=frames)

    def to_pieces(self, padding_bytes: int = 0) -> list[Piece]:
        body_pieces = [*(piece for frame in self.frames for piece in frame.pieces), Padding(padding_bytes)]
        body_size = sum(map(len, body_pieces))
        return [encode_tag_header(self.version, self.flags, body_size), *body_pieces] if body_size else []


def encode_tag_header(version: int, flags: int, body_size: int) -> bytes:
    return b"ID3" + bytes([version, 0, flags]) + _encode_syncsafe(body_size)


def encode_id3_frame(frame_id: bytes, body: bytes, version: int = 3) -> bytes:
    return frame_id + (_encode_syncsafe(len(body)) if version == 4 else len(body).to_bytes(4)) + bytes(2) + body


def _upgrade_frame(v2_frame: Id3Frame) -> Id3Frame:
    frame = replace(v2_frame, frame_id=_V2_TO_V3_IDS[v2_frame.frame_id], _version=3)
    if frame.frame_id != b"APIC" or len(frame.body) < 4:
        return frame.replace_prefix(0, b"")
    media_type = b"image/png" if frame.body[1:4].upper() == b"PNG" else b"image/jpeg"
    return frame.replace_prefix(4, frame.body[:1] + media_type + b"\0")


def _iter_frames(raw_bytes: bytes, version: int, tag_flags: int) -> Iterator[Id3Frame]:
    # Up to version 2.3 the tag is unsynchronised as a whole; in 2.4, frame by frame.
    tag_buffer = _TagBuffer(raw_bytes, 10, version < 4 and bool(tag_flags & _UNSYNC_FLAG))
    data, position = tag_buffer.data, 0
    if tag_flags & _EXTENDED_HEADER_FLAG:
        position = decode_syncsafe(data[:4]) if version == 4 else 4 + int.from_bytes(data[:4])
    id_size, header_size = (3, 6) if version == 2 else (4, 10)
    while _FRAME_ID_PATTERN.fullmatch(frame_id := data[position : position + id_size]):
        start = position + header_size
        stop = start + _parse_body_size(data, position, version)
        if stop > len(data):
            return
        flags = 0 if version == 2 else data[position + 9]
        pieces: list[Piece] = [tag_buffer.get_excerpt(position, stop)]
        buffer, position = tag_buffer, stop
        if version == 4 and (flags & _V4_FRAME_UNSYNC_FLAG or tag_flags & _UNSYNC_FLAG):
            buffer = _TagBuffer(data[start:stop], 10 + start, is_escaped=True)
            start, stop = 0, len(buffer.data)
        start += sum(size for flag, size in _PREFIX_BYTES_BY_FLAG[version].items() if flags & flag)
        body = b"" if flags & _OPAQUE_FLAGS[version] else buffer.data[start:stop]
        yield Id3Frame(frame_id, body, pieces, version, buffer, stop)


def _parse_body_size(data: bytes, position: int, version: int) -> int:
    if version == 2:
        return int.from_bytes(data[position + 3 : position + 6])
    size_bytes, start = data[position + 4 : position + 8], position + 10
    v3_size, v4_size = int.from_bytes(size_bytes), decode_syncsafe(size_bytes)
    if version == 3 or not size_bytes.isascii():
        return v3_size
    # iTunes wrote version 2.3 sizes, which are not syncsafe, into 2.4 tags.
    return (
        v3_size
        if not _is_frame_boundary(data, start + v4_size) and _is_frame_boundary(data, start + v3_size)
        else v4_size
    )


def _is_frame_boundary(data: bytes, position: int) -> bool:
    next_header = data[position : position + 10]
    return position <= len(data) and (not any(next_header) or bool(_FRAME_ID_PATTERN.fullmatch(next_header[:4])))


def _escape_sync_bytes(data: bytes) -> bytes:
    return data.replace(b"\xff", b"\xff\x00")


def _encode_syncsafe(value: int) -> bytes:
    return bytes(value >> shift & 0x7F for shift in (21, 14, 7, 0))
