"""Build the Xing frame: a silent first frame that gives players the duration and a seek table."""

import re
import struct
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import BinaryIO

from skipcast.audio.mp3.header import MAX_FRAME_BYTES, TICKS_PER_SECOND, FrameHeader
from skipcast.audio.mp3.index import FrameIndex
from skipcast.audio.mp3.joins import read_header

_FRAMES_BYTES_TABLE_FLAGS = 0x7
_FLAGS_AND_COUNTS = struct.Struct(">III")
_MAX_UINT32 = 0xFFFFFFFF
_SEEK_TABLE_SIZE = 100
# Under "Info", players seek by arithmetic, which is more accurate than the seek table even with a few outlier frames.
_MIN_CBR_FRAME_RATIO = 0.999
_VBR_HEADER_PATTERNS = (
    re.compile(rb"Xing\0\0\0[\x03\x07\x0b\x0f](?P<frames>.{4})(?P<size>.{4})", re.DOTALL),
    re.compile(rb"VBRI.{6}(?P<size>.{4})(?P<frames>.{4})", re.DOTALL),
)


def build_xing_frame(first_header: FrameHeader, frame_sizes: Sequence[int], duration: float) -> bytes:
    header = _select_header(first_header)
    frame_boundaries = [len(frame_sizes) * percent // _SEEK_TABLE_SIZE for percent in range(_SEEK_TABLE_SIZE + 1)]
    *offsets, audio_bytes = accumulate(
        (sum(frame_sizes[start:stop]) for start, stop in pairwise(frame_boundaries)), initial=0
    )
    marker = b"Info" if _is_constant_bitrate(frame_sizes) else b"Xing"
    return _encode_frame(
        header, marker, duration, header.size + audio_bytes, [offset / audio_bytes for offset in offsets]
    )


def build_estimated_xing_frame(first_header: FrameHeader, bitrate: float, total_bytes: int) -> bytes:
    """Return a Xing frame for an uncut stream of `total_bytes` (including this frame), or b"" for CBR audio.

    Without a Xing frame, players assume `first_header.bitrate` for the whole file. For VBR audio, the duration
    and seek offsets can then be incorrect by a factor of four.
    """
    if abs(bitrate - first_header.bitrate) < 0.01 * bitrate:
        return b""
    seek_ratios = [percent / _SEEK_TABLE_SIZE for percent in range(_SEEK_TABLE_SIZE)]
    return _encode_frame(_select_header(first_header), b"Xing", 8 * total_bytes / bitrate, total_bytes, seek_ratios)


def estimate_bitrate(file: BinaryIO, index: FrameIndex) -> float:
    """Return the original's mean bits per second, from its VBR header or else from the frames indexed so far."""
    start_offset = file.seek(max(0, index.offsets[0] - MAX_FRAME_BYTES))
    prefix_bytes = file.read(index.offsets[0] - start_offset)
    header = read_header(file, index, 0)
    min_header, *_, max_header = header.list_bitrate_variants()
    for pattern in _VBR_HEADER_PATTERNS:
        if (match := pattern.search(prefix_bytes)) and (frame_count := int.from_bytes(match["frames"])):
            bitrate = 8 * int.from_bytes(match["size"]) * TICKS_PER_SECOND / (frame_count * header.ticks)
            if min_header.bitrate <= bitrate <= max_header.bitrate:
                return bitrate
    return index.bitrate


def _is_constant_bitrate(frame_sizes: Sequence[int]) -> bool:
    size_counts = Counter(frame_sizes)
    # Frames of one bitrate differ by a byte of padding.
    return max(size_counts[size] + size_counts[size + 1] for size in size_counts) >= _MIN_CBR_FRAME_RATIO * len(
        frame_sizes
    )


def _select_header(template_header: FrameHeader) -> FrameHeader:
    """Return a header with the bitrate of `template_header`, or a higher one if the seek table would not fit."""
    min_size = 4 + template_header.side_info_size + len(b"Xing") + _FLAGS_AND_COUNTS.size + _SEEK_TABLE_SIZE
    variants = template_header.list_bitrate_variants()
    return next(header for header in variants if header.bitrate >= template_header.bitrate and header.size >= min_size)


def _encode_frame(
    header: FrameHeader, marker: bytes, duration: float, total_bytes: int, seek_ratios: list[float]
) -> bytes:
    # Derive `frame_count` from `duration`, so that players compute the correct duration if the sample rate changes.
    frame_count = round(duration * TICKS_PER_SECOND / header.ticks)
    count_fields = _FLAGS_AND_COUNTS.pack(
        _FRAMES_BYTES_TABLE_FLAGS, min(frame_count, _MAX_UINT32), min(total_bytes, _MAX_UINT32)
    )
    seek_table = bytes(min(255, round(256 * ratio)) for ratio in seek_ratios)
    frame = header.bits.to_bytes(4) + bytes(header.side_info_size) + marker + count_fields + seek_table
    return frame.ljust(header.size, b"\0")
