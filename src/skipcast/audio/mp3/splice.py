"""Convert cuts in seconds to frame ranges, and those to the pieces of an edition."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import BinaryIO

from skipcast.audio.edition import Excerpt, Piece
from skipcast.audio.mp3.index import FrameIndex
from skipcast.audio.mp3.joins import build_reservoir_frames, mute_frame
from skipcast.audio.mp3.tone import build_tone_frames
from skipcast.core.spans import Span, merge_spans

_PLACEHOLDER_FRAME_COUNT = 16  # Players reject a file with no frames, and FFmpeg needs several to detect MP3.


@dataclass
class FrameSplicer:
    """Collects an edition's audio. `frame_ranges` includes frames that are muted or replaced by a tone."""

    index: FrameIndex
    stop_frame: int = 0  # The exclusive end index of the frames kept so far.
    add_tone: bool = False
    pieces: list[Piece] = field(default_factory=list)
    frame_ranges: list[range] = field(default_factory=list)

    @property
    def spans(self) -> list[Span]:
        return [Span(*map(self.index.get_start_time, (frames.start, frames.stop))) for frames in self.frame_ranges]

    @property
    def frame_sizes(self) -> Sequence[int]:
        sizes = array("H")
        for frames in self.frame_ranges:
            sizes += self.index.sizes[frames.start : frames.stop]
        return sizes

    def add_frames(self, file: BinaryIO, frame_window: range, cuts: Iterable[Span]) -> None:
        """Append the frames in `frame_window` except `cuts`, whose edges are rounded to the nearest frame boundary."""
        start_frame = frame_window.start
        for cut in merge_spans(cuts):
            cut_start, cut_stop = map(self.index.get_frame_index_at, cut)
            if cut_start < cut_stop:
                self._keep_frames(file, range(start_frame, min(cut_start, frame_window.stop)))
                start_frame = max(start_frame, cut_stop)
        self._keep_frames(file, range(start_frame, frame_window.stop))
        if frame_window.stop == self.index.frame_count and self.index.is_complete:
            if self.stop_frame:
                self._append_replacements(self._build_tone(file, frame_window.stop), frame_window.stop)
            else:
                placeholder_range = range(min(_PLACEHOLDER_FRAME_COUNT, frame_window.stop))
                self._append_replacements(
                    [mute_frame(file, self.index, i) for i in placeholder_range], placeholder_range.stop
                )
                self.stop_frame = frame_window.stop

    def _keep_frames(self, file: BinaryIO, frame_range: range) -> None:
        if not frame_range:
            return
        muted_frames = build_reservoir_frames(file, self.index, range(self.stop_frame, frame_range.start))
        self._append_replacements(
            self._build_tone(file, frame_range.start - len(muted_frames)) + muted_frames, frame_range.start
        )
        self.pieces += [Excerpt(start, stop) for start, stop in self.index.iter_byte_ranges(frame_range)]
        self.frame_ranges.append(frame_range)
        self.stop_frame = frame_range.stop

    def _build_tone(self, file: BinaryIO, stop_frame: int) -> list[list[Piece]]:
        return build_tone_frames(file, self.index, range(self.stop_frame, stop_frame)) if self.add_tone else []

    def _append_replacements(self, replacement_frames: list[list[Piece]], stop_frame: int) -> None:
        """Append `replacement_frames` in place of the same number of original frames before index `stop_frame`."""
        if replacement_frames:
            self.pieces += chain.from_iterable(replacement_frames)
            self.frame_ranges.append(range(stop_frame - len(replacement_frames), stop_frame))
