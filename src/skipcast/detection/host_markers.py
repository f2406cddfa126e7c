"""Ad positions declared by hosts and publishers. The formats are undocumented, so every value is validated."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from skipcast.audio.mp3 import FrameIndex
from skipcast.audio.mp3.tags import Chapter, read_embedded_chapters
from skipcast.core.spans import Span
from skipcast.core.time_mapping import TimeMapping, find_inserted_ads
from skipcast.detection.overrides import Override

MAX_MARKER_SECONDS = 600.0  # A longer marker is invalid.
MAX_MARKERS = 200  # Per source and episode. A longer list is invalid.
DURATION_TOLERANCE_SECONDS = 2.0  # The allowed difference between a file's stated and measured durations.

_SLOT = re.compile(r"[^#]*#([0-9]{1,12})#(?:pre|mid|post)#[^#]*#([0-9]{1,12})(?:#.*)?")
_NAME = r"[\w&'’.+!/, -]{1,50}"  # noqa: RUF001
_BREAK = r"(?:ad|advert|commercial|sponsor)[ -](?:break|read|message)s?"
_PREFIX = r"(?:(?:our|today'?s|this\ week'?s|episode|(?:a\ )?(?:word|message)s?\ from(?:\ our)?)\ )?"
_NUMBER = r"(?:\ ?\#?\d+)?"
# German, Spanish, French, Dutch, Italian and Portuguese. "Anuncios" and "Annonces" are as often announcements.
_FOREIGN_AD = (
    "werbung|werbepause|werbeblock|anzeige|sponsoren|publicidade?|patrocinador(?:es)?|patroc[ií]nio|publicit[eé]s?"
    "|pubblicit[aà]|reclame|reclameblok|advertenties?|pausa[ ]pubb?licit[aá]ria|pause[ ]publicitaire"
    "|intervalo[ ]comercial"
)
_FOREIGN_CREDIT = "gesponsert[ ]von|patrocinado[ ]por|sponsoris[eé][ ]par|gesponsord[ ]door|sponsorizzato[ ]da"
_BRAND = r"[\w&.+-]{1,25}(?:\ [\w&.+-]{1,25})?"  # "Werbung: ..." also opens topics, which take more than two words.
# "Ads: ..." and "Sponsors: ..." are as often topics, so only the singular takes a name.
_SPONSOR_TITLE = re.compile(
    rf"""{_PREFIX}(?:sponsors|ads|adverts|advertisements){_NUMBER}
    | {_PREFIX}(?:sponsor|ad|advert|advertisement|{_BREAK}){_NUMBER}
        (?:(?:\ ?[:|]|\ [-–—])\ {_NAME}|\ \({_NAME}\))?
    | (?:{_FOREIGN_AD}){_NUMBER}(?:(?:\ ?[:|]|\ [-–—])\ {_BRAND}|\ \({_BRAND}\))?
    | (?:sponsored\ by|brought\ to\ you\ by|{_FOREIGN_CREDIT})\ ?:?\ {_NAME}
    | {_NAME}\ [(\[](?:sponsor|ad|{_FOREIGN_AD})[)\]]""",  # noqa: RUF001
    re.IGNORECASE | re.VERBOSE,
)
_MAX_TITLE_WORDS = 8


class HostAdSlot(NamedTuple):
    """Bytes [start, stop) of a download, which its host marks as an ad."""

    start: int
    stop: int

    def to_override(self, index: FrameIndex) -> Override | None:
        """Return None unless the slot is in the file and frame-aligned. `index` must cover [start, stop)."""
        span = Span(index.get_time_at(self.start), index.get_time_at(self.stop))
        if self.stop > index.path.stat().st_size or any(_is_inside_frame(index, offset) for offset in self):
            return None
        is_whole_file = index.is_complete and span.duration == index.duration
        return Override.from_ad(span, "spot", "marker") if _is_span_plausible(span) and not is_whole_file else None


def parse_megaphone_header(header: str) -> list[HostAdSlot]:
    """Return the non-empty slots of an `x-megaphone-payload-2` header, sorted by offset."""
    slot_text = header.rpartition("@")[0]
    fields = slot_text.split(",") if slot_text.count(",") < MAX_MARKERS else []
    matches = filter(None, (_SLOT.fullmatch(field.strip()) for field in fields))
    return sorted(HostAdSlot(int(match[2]), int(match[1]) + 1) for match in matches if int(match[2]) <= int(match[1]))


class _AcastSource(BaseModel):
    type: str
    start: FiniteFloat
    end: FiniteFloat


class AcastManifest(BaseModel):
    contentLength: int  # noqa: N815
    sourceList: list[_AcastSource] = Field(max_length=MAX_MARKERS)  # noqa: N815

    @classmethod
    def from_json(cls, document: bytes) -> AcastManifest | None:
        try:
            return cls.model_validate_json(document)
        except ValidationError:
            return None

    def get_overrides(self, file_size: int | None, duration: float | None) -> list[Override]:
        """Return [] unless the manifest matches `file_size` in bytes and, if known, `duration` in seconds."""
        show_sources = [source for source in self.sourceList if source.type == "source"]
        if file_size != self.contentLength or not show_sources:
            return []
        if duration and abs(max(source.end for source in self.sourceList) - duration) > DURATION_TOLERANCE_SECONDS:
            return []
        ad_spans = [Span(source.start, source.end) for source in self.sourceList if source.type in ("ad", "audioBreak")]
        return [
            Override.from_ad(Span(span.start, min(span.end, duration or span.end)), "spot", "marker")
            for span in ad_spans
            if _is_span_plausible(span)
            and all(min(source.end, span.end) - max(source.start, span.start) < 0.1 for source in show_sources)
        ]


def find_sponsor_chapters(
    chapters: Iterable[Chapter], stated_duration: float, duration: float, stitched_spans: Sequence[Span] = ()
) -> list[Override]:
    """Return an override per sponsor chapter, if `duration` is `stated_duration` with or without `stitched_spans`."""
    inserted_ads, error_seconds = find_inserted_ads(duration, stated_duration, [stitched_spans])
    if error_seconds > DURATION_TOLERANCE_SECONDS:
        return []
    original_spans = (
        TimeMapping(inserted=inserted_ads).map_span_to_original(span)
        for span, title in chapters
        if _is_sponsor_title(title)
    )
    ad_spans = (Span(start, min(end, duration)) for start, end in original_spans)
    overrides = [Override.from_ad(span, "host", "chapter") for span in ad_spans if _is_span_plausible(span)]
    return overrides if len(overrides) <= MAX_MARKERS else []


def find_embedded_sponsors(index: FrameIndex, stitched_spans: Sequence[Span] = ()) -> list[Override]:
    """Return overrides from a complete file's ID3 chapters. The last chapter's end is the stated duration."""
    chapters = read_embedded_chapters(index.path)
    return find_sponsor_chapters(chapters, chapters[-1].span.end, index.duration, stitched_spans) if chapters else []


def _is_sponsor_title(title: str) -> bool:
    """Return whether `title` names an ad, as opposed to a chapter about advertising."""
    words = unicodedata.normalize("NFC", title).split()
    title = " ".join(words)
    unbracketed_title = title[1:-1] if title[:1] + title[-1:] in ("()", "[]") else title
    return len(words) <= _MAX_TITLE_WORDS and bool(_SPONSOR_TITLE.fullmatch(unbracketed_title))


def _is_span_plausible(span: Span) -> bool:
    return span.start >= 0 and 0 < span.duration <= MAX_MARKER_SECONDS


def _is_inside_frame(index: FrameIndex, offset: int) -> bool:
    """Return whether `offset` is strictly inside a frame. An offset in a tag between frames returns False."""
    frame_index = bisect_right(index.offsets, offset) - 1
    return (
        frame_index >= 0 and index.offsets[frame_index] < offset < index.offsets[frame_index] + index.sizes[frame_index]
    )
