"""Build an edition from an indexed MP3 and its cuts, without re-encoding."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from io import BytesIO
from typing import BinaryIO, Self

from skipcast.audio.edition import Edition, Excerpt, Padding, Piece
from skipcast.audio.mp3 import FrameIndex
from skipcast.audio.mp3.header import MAX_FRAME_BYTES
from skipcast.audio.mp3.id3 import Id3Tag
from skipcast.audio.mp3.joins import read_header
from skipcast.audio.mp3.splice import FrameSplicer
from skipcast.audio.mp3.tags import Chapter, add_break_chapters, list_chapters, retime_tag
from skipcast.audio.mp3.xing import build_estimated_xing_frame, build_xing_frame, estimate_bitrate
from skipcast.core.chapters import lay_out_chapters
from skipcast.core.errors import AudioError
from skipcast.core.spans import Span, measure_coverage, merge_spans, subtract_spans
from skipcast.core.time_mapping import TimeMapping

TAIL_BYTES = 128 * 1024  # A live edition's trailing zero padding, so that tail probes do not block on cuts.
TAG_PADDING_BYTES = 4096  # Zero padding of a live edition's tag, sent slowly until the first audio is ready.
_ID3V1_BYTES = 128


def cut_audio(index: FrameIndex, cuts: Sequence[Span]) -> Edition:
    """Return the exact edition of a fully indexed original, without `cuts`."""
    return edit_audio(index, TimeMapping(index.duration, merge_spans(cuts)))[0]


def edit_audio(
    index: FrameIndex, planned_mapping: TimeMapping, add_tone: bool = False, feed_chapters: Sequence[Chapter] = ()
) -> tuple[Edition, list[Span]]:
    """Return the edition with the cuts or skips in `planned_mapping`, and the spans removed from the original."""
    if not index.frame_count:
        raise AudioError("The episode cannot be cut, because its frame index contains 0 audio frames.")
    splicer = FrameSplicer(index, add_tone=add_tone)
    with index.path.open("rb") as file:
        splicer.add_frames(file, range(index.frame_count), planned_mapping.cuts)
        kept_spans, tag = splicer.spans, Id3Tag.from_file(file)
        first_header = read_header(file, index, splicer.frame_ranges[0].start)
        id3v1_pieces = _find_id3v1_tag(file, index)
    removed_spans, duration = subtract_spans(Span(0, index.duration), kept_spans), measure_coverage(kept_spans)
    time_mapping = planned_mapping._replace(removed=removed_spans)
    if planned_mapping.skips or (feed_chapters and not list_chapters(tag)):
        tag = add_break_chapters(tag, time_mapping, feed_chapters)
    else:
        tag = retime_tag(
            tag, lambda chapter: next((span for span, _ in lay_out_chapters([chapter], time_mapping)), None)
        )
    xing_frame = build_xing_frame(first_header, splicer.frame_sizes, duration)
    return Edition([*tag.to_pieces(), xing_frame, *splicer.pieces, *id3v1_pieces], duration), removed_spans


@dataclass
class LiveCut:
    """An append-only edition that is served while its cuts are still being detected."""

    total_bytes: int
    edition: Edition
    position_seconds: float = 0.0
    _stop_frame_index: int = 0
    _kept_spans: list[Span] = field(default_factory=list)

    @classmethod
    def from_index(cls, index: FrameIndex, max_size: int, keep_chapters: bool = False) -> Self:
        """Create a live edition for an original of at most `max_size` bytes. Copy the ID3 tag if `index` has frames."""
        with index.path.open("rb") if index.frame_count else BytesIO() as file:
            tag = retime_tag(Id3Tag.from_file(file), lambda span: span if keep_chapters else None)
        edition = Edition(tag.to_pieces(TAG_PADDING_BYTES))
        return cls(edition.length + MAX_FRAME_BYTES + max(0, max_size - index.get_offset_at(0)) + TAIL_BYTES, edition)

    @property
    def is_finished(self) -> bool:
        return self.edition.length == self.total_bytes

    @property
    def removed_spans(self) -> list[Span]:
        return subtract_spans(Span(0, self.position_seconds), self._kept_spans)

    def append_audio(self, index: FrameIndex, until: float, cuts: Sequence[Span], add_tone: bool = False) -> None:
        """Append the indexed audio from `position_seconds` to `until` seconds, without `cuts`."""
        until = min(until, index.duration)
        is_end_of_file = index.is_complete and until == index.duration
        if self.is_finished or (until <= self.position_seconds and not is_end_of_file):
            return
        splicer = FrameSplicer(index, self._stop_frame_index, add_tone)
        with index.path.open("rb") as file:
            splicer.add_frames(
                file, range(index.get_frame_index_at(self.position_seconds), index.get_frame_index_at(until)), cuts
            )
            pieces = splicer.pieces
            if pieces and not self._stop_frame_index:
                first_header = read_header(file, index, splicer.frame_ranges[0].start)
                free_bytes = self.total_bytes - self.edition.length
                pieces.insert(0, build_estimated_xing_frame(first_header, estimate_bitrate(file, index), free_bytes))
        if self.edition.length + sum(map(len, pieces)) > self.total_bytes - TAIL_BYTES:
            raise AudioError(
                f"The episode exceeds its declared size: the edition does not fit in {self.total_bytes:,} bytes."
            )
        self.edition.append_pieces(pieces)
        self.edition.duration += measure_coverage(splicer.spans)
        self.position_seconds, self._stop_frame_index = until, splicer.stop_frame
        self._kept_spans = merge_spans(self._kept_spans + splicer.spans)
        if is_end_of_file:
            self.finish_edition()

    def finish_edition(self) -> None:
        """End the audio at `position_seconds`, and pad the edition to `total_bytes`."""
        self.edition.append_piece(Padding(self.total_bytes - self.edition.length))

    def dumps(self) -> str:
        return json.dumps(
            [self.total_bytes, self.edition.dumps(), self.position_seconds, self._stop_frame_index, self._kept_spans]
        )

    @classmethod
    def loads(cls, text: str) -> Self:
        total_bytes, edition, position, stop_frame, kept_spans = json.loads(text)
        return cls(total_bytes, Edition.loads(edition), position, stop_frame, [Span(*span) for span in kept_spans])


def _find_id3v1_tag(file: BinaryIO, index: FrameIndex) -> list[Piece]:
    tag_offset = index.path.stat().st_size - _ID3V1_BYTES
    if tag_offset < index.get_offset_at(index.duration):
        return []
    file.seek(tag_offset)
    return [Excerpt(tag_offset, tag_offset + _ID3V1_BYTES)] if file.read(3) == b"TAG" else []
