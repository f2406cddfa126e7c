"""Parse a publisher's chapter and transcript files, and convert their times to an edition's timeline."""

import html
import json
import re
from collections.abc import Iterable, Iterator

from pydantic import BaseModel, Field, ValidationError

from skipcast.app.rss import Credentials, timestamps, urls
from skipcast.core.chapters import MAX_CHAPTERS, FeedChapter
from skipcast.core.errors import FetchError, TranscriptError, format_first_error
from skipcast.core.evidence import Sentence
from skipcast.core.spans import Span
from skipcast.core.time_mapping import TimeMapping
from skipcast.formats import captions
from skipcast.formats.captions import Caption

_CUE_TIMING = re.compile(r"\d\s*+-->\s*+\d")
_WORD_TIMESTAMP = re.compile(r"<\d[\d:.]*+>")
# In HTML and plain text, a timestamp is in a <time> element, in brackets or at the start of a line.
_TIMESTAMP = re.compile(r"(?:(?<=<time>)|(?<=[(\[])|^)(?:\d{1,3}:){1,2}\d\d(?=</time>|[)\]\s])", re.MULTILINE)


class _JsonTimeRange(BaseModel):
    start: float = Field(alias="startTime", ge=0, lt=1e7)
    end: float | None = Field(None, alias="endTime", ge=0, lt=1e7)


class _JsonChapter(_JsonTimeRange):
    title: str | None = None
    url: str | None = None
    img: str | None = None
    toc: bool = True


class _ChaptersFile(BaseModel):
    chapters: list[_JsonChapter] = Field(max_length=MAX_CHAPTERS)


class _JsonSegment(_JsonTimeRange):
    body: str | None = None
    speaker: str | int | None = None


class _TranscriptFile(BaseModel):
    segments: list[_JsonSegment]


def parse_chapters(document: bytes, credentials: Credentials) -> list[FeedChapter]:
    def sanitise_url(url: str | None) -> str:
        return (url and urls.is_http_url(url) and not urls.is_media_url(url) and credentials.strip_from_url(url)) or ""

    def convert_chapter(chapter: _JsonChapter) -> FeedChapter:
        title, url = credentials.redact_text(chapter.title or ""), sanitise_url(chapter.url)
        return FeedChapter(chapter.start, title, chapter.end, url, sanitise_url(chapter.img), chapter.toc)

    chapters = _parse_json(_ChaptersFile, _decode_text(document), "chapters").chapters
    return sorted(map(convert_chapter, chapters), key=lambda chapter: chapter.start)


def serialise_chapters(chapters: Iterable[FeedChapter]) -> str:
    json_chapters = [
        {"startTime": round(start, 3), "title": title}
        | {key: value for key, value in (("endTime", end and round(end, 3)), ("url", url), ("img", img)) if value}
        | ({} if in_toc else {"toc": False})
        for start, title, end, url, img, in_toc in chapters
    ]
    return json.dumps({"version": "1.2.0", "chapters": json_chapters})


def retime_transcript(document: bytes, suffix: str, time_mapping: TimeMapping, credentials: Credentials) -> str:
    """Apply `time_mapping` to `document` and keep its actual format, which may differ from the declared `suffix`."""
    text = _decode_text(document)
    if text.lstrip().startswith("{") or (suffix == "json" and not _CUE_TIMING.search(text)):
        segments = _retime_segments(_parse_json(_TranscriptFile, text, "transcript"), time_mapping, credentials)
        return json.dumps({"version": "1.0.0", "segments": list(segments)})
    text = credentials.redact_text(text)
    if not _CUE_TIMING.search(text):
        return _TIMESTAMP.sub(lambda match: timestamps.retime_timestamp(match[0], time_mapping), text)
    retimed_captions = (
        Caption(edition_span, [_WORD_TIMESTAMP.sub("", line) for line in lines])
        for span, lines in captions.parse_captions(text)
        if (edition_span := time_mapping.map_publisher_span(span))
    )
    try:
        return captions.format_vtt(retimed_captions) if captions.is_vtt(text) else captions.format_srt(retimed_captions)
    except TranscriptError as error:
        raise FetchError("The publisher's transcript has invalid cue timestamps.") from error


def build_transcript(sentences: Iterable[Sentence], time_mapping: TimeMapping) -> str:
    return captions.format_vtt(
        Caption(edition_span, [html.escape(" ".join(sentence.text.split()), quote=False)])
        for sentence in sentences
        if (edition_span := time_mapping.map_original_span(Span(sentence.start, sentence.end)))
    )


def _retime_segments(
    transcript: _TranscriptFile, time_mapping: TimeMapping, credentials: Credentials
) -> Iterator[object]:
    for segment in transcript.segments:
        if span := time_mapping.map_publisher_span(Span(segment.start, segment.end or segment.start)):
            text_fields = {"speaker": segment.speaker, "body": segment.body}
            time_fields = {"startTime": round(span.start, 3), "endTime": round(span.end, 3)}
            yield time_fields | {
                key: credentials.redact_text(str(text)) for key, text in text_fields.items() if text is not None
            }


def _decode_text(document: bytes) -> str:
    if b"\0" in document:
        raise FetchError("The publisher's file contains NUL bytes, so it is not UTF-8 text.")
    return document.decode("utf-8-sig", "replace")


def _parse_json[M: BaseModel](model: type[M], text: str, file_kind: str) -> M:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        # The cause is not chained: pydantic quotes the document, which may contain credentials.
        detail = format_first_error(error.errors())
        raise FetchError(f"The publisher's {file_kind} file is not in Podcasting 2.0's JSON format: {detail}") from None
