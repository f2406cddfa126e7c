"""Data types for parsed and rendered feeds."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import BaseModel

from skipcast.core.chapters import FeedChapter
from skipcast.core.time_mapping import TimeMapping


@dataclass(frozen=True)
class Item:
    """An episode as its publisher lists it. `guid` and `url` may contain credentials."""

    guid: str
    title: str
    published: float | None
    url: str
    media_type: str
    length: int | None
    duration: float | None
    video: bool


class TranscriptLink(NamedTuple):
    url: str
    suffix: str  # The file extension of the declared format.
    language: str
    is_captions: bool


class Extras(BaseModel):
    """An item's chapters and transcripts. Their URLs may contain credentials."""

    chapters_url: str = ""
    psc: list[FeedChapter] = []
    noted: list[FeedChapter] = []  # Chapters parsed from timestamps in the show notes.
    transcripts: list[TranscriptLink] = []


class ItemTemplate(NamedTuple):
    """An item's XML, with placeholders for per-listener values."""

    position: int
    xml: bytes
    extras: str  # `Extras` as JSON.


class FeedTemplate(NamedTuple):
    """The XML before and after the items, with placeholders."""

    head: bytes
    tail: bytes
    secret_patterns: list[str]  # Regexes that match the feed's credentials.
    public_cover_url: str


@dataclass(frozen=True)
class Channel:
    title: str
    new_feed_url: str | None
    items: list[Item]
    unsupported_count: int  # Items omitted from `items` because of their enclosure's format or protocol.
    author: str
    cover_url: str  # This URL may contain credentials.
    template: FeedTemplate = field(repr=False)
    item_templates: list[ItemTemplate] = field(repr=False)  # One template per element of `items`.


class EpisodeListing(NamedTuple):
    """An episode's values in a listener's feed. None keeps the publisher's value."""

    guid: str
    audio_url: str
    attachments_url: str  # The base URL of the episode's chapters and transcripts.
    review_url: str = ""
    length: int | None = None
    duration: float | None = None
    time_mapping: TimeMapping | None = None
    has_chapters: bool = False  # Link to chapters even if the publisher has none.
    has_transcript: bool = False  # Link to the transcript that Skipcast generated.
