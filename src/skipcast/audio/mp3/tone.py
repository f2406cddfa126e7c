"""Synthesise a soft tone directly as Layer III frames (ISO 11172-3, section 2.4.1.7), without an encoder.

One spectral line, repeated in every granule, decodes as a pure sine. The tone replaces frames that a cut removes
and reuses their headers, so it has their sample rate, channels, sizes and duration.
"""

from typing import BinaryIO

from skipcast.audio.edition import Padding, Piece
from skipcast.audio.mp3.header import FrameHeader
from skipcast.audio.mp3.index import FrameIndex
from skipcast.audio.mp3.joins import compute_crc16, read_header

TONE_SECONDS = 0.4

_TARGET_FREQUENCY_HZ = 520
_LINES_PER_GRANULE = 576
_ALIAS_FREE_LINES = [line for line in range(0, 108, 2) if 6 <= line % 18 <= 12]  # The middle of each 18-line subband.
_GAIN_STEPS, _FADE_STEPS = 194, 20  # A step is 1.5 dB, and full scale is 210.
_MODE_EXTENSION_MASK = 0x30


def build_tone_frames(file: BinaryIO, index: FrameIndex, cut_frames: range) -> list[list[Piece]]:
    """Return frames that replace at most the last `TONE_SECONDS` of `cut_frames`."""
    start_time = index.get_start_time(cut_frames.stop) - TONE_SECONDS
    frame_range = range(max(cut_frames.start, index.get_frame_index_at(start_time)), cut_frames.stop)
    tone_frames: list[list[Piece]] = []
    for tone_index, frame_index in enumerate(frame_range):
        header = read_header(file, index, frame_index)
        file.seek(index.offsets[frame_index])
        header_bytes = (int.from_bytes(file.read(4)) & ~_MODE_EXTENSION_MASK).to_bytes(4)
        granule_count = header.sample_count // _LINES_PER_GRANULE
        progress_ratios = [
            (tone_index + granule_index / granule_count) / len(frame_range) for granule_index in range(granule_count)
        ]
        gains = [_GAIN_STEPS - round(_FADE_STEPS * ratio**2) for ratio in progress_ratios]
        side_info, spectrum = _encode_granules(header, gains)
        crc = compute_crc16(header_bytes[2:] + side_info) if header.has_crc else b""
        frame_bytes = header_bytes + crc + side_info + spectrum
        tone_frames.append([frame_bytes, Padding(header.size - len(frame_bytes))])
    return tone_frames


def _encode_granules(header: FrameHeader, gains: list[int]) -> tuple[bytes, bytes]:
    """Return the side information and main data of a frame whose granules have `gains`."""
    line_index = min(
        _ALIAS_FREE_LINES, key=lambda i: abs(i * header.sample_rate / (2 * _LINES_PER_GRANULE) - _TARGET_FREQUENCY_HZ)
    )
    # Table B of the count1 region codes each line as one inverted bit. A sign bit follows its group of four.
    huffman_code = ("1" * line_index + "0").ljust(line_index // 4 * 4 + 4, "1") + "0"
    spectrum = _pack_bits(huffman_code * len(gains) * header.channels)
    if len(spectrum) > header.size - header.payload_start:
        return bytes(header.side_info_size), b""
    # Fields: part2_3_length, big_values=0, global_gain, zeroed scale factor and table fields, count1table_select=1.
    granule_bits = [
        f"{len(huffman_code):012b}{0:09b}{gain:08b}".ljust(58 if header.is_mpeg1 else 62, "0") for gain in gains
    ]
    side_info_bits = "".join(f"{bits}1" * header.channels for bits in granule_bits)
    return _pack_bits(side_info_bits.rjust(8 * header.side_info_size, "0")), spectrum


def _pack_bits(bits: str) -> bytes:
    size = (len(bits) + 7) // 8
    return int(bits.ljust(8 * size, "0"), 2).to_bytes(size)
