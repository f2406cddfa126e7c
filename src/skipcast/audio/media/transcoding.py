"""Transcode other formats to constant-bitrate MP3, which can be cut, and read while it is being written."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, repeat
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

from skipcast.audio.media.source import MediaSource, open_source
from skipcast.audio.mp3.header import SAMPLE_RATES
from skipcast.core.errors import AudioError

_COMPRESSION_LEVEL = "7"  # LAME's scale runs from 0, the slowest, to 9.
_CODEC_DELAY_SAMPLES = 1105
# Margins for the codec delay, a stated duration that is slightly short, and chapter titles not yet downloaded.
_MARGIN_SECONDS = 2
_MARGIN_RATIO = 0.002
_MARGIN_BYTES = 64 * 1024


def transcode_file(path: Path, sink: BinaryIO) -> None:
    """Write an ID3 tag and then MP3 frames to `sink`, without seeking."""
    measure_file_duration(path)
    with open_source(path) as source:
        encoder = _create_encoder(source)
        sink.write(source.build_id3_tag())
        sink.writelines(_encode_frames(_resample_frames(source.frames, encoder), encoder))


def estimate_transcoded_size(path: Path, is_complete: bool = False) -> int | None:
    """Return an upper bound on the bytes that `transcode_file` writes, or None if the duration is unknown.

    Only MP4 and FLAC state their duration in a header. Other formats need `is_complete`, and are decoded.
    """
    try:
        if is_complete:
            measure_file_duration(path)
        with open_source(path) as source:
            has_metadata_duration = source.format == "flac" or (source.format == "mov" and _has_complete_moov_box(path))
            duration = source.metadata_duration if has_metadata_duration else None
            if duration is None and not is_complete:
                return None
            duration = (duration or source.measure_duration()) * (1 + _MARGIN_RATIO) + _MARGIN_SECONDS
            return len(source.build_id3_tag()) + math.ceil(duration * _choose_bitrate(source) / 8) + _MARGIN_BYTES
    except AudioError:
        if is_complete:
            raise
        return None


def measure_file_duration(path: Path) -> float:
    """Return the seconds of audio in `path`. Raise LimitError if they exceed the duration limit."""
    with open_source(path) as source:
        return source.sum_packet_durations()


def is_truncated_mp4(path: Path) -> bool:
    """Return whether `path` is an MP4 whose audio or sample table extends past the end of the file."""
    with path.open("rb") as file:
        file_size = path.stat().st_size
        boxes = _iter_mp4_boxes(file, 0, file_size)
        return any(box_type in (b"mdat", b"moov") and stop > file_size for box_type, _, stop in boxes)


def _has_complete_moov_box(path: Path) -> bool:
    """Return whether the MP4's `moov` box is fully downloaded and declares no fragments."""
    with path.open("rb") as file:
        file_size = path.stat().st_size
        for box_type, start, stop in _iter_mp4_boxes(file, 0, file_size):
            if box_type == b"moov":
                return stop <= file_size and all(
                    child_type != b"mvex" for child_type, _, _ in _iter_mp4_boxes(file, start, stop)
                )
    return False


def _iter_mp4_boxes(file: BinaryIO, offset: int, end_offset: int) -> Iterator[tuple[bytes, int, int]]:
    while offset < end_offset:
        file.seek(offset)
        box_size, box_type = int.from_bytes(file.read(4)), file.read(4)
        if box_size == 1:
            box_size = int.from_bytes(file.read(8))
        if box_size < 8:
            return
        yield box_type, file.tell(), offset + box_size
        offset += box_size


def _choose_bitrate(source: MediaSource) -> int:
    return min(source.channels, 2) * (64_000 if source.sample_rate > 16_000 else 32_000)


def _create_encoder(source: MediaSource) -> av.AudioCodecContext:
    encoder = av.CodecContext.create("libmp3lame", "w")
    # Rates below 16 kHz need MPEG 2.5, which is non-standard and which some players do not support.
    encoder.sample_rate = max(source.sample_rate, 16_000) if source.sample_rate in SAMPLE_RATES else 44_100
    encoder.layout = "mono" if source.channels == 1 else "stereo"
    encoder.format = "s16p"
    encoder.bit_rate = _choose_bitrate(source)
    encoder.options = {"compression_level": _COMPRESSION_LEVEL}
    return encoder


def _encode_frames(frames: Iterable[av.AudioFrame], encoder: av.AudioCodecContext) -> Iterator[bytes]:
    """Encode `frames`, then silence to drain the 50 frames that `encoder` buffers: a flush overruns FFmpeg's buffer."""
    zeros = np.zeros((encoder.layout.nb_channels, _CODEC_DELAY_SAMPLES), np.int16)
    silence = av.AudioFrame.from_ndarray(zeros, "s16p", encoder.layout.name)
    silence.sample_rate = encoder.sample_rate
    pending_sample_count = _CODEC_DELAY_SAMPLES
    for frame in chain(frames, repeat(silence)):
        if frame is not silence:
            pending_sample_count += frame.samples
        elif pending_sample_count <= 0:
            return
        for packet in encoder.encode(frame):
            pending_sample_count -= encoder.frame_size
            yield bytes(packet)


def _resample_frames(frames: Iterable[av.AudioFrame], encoder: av.AudioCodecContext) -> Iterator[av.AudioFrame]:
    # Stitched ads can differ from the stream in format, and a resampler accepts only one input format.
    for _, frame_run in groupby(frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)):
        resampler = av.AudioResampler(encoder.format, encoder.layout, encoder.sample_rate)
        for frame in chain.from_iterable(map(resampler.resample, chain(frame_run, [None]))):
            frame.pts = None
            yield frame
