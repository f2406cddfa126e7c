"""Validates a host's ad markers during a download, and a publisher's sponsor chapters after it."""

import math
import re
from contextlib import suppress

import httpx2

from skipcast.app.net.fetch import Fetcher
from skipcast.app.originals.state import Original
from skipcast.app.rss import Credentials
from skipcast.app.rss.attachments import parse_chapters
from skipcast.app.store import Store
from skipcast.app.store.episodes import Episode
from skipcast.app.store.feeds import Feed
from skipcast.audio.mp3.tags import Chapter
from skipcast.core.chapters import FeedChapter, compute_chapter_spans
from skipcast.core.errors import FetchError
from skipcast.detection.host_markers import (
    MAX_MARKER_SECONDS,
    AcastManifest,
    HostAdSlot,
    find_embedded_sponsors,
    find_sponsor_chapters,
    parse_megaphone_header,
)
from skipcast.detection.overrides import Override

FETCH_TIMEOUT_SECONDS = 2.5  # Short, because a listener may be waiting.
MAX_DOCUMENT_BYTES = 1 << 20
_ACAST_AUDIO_PATH = re.compile(r"(.*/livestitches/[^/]+)\.mp3")


class HostMarkerValidator:
    def __init__(self, slots: list[HostAdSlot], manifest: AcastManifest | None) -> None:
        self._slots, self._manifest = slots, manifest
        self._confirmed_overrides: list[Override] = []
        self.pending_start_time = math.inf  # The start of a marked ad that is only partly downloaded.

    @classmethod
    async def from_response(cls, response: httpx2.Response, fetcher: Fetcher, feed: Feed) -> HostMarkerValidator:
        slots, manifest = parse_megaphone_header(response.headers.get("x-megaphone-payload-2", "")), None
        if match := _ACAST_AUDIO_PATH.fullmatch(response.url.path):
            with suppress(FetchError):
                url = str(response.url.copy_with(path=f"{match[1]}.json"))
                manifest = AcastManifest.from_json(await _fetch_document(fetcher, url, feed, FETCH_TIMEOUT_SECONDS))
        return cls(slots, manifest)

    def confirm_overrides(self, original: Original) -> list[Override]:
        """Return overrides for the markers that match the indexed audio. `original` must not have been transcoded."""
        index, download, slots = original.index, original.download, self._slots
        indexed_bytes = math.inf if index.is_complete else index.get_offset_at(math.inf)
        while slots and slots[0].stop <= indexed_bytes:
            self._confirmed_overrides += filter(None, [slots.pop(0).to_override(index)])
        pending_start = index.get_time_at(slots[0].start) if slots and slots[0].start <= indexed_bytes else math.inf
        self.pending_start_time = pending_start if index.duration - pending_start <= MAX_MARKER_SECONDS else math.inf
        byte_count = download.stored_bytes if index.is_complete else download.declared_bytes
        duration = index.duration if index.is_complete else None
        return self._confirmed_overrides + (
            self._manifest.get_overrides(byte_count, duration) if self._manifest else []
        )


class ChapterService:
    def __init__(self, store: Store, fetcher: Fetcher) -> None:
        self._store, self._fetcher = store, fetcher

    async def fetch_chapters(self, episode: Episode, timeout: float) -> list[FeedChapter]:
        """Return the chapters from the episode's JSON file, falling back to the chapters in its feed item."""
        feed, extras = self._store.feeds.get_feed(episode.feed_id), self._store.templates.get_extras(episode.id)
        if not (feed and extras.chapters_url):
            return extras.psc or extras.noted
        credentials = Credentials(self._store.templates.get_template(feed.id).secret_patterns)
        document = await _fetch_document(self._fetcher, extras.chapters_url, feed, timeout)
        return parse_chapters(document, credentials) or extras.psc or extras.noted

    async def save_chapters(self, episode: Episode) -> None:
        """Store the current chapters for a new download, using the feed item's chapters if the fetch fails."""
        extras = self._store.templates.get_extras(episode.id)
        chapters = extras.psc or extras.noted
        with suppress(FetchError):
            chapters = await self.fetch_chapters(episode, FETCH_TIMEOUT_SECONDS)
        self._store.episodes.set_chapters(episode.id, chapters)

    def find_sponsor_overrides(
        self, episode: Episode, original: Original, host_markers: list[Override]
    ) -> list[Override]:
        """Return overrides from the first chapter list that has sponsors and matches the duration of `original`."""
        extras, ad_spans = self._store.templates.get_extras(episode.id), [marker.span for marker in host_markers]
        declared_duration, duration = episode.item.duration or math.inf, original.index.duration
        chapter_lists = map(
            convert_feed_chapters, (self._store.episodes.get_chapters(episode.id), extras.psc, extras.noted)
        )
        candidates = (
            find_sponsor_chapters(chapters, declared_duration, duration, ad_spans) for chapters in chapter_lists
        )
        return find_embedded_sponsors(original.index, ad_spans) or next(filter(None, candidates), [])


def convert_feed_chapters(feed_chapters: list[FeedChapter]) -> list[Chapter]:
    listed_chapters = [chapter for chapter in feed_chapters if chapter.is_listed]
    return list(map(Chapter, compute_chapter_spans(listed_chapters), (chapter.title for chapter in listed_chapters)))


async def _fetch_document(fetcher: Fetcher, url: str, feed: Feed, timeout: float) -> bytes:
    return await fetcher.fetch_bytes(url, feed.url, feed.options.user_agent, MAX_DOCUMENT_BYTES, timeout)
