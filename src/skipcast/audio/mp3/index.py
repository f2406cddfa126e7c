"""The byte offset and start time of each frame of an MP3 file."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from skipcast.audio.limits import check_duration
from skipcast.audio.mp3.frame_parser import FrameParser, Mp3Frame
from skipcast.audio.mp3.header import TICKS_PER_SECOND
from skipcast.core.errors import AudioError, LimitError

MAX_GAP_COUNT = 100_000  # Each gap between frames adds a piece to every edition.
_CHUNK_BYTES = 256 * 1024


class _FrameRun(NamedTuple):
    """Contiguous frames of equal duration. Most files are a single run."""

    start_index: int
    start_ticks: int
    frame_ticks: int


class FrameIndex:
    """A zero-based index of audio frames, using 10 bytes per frame. Tags and Xing frames are excluded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_complete = False
        self.offsets = array("Q")
        self.sizes = array("H")
        self._runs: list[_FrameRun] = []
        self._parser = FrameParser()
        self._scanned_bytes = 0
        self._audio_end_offset = 0
        self._audio_bytes = 0
        self._total_ticks = 0

    @property
    def frame_count(self) -> int:
        return len(self.sizes)

    @property
    def duration(self) -> float:
        return self._total_ticks / TICKS_PER_SECOND

    @property
    def bitrate(self) -> float:
        return 8 * self._audio_bytes / self.duration if self._total_ticks else 0.0

    def scan_frames(self, is_complete: bool = True) -> None:
        """Index the bytes appended since the last call. `is_complete` means that the file will not grow."""
        if not self.is_complete:
            with self.path.open("rb") as file:
                file.seek(self._scanned_bytes)
                while chunk := file.read(_CHUNK_BYTES):
                    self._scanned_bytes += len(chunk)
                    self._add_frames(self._parser.parse_chunk(chunk))
            if is_complete:
                self._add_frames(self._parser.parse_chunk(b"", is_final=True))
                self.is_complete = True
        if self.is_complete and not self.frame_count:
            raise AudioError("The file contains no MP3 audio frames.")

    def get_start_time(self, frame_index: int) -> float:
        if frame_index >= self.frame_count:
            return self.duration
        run = self._runs[self._find_run_index(frame_index)]
        return (run.start_ticks + (frame_index - run.start_index) * run.frame_ticks) / TICKS_PER_SECOND

    def get_frame_index_at(self, seconds: float) -> int:
        """Return the index of the frame that starts nearest to `seconds`, or `frame_count` at the end of the audio."""
        if seconds >= self.duration:
            return self.frame_count
        if seconds <= 0:
            return 0
        ticks = round(seconds * TICKS_PER_SECOND)
        run = self._runs[bisect_right(self._runs, ticks, key=attrgetter("start_ticks")) - 1]
        return run.start_index + round((ticks - run.start_ticks) / run.frame_ticks)

    def get_time_at(self, offset: int) -> float:
        """Return the seconds of audio in the frames that end at or before byte `offset`."""
        frame_index = max(0, bisect_right(self.offsets, offset) - 1)
        is_past_frame = frame_index < self.frame_count and offset >= self.offsets[frame_index] + self.sizes[frame_index]
        return self.get_start_time(frame_index + is_past_frame)

    def get_offset_at(self, seconds: float) -> int:
        """Return the byte offset of the frame that starts nearest to `seconds`, or of the end of the indexed audio."""
        frame_index = self.get_frame_index_at(seconds)
        return self.offsets[frame_index] if frame_index < self.frame_count else self._audio_end_offset

    def iter_byte_ranges(self, frame_range: range) -> Iterator[tuple[int, int]]:
        """Yield the start and stop offsets of each contiguous run in `frame_range`."""
        start_index = frame_range.start
        while start_index < frame_range.stop:
            next_run_index = self._find_run_index(start_index) + 1
            run_stop = self._runs[next_run_index].start_index if next_run_index < len(self._runs) else self.frame_count
            last_index = min(frame_range.stop, run_stop) - 1
            yield self.offsets[start_index], self.offsets[last_index] + self.sizes[last_index]
            start_index = last_index + 1

    def _find_run_index(self, frame_index: int) -> int:
        return bisect_right(self._runs, frame_index, key=attrgetter("start_index")) - 1

    def _add_frames(self, frames: Iterator[Mp3Frame]) -> None:
        for offset, header, _ in frames:
            if not self._runs or offset != self._audio_end_offset or header.ticks != self._runs[-1].frame_ticks:
                self._runs.append(_FrameRun(self.frame_count, self._total_ticks, header.ticks))
            self.offsets.append(offset)
            self.sizes.append(header.size)
            self._audio_end_offset = offset + header.size
            self._audio_bytes += header.size
            self._total_ticks += header.ticks
        check_duration(self.duration)
        if len(self._runs) > MAX_GAP_COUNT:
            raise LimitError(f"The audio exceeds the limit of {MAX_GAP_COUNT:,} gaps between frames.")
