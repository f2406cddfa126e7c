"""Estimate an MP3's loudness from its frames' side information, without decoding."""

from itertools import batched
from statistics import median
from typing import BinaryIO

from skipcast.audio.mp3.index import FrameIndex
from skipcast.audio.mp3.joins import read_side_info
from skipcast.core.spans import Span

_FRAMES_PER_LEVEL = 7  # Some frames are outliers, so a level is the median of several.
# The largest value that each Huffman table can code (ISO 11172-3, table B.7).
_LINBITS = (1, 2, 3, 4, 6, 8, 10, 13, 4, 5, 6, 7, 8, 9, 11, 13)
_HUFFMAN_MAX_VALUES = (0, 1, 2, 2, 0, 3, 3, 5, 5, 5, 7, 7, 7, 15, 0, 15, *(14 + 2**bits for bits in _LINBITS))


def compute_waveform(index: FrameIndex, span: Span, level_count: int) -> list[float]:
    """Return `level_count` evenly spaced display levels for `span`, from 0 to 1, where 1 is the 97th percentile."""
    sample_count = level_count * _FRAMES_PER_LEVEL
    step_seconds = span.duration / sample_count
    frame_indices = [
        min(index.get_frame_index_at(span.start + i * step_seconds), index.frame_count - 1) for i in range(sample_count)
    ]
    with index.path.open("rb", buffering=0) as file:
        peaks = {frame_index: _estimate_peak(file, index, frame_index) for frame_index in set(frame_indices)}
    levels = [
        median(peaks[frame_index] for frame_index in batch)
        for batch in batched(frame_indices, _FRAMES_PER_LEVEL, strict=True)
    ]
    reference_level = sorted(levels)[int(0.97 * level_count)] or 1
    return [round(min(1, level / reference_level) ** 0.5, 2) for level in levels]


def _estimate_peak(file: BinaryIO, index: FrameIndex, frame_index: int) -> float:
    """Return the first granule's quantiser step times the largest value that its lowest frequencies can code."""
    header, side_info = read_side_info(file, index, frame_index)
    bits = format(int.from_bytes(side_info[:9]), "072b")
    granule_bits = bits[16 + 2 * header.channels :] if header.is_mpeg1 else bits[8 + header.channels :]
    big_values, global_gain, switch_bit_index = (
        int(granule_bits[12:21], 2),
        int(granule_bits[21:29], 2),
        33 if header.is_mpeg1 else 38,
    )
    table_index = int(granule_bits[switch_bit_index + (4 if granule_bits[switch_bit_index] == "1" else 1) :][:5], 2)
    return float(2 ** ((global_gain - 210) / 4) * _HUFFMAN_MAX_VALUES[table_index] ** (4 / 3)) if big_values else 0.0
