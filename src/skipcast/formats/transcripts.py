"""Reader of user-supplied transcripts: Whisper, whisper.cpp and Podcasting 2.0 JSON, WebVTT and SRT."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError, model_validator

from skipcast.core.errors import TranscriptError, format_first_error
from skipcast.core.sentences import TimedText, group_sentences, interpolate_words
from skipcast.formats import captions

SUFFIXES = {".json", ".vtt", ".srt"}
_MARKUP = re.compile(r"<[^<>]*>|\{\\[^{}]*\}")

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _WhisperWord(BaseModel):
    start: Seconds | None = None
    end: Seconds | None = None
    text: str = Field(validation_alias=AliasChoices("word", "text"))


class _Segment(BaseModel):
    start: Seconds = Field(validation_alias=AliasChoices("start", "startTime"))
    end: Seconds = Field(validation_alias=AliasChoices("end", "endTime"))
    text: str = Field(validation_alias=AliasChoices("text", "body"))
    words: list[_WhisperWord] | None = None


class _WhisperCppSegment(BaseModel):
    start_ms: float = Field(validation_alias=AliasPath("offsets", "from"))
    end_ms: float = Field(validation_alias=AliasPath("offsets", "to"))
    text: str


class _WhisperCppDocument(BaseModel):
    transcription: list[_WhisperCppSegment]


class _Document(BaseModel):
    segments: list[_Segment]
    duration: Seconds | None = None

    @model_validator(mode="before")
    @classmethod
    def convert_whisper_cpp(cls, fields: object) -> object:
        if not isinstance(fields, dict) or "segments" in fields or "transcription" not in fields:
            return fields
        segments = [
            _Segment(start=segment.start_ms / 1000, end=segment.end_ms / 1000, text=segment.text)
            for segment in _WhisperCppDocument.model_validate(fields).transcription
        ]
        return {"segments": segments}


def read_transcript(path: Path) -> tuple[list[TimedText], float]:
    """Return the transcript's sentences, sorted and without overlaps, and its duration in seconds."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":
            document = _Document.model_validate_json(text)
        else:
            document = _Document(segments=list(_iter_caption_segments(text)))
    except UnicodeDecodeError as error:
        raise TranscriptError("The transcript is not valid UTF-8. Save the file with UTF-8 encoding.") from error
    except ValidationError as error:
        raise TranscriptError(
            f"The file is not a Whisper or Podcasting 2.0 transcript ({format_first_error(error.errors())})."
        ) from error
    segments = sorted(document.segments, key=lambda segment: segment.start)
    sentences, end = [], 0.0
    for sentence in group_sentences(word for segment in segments for word in _iter_words(segment)):
        start = max(sentence.start, end)
        end = max(start, sentence.end)
        sentences.append(TimedText(start, end, sentence.text))
    return sentences, max(document.duration or 0, end)


def _iter_words(segment: _Segment) -> Iterator[TimedText]:
    if segment.end < segment.start:
        raise TranscriptError(f"A segment has end={segment.end:g} s before start={segment.start:g} s.")
    if not segment.words:
        yield from interpolate_words(TimedText(segment.start, segment.end, segment.text))
    end = segment.start
    for word in segment.words or []:
        # Aligners omit the times of some words, especially numbers.
        start = end if word.start is None else word.start
        end = start if word.end is None else word.end
        yield TimedText(start, end, word.text.strip())


def _iter_caption_segments(text: str) -> Iterator[_Segment]:
    if "-->" not in text and not captions.is_vtt(text):
        raise TranscriptError("The transcript is not WebVTT or SRT: no `-->` timing line was found.")
    previous_lines: list[str] = []
    for (start, end), markup_lines in captions.parse_captions(text):
        lines = [html.unescape(_MARKUP.sub("", line)).strip() for line in markup_lines]
        new_lines = lines[1:] if lines[:1] == previous_lines[-1:] else lines  # Rolling captions repeat a line.
        previous_lines = lines or previous_lines
        yield _Segment(start=start, end=end, text=" ".join(new_lines))
