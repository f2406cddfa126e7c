"""Join frames across a cut so that they decode without artefacts.

A frame's data can begin up to 511 bytes before the frame, in earlier frames' payloads (the bit reservoir). So the last
few frames of a cut are kept and muted: they carry the bytes that the next frame needs. The audio fades out and in over
the codec's window, the bitrate is unchanged, and the duration never exceeds the original's.
"""

from typing import BinaryIO

from skipcast.audio.edition import Excerpt, Piece
from skipcast.audio.mp3.header import FrameHeader, parse_header
from skipcast.audio.mp3.index import FrameIndex
from skipcast.core.errors import AudioError


def build_reservoir_frames(file: BinaryIO, index: FrameIndex, cut_frames: range) -> list[list[Piece]]:
    """Return muted copies of the trailing `cut_frames` that contain the next frame's bit reservoir."""
    header, side_info = read_side_info(file, index, cut_frames.stop)
    pending_bytes = int.from_bytes(side_info[:2]) >> (7 if header.is_mpeg1 else 8)  # `main_data_begin` in the standard.
    muted_frames: list[list[Piece]] = []
    for frame_index in reversed(cut_frames):
        if pending_bytes == 0:
            break
        header = read_header(file, index, frame_index)
        pending_bytes = max(0, pending_bytes - (header.size - header.payload_start))
        # Decoders discard the reservoir before a frame's own data, so each frame must point to the pending bytes.
        muted_frames.append(mute_frame(file, index, frame_index, pending_bytes))
    return muted_frames[::-1]


def mute_frame(file: BinaryIO, index: FrameIndex, frame_index: int, main_data_begin: int = 0) -> list[Piece]:
    """Return the frame at `frame_index` with its payload intact and side information that decodes as silence."""
    header, offset = read_header(file, index, frame_index), index.offsets[frame_index]
    pointer_bits = main_data_begin << 7 if header.is_mpeg1 else min(main_data_begin, 255) << 8
    side_info = pointer_bits.to_bytes(2).ljust(header.side_info_size, b"\0")
    # Copy the raw header: FFmpeg discards the first frame if even its copyright bit differs from the next frame's.
    file.seek(offset)
    header_bytes = file.read(4)
    crc = compute_crc16(header_bytes[2:] + side_info) if header.has_crc else b""
    return [header_bytes + crc + side_info, Excerpt(offset + header.payload_start, offset + header.size)]


def read_header(file: BinaryIO, index: FrameIndex, frame_index: int) -> FrameHeader:
    file.seek(index.offsets[frame_index])
    if (header := parse_header(file.read(4))) is None:
        raise AudioError(f"The original changed while it was being cut: frame {frame_index} has no valid header.")
    return header


def read_side_info(file: BinaryIO, index: FrameIndex, frame_index: int) -> tuple[FrameHeader, bytes]:
    header = read_header(file, index, frame_index)
    file.seek(index.offsets[frame_index] + header.payload_start - header.side_info_size)
    return header, file.read(header.side_info_size)


def compute_crc16(data: bytes) -> bytes:
    crc = 0xFFFF
    for byte in data:
        crc ^= byte << 8
        for _ in range(8):
            crc = (crc << 1 ^ (0x8005 if crc & 0x8000 else 0)) & 0xFFFF
    return crc.to_bytes(2)
