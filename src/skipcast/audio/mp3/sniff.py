"""Detect MP3 by content, because hosts' file names and media types are often wrong."""

import re
from pathlib import Path
from typing import BinaryIO

from skipcast.audio.mp3.frame_parser import FrameParser, iter_frames, parse_id3_size
from skipcast.audio.mp3.header import MAX_FRAME_BYTES
from skipcast.audio.mp3.index import FrameIndex

_MAX_TAG_COUNT = 100
_MIN_SECTION_BYTES = 16 * 1024
_MAX_SCAN_BYTES = 256 * 1024
# These containers can hold MP3 frames, or samples that match the frame sync pattern. The last one is MPEG-TS.
_CONTAINER_MAGIC = re.compile(
    rb"....ftyp|OggS|fLaC|RIFF|RF64|FORM|caff|FLV\x01|\x1aE\xdf\xa3|0&\xb2u|(?:G.{187}){4}", re.DOTALL
)


def is_mp3(path: Path, is_complete: bool = True) -> bool | None:
    """Return whether `path` is MP3, or None if `is_complete` is false and there are too few bytes to decide."""
    prefix = _read_prefix(path)
    if _CONTAINER_MAGIC.match(prefix):
        return False
    is_eof = len(prefix) < _MAX_SCAN_BYTES
    if any(FrameParser().parse_chunk(prefix, is_final=is_complete and is_eof)):
        return True
    return None if is_eof and not is_complete else False


def is_media_container(path: Path) -> bool:
    return bool(_CONTAINER_MAGIC.match(_read_prefix(path)))


def has_partial_last_frame(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 10 * MAX_FRAME_BYTES))
        suffix = file.read()
    end_offset = max((frame.offset + len(frame.data) for frame in iter_frames([suffix])), default=0)
    return len(suffix) - end_offset < MAX_FRAME_BYTES and suffix.startswith(b"\xff", end_offset)


def find_non_mp3_ranges(index: FrameIndex) -> list[range]:
    """Return the large byte ranges of the indexed file that hold neither MP3 frames nor tags."""
    file_size, previous_stop, byte_ranges = index.path.stat().st_size, 0, []
    with index.path.open("rb") as file:
        for start, stop in [*index.iter_byte_ranges(range(index.frame_count)), (file_size, file_size)]:
            if start - previous_stop >= _MIN_SECTION_BYTES:
                byte_range = range(_skip_id3_tags(file, previous_stop), start)
                if len(byte_range) >= _MIN_SECTION_BYTES and file.read(8) != b"APETAGEX":
                    byte_ranges.append(byte_range)
            previous_stop = stop
    return byte_ranges


def _read_prefix(path: Path) -> bytes:
    with path.open("rb") as file:
        _skip_id3_tags(file, 0)
        return file.read(_MAX_SCAN_BYTES)


def _skip_id3_tags(file: BinaryIO, offset: int) -> int:
    """Seek past the ID3 tags that start at `offset`, and return the new offset."""
    file.seek(offset)
    for _ in range(_MAX_TAG_COUNT):
        offset = file.seek(offset + parse_id3_size(file.read(10)))
    return offset
