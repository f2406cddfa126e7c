"""Measures a downloaded file, to detect one that is not the whole episode."""

import math
from pathlib import Path
from typing import NamedTuple

from skipcast.app.rss import Item
from skipcast.audio.mp3 import FrameIndex
from skipcast.audio.mp3.header import MAX_FRAME_BYTES
from skipcast.audio.mp3.sniff import find_non_mp3_ranges, has_partial_last_frame
from skipcast.core.errors import AudioError

MIN_COMPLETE_RATIO = 0.9  # Of the stated length or duration, which may include ads that this download lacks.
_MAX_UNINDEXED_BYTES = 4 * MAX_FRAME_BYTES  # The index of a growing file lags by the parser's lookahead.


class MixedFormatError(AudioError):
    """A file that was being read as MP3 also contains audio in another format."""


class AudioMeasurement(NamedTuple):
    byte_count: int
    duration: float | None  # None if the file cannot be decoded.
    ends_abruptly: bool  # Whether the file ends inside an MP3 frame or an MP4 box.

    def is_shorter_than(self, stated_duration: float | None) -> bool:
        return self.duration is not None and self.duration < MIN_COMPLETE_RATIO * (stated_duration or 0)

    def count_truncation_indicators(self, item: Item) -> int:
        """Return how many of three checks suggest truncation. Each one alone also fails for many complete files."""
        if self.byte_count == item.length:
            return 0
        has_too_few_bytes = self.byte_count < MIN_COMPLETE_RATIO * (item.length or 0)
        return has_too_few_bytes + self.is_shorter_than(item.duration) + self.ends_abruptly


def measure_audio(index: FrameIndex, source_path: Path) -> AudioMeasurement:
    """Measure the MP3 of `index` if it has frames, or else the file at `source_path`."""
    path = source_path if source_path.exists() else index.path
    byte_count = path.stat().st_size
    if index.frame_count:
        unindexed_bytes = min(byte_count - index.get_offset_at(math.inf), _MAX_UNINDEXED_BYTES)
        return AudioMeasurement(
            byte_count, index.duration + 8 * unindexed_bytes / index.bitrate, has_partial_last_frame(path)
        )
    from skipcast.audio.media import is_truncated_mp4, measure_file_duration

    try:
        duration = measure_file_duration(path)
    except AudioError:
        duration = None
    return AudioMeasurement(byte_count, duration, is_truncated_mp4(path))


def verify_mp3(index: FrameIndex, item: Item) -> None:
    """Raise AudioError if the MP3 frames in `index` are only a part of the episode."""
    if not (byte_ranges := find_non_mp3_ranges(index)):
        return
    from skipcast.audio.media import select_audio_ranges

    if select_audio_ranges(index.path, byte_ranges):
        raise MixedFormatError("The file mixes MP3 with another format. The next download converts it.")
    has_stated_duration = item.duration and index.duration >= MIN_COMPLETE_RATIO * item.duration
    if sum(map(len, byte_ranges)) > index.path.stat().st_size / 2 and not has_stated_duration:
        raise AudioError(f"The file has {index.duration:.0f} s of MP3 audio, and most of its bytes are not audio.")
