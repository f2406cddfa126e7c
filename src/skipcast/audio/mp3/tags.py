"""Build an edition's ID3 tag: keep the original's art and titles, and update or drop its timing frames."""

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from skipcast.audio.mp3.id3 import Id3Frame, Id3Tag, encode_id3_frame, encode_tag_header
from skipcast.core.chapters import lay_out_chapters
from skipcast.core.spans import Span
from skipcast.core.time_mapping import TimeMapping

# Lengths, seek tables and timed events, by their names in versions 2.3 and 2.4, then in 2.2.
_STALE_FRAME_IDS = frozenset(b"TLEN TSIZ MLLT ASPI SEEK ETCO SYLT SYTC POSS TLE TSI MLL ETC SLT STC".split())
_COMMENT_FRAME_IDS = (b"COMM", b"COM", b"TXXX", b"TXX")
_GAPLESS_COMMENT_KEY = b"iTunSMPB"  # iTunes stores a sample count in this comment.
_CHAPTER_TIMES = struct.Struct(">IIII")
_TEXT_ENCODINGS = {b"\1": "utf-16", b"\2": "utf-16-be", b"\3": "utf-8"}
_UNSET_UINT32 = 0xFFFFFFFF
_MAX_CHAPTER_COUNT = 255
_TOP_LEVEL_ORDERED_FLAGS = 3
_FRONT_COVER_TYPE = 3


class Chapter(NamedTuple):
    span: Span
    title: str


def retime_tag(tag: Id3Tag, map_span: Callable[[Span], Span | None]) -> Id3Tag:
    """Return `tag` without stale frames, with each chapter retimed by `map_span`, or dropped if mapped to None."""
    frames = list(filter(None, (_retime_frame(frame, map_span) for frame in tag.frames if not _is_stale_frame(frame))))
    if not any(frame.frame_id == b"CHAP" for frame in frames):
        return replace(tag, frames=[frame for frame in frames if frame.frame_id != b"CTOC"])
    element_ids = {frame.body.partition(b"\0")[0] for frame in frames if frame.frame_id in (b"CHAP", b"CTOC")}
    return replace(tag, frames=list(filter(None, (_prune_toc(frame, element_ids) for frame in frames))))


def add_break_chapters(tag: Id3Tag, time_mapping: TimeMapping, feed_chapters: Sequence[Chapter]) -> Id3Tag:
    """Return `tag` with a chapter for each skip in `time_mapping`. Use `feed_chapters` if `tag` has no chapters."""
    tag = tag.upgrade_version()
    embedded_chapters = sorted(
        ((parsed_chapter, frame) for frame in tag.frames if (parsed_chapter := _parse_chapter(frame))),
        key=itemgetter(0),
    )
    chapters = list_chapters(tag) or feed_chapters
    layout = lay_out_chapters([chapter.span for chapter in chapters], time_mapping)[:_MAX_CHAPTER_COUNT]
    element_ids = [b"ch%d\0" % index for index in range(len(layout))]
    frames = [*retime_tag(tag, lambda _: None).frames, tag.create_frame(b"CTOC", _encode_toc(element_ids))]
    for element_id, (span, index_or_title) in zip(element_ids, layout, strict=True):
        prefix = element_id + _encode_chapter_times(span)
        if embedded_chapters and isinstance(index_or_title, int):
            frame = embedded_chapters[index_or_title][1]
            frames.append(frame.replace_prefix(frame.body.index(0) + 1 + _CHAPTER_TIMES.size, prefix))
        else:
            title = chapters[index_or_title].title if isinstance(index_or_title, int) else index_or_title
            frames.append(tag.create_frame(b"CHAP", prefix + _encode_text_frame(b"TIT2", title, tag.version)))
    return replace(tag, frames=frames)


def list_chapters(tag: Id3Tag) -> list[Chapter]:
    """Return the chapters of `tag` in time order. A chapter without a duration ends at the next chapter's start."""
    chapters = sorted(filter(None, map(_parse_chapter, tag.frames)))
    next_starts = [*(chapter.span.start for chapter in chapters[1:]), math.inf]
    return [
        Chapter(Span(span.start, span.end if span.duration > 0 else next_start), title)
        for (span, title), next_start in zip(chapters, next_starts, strict=False)
    ]


def read_embedded_chapters(path: Path) -> list[Chapter]:
    with path.open("rb") as file:
        return list_chapters(Id3Tag.from_file(file))


def build_tag(text_frames: Mapping[bytes, str], cover_image: bytes, chapters: Sequence[Chapter]) -> bytes:
    """Return a version 2.3 tag, which more apps support than 2.4. `text_frames` is keyed by frame ID."""
    frames = [_encode_text_frame(frame_id, text) for frame_id, text in text_frames.items()]
    if cover_image:
        media_type = b"image/png" if cover_image.startswith(b"\x89PNG") else b"image/jpeg"
        frames.append(encode_id3_frame(b"APIC", b"\0" + media_type + bytes([0, _FRONT_COVER_TYPE, 0]) + cover_image))
    if chapters_by_id := {b"ch%d\0" % index: chapter for index, chapter in enumerate(chapters[:_MAX_CHAPTER_COUNT])}:
        frames.append(encode_id3_frame(b"CTOC", _encode_toc(list(chapters_by_id))))
    for element_id, (span, title) in chapters_by_id.items():
        frames.append(
            encode_id3_frame(b"CHAP", element_id + _encode_chapter_times(span) + _encode_text_frame(b"TIT2", title))
        )
    body = b"".join(frames)
    return encode_tag_header(3, 0, len(body)) + body if body else b""


def _is_stale_frame(frame: Id3Frame) -> bool:
    is_gapless = frame.frame_id in _COMMENT_FRAME_IDS and _GAPLESS_COMMENT_KEY in frame.body[:32].replace(b"\0", b"")
    return is_gapless or frame.frame_id in _STALE_FRAME_IDS


def _parse_chapter(frame: Id3Frame) -> Chapter | None:
    if frame.frame_id != b"CHAP" or len(data := frame.body.partition(b"\0")[2]) < _CHAPTER_TIMES.size:
        return None
    start_ms, end_ms, _, _ = _CHAPTER_TIMES.unpack_from(data)
    title = ""
    if (offset := data.find(b"TIT2", _CHAPTER_TIMES.size)) >= 0:
        text = data[offset + 10 : offset + 10 + int.from_bytes(data[offset + 4 : offset + 8])]
        title = text[1:].decode(_TEXT_ENCODINGS.get(text[:1], "latin-1"), "replace").partition("\0")[0]
    return Chapter(Span(start_ms / 1000, end_ms / 1000), title)


def _retime_frame(frame: Id3Frame, map_span: Callable[[Span], Span | None]) -> Id3Frame | None:
    if (chapter := _parse_chapter(frame)) and (span := map_span(chapter.span)):
        prefix = frame.body.partition(b"\0")[0] + b"\0" + _encode_chapter_times(span)
        return frame.replace_prefix(len(prefix), prefix)
    return None if frame.frame_id == b"CHAP" else frame


def _prune_toc(frame: Id3Frame, element_ids: set[bytes]) -> Id3Frame | None:
    if frame.frame_id != b"CTOC":
        return frame
    toc_id, _, data = frame.body.partition(b"\0")
    if len(data) < 2:
        return None
    flags, child_count = data[:2]
    *child_ids, description = data[2:].split(b"\0", child_count)
    kept_ids = [child_id + b"\0" for child_id in child_ids if child_id in element_ids]
    prefix = toc_id + bytes([0, flags, len(kept_ids)]) + b"".join(kept_ids)
    return frame.replace_prefix(len(frame.body) - len(description), prefix)


def _encode_toc(element_ids: Sequence[bytes]) -> bytes:
    return b"toc\0" + bytes([_TOP_LEVEL_ORDERED_FLAGS, len(element_ids)]) + b"".join(element_ids)


def _encode_chapter_times(span: Span) -> bytes:
    start_ms, end_ms = (min(max(round(1000 * seconds), 0), _UNSET_UINT32) for seconds in span)
    return _CHAPTER_TIMES.pack(start_ms, end_ms, _UNSET_UINT32, _UNSET_UINT32)


def _encode_text_frame(frame_id: bytes, text: str, version: int = 3) -> bytes:
    return encode_id3_frame(frame_id, b"\x01" + text.encode("utf-16", "replace"), version)
