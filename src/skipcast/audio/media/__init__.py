"""Decoding and transcoding: the only adapter for PyAV."""

from skipcast.audio.media.decoding import SAMPLE_RATE, decode_audio
from skipcast.audio.media.mixed import find_mixed_ranges, select_audio_ranges, transcode_ranges
from skipcast.audio.media.transcoding import (
    estimate_transcoded_size,
    is_truncated_mp4,
    measure_file_duration,
    transcode_file,
)

__all__ = [
    "SAMPLE_RATE",
    "decode_audio",
    "estimate_transcoded_size",
    "find_mixed_ranges",
    "is_truncated_mp4",
    "measure_file_duration",
    "select_audio_ranges",
    "transcode_file",
    "transcode_ranges",
]
