"""Retimes the publisher's chapters and transcripts to match a listener's edition."""

import asyncio

from skipcast.app.editions.planning import build_id3_mapping
from skipcast.app.editions.request import EditionRequest
from skipcast.app.editions.resolver import EditionResolver
from skipcast.app.net.fetch import Fetcher
from skipcast.app.originals.markers import ChapterService
from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.rss import Credentials, attachments
from skipcast.app.store import Store
from skipcast.audio.mp3.tags import read_embedded_chapters
from skipcast.core.chapters import FeedChapter, retime_chapters
from skipcast.core.errors import FetchError
from skipcast.core.time_mapping import TimeMapping

MAX_TRANSCRIPT_BYTES = 8 << 20
FETCH_TIMEOUT_SECONDS = 20  # Podcast apps time out after 30 s.


class AttachmentService:
    """Timestamps are unchanged until the edition is known, which is correct if the host inserted every ad."""

    def __init__(
        self, store: Store, originals: OriginalRepository, resolver: EditionResolver, fetcher: Fetcher
    ) -> None:
        self._store, self._originals, self._resolver, self._fetcher = store, originals, resolver, fetcher
        self._chapter_service = ChapterService(store, fetcher)
        self._retime_lock = asyncio.Lock()  # Parsing a word-level transcript takes tens of megabytes.

    async def render_chapters(self, request: EditionRequest) -> str:
        episode, record = request.episode, await self._resolver.find_record(request)
        time_mapping = (record and record.time_mapping) or TimeMapping()
        try:
            chapters = await self._chapter_service.fetch_chapters(episode, FETCH_TIMEOUT_SECONDS)
        except FetchError:
            chapters = self._store.episodes.get_chapters(episode.id)
            if not (chapters or time_mapping.skips):
                raise
        original = await self._originals.load_original(record.episode_id) if record and record.time_mapping else None
        # Apps prefer JSON chapters to ID3 chapters, so use ID3 if `chapters` is empty or from the show notes.
        is_fallback = chapters in ([], self._store.templates.get_extras(episode.id).noted)
        is_same_original = record and original and original.id == record.original_id
        if is_fallback and is_same_original and original and (id3_chapters := read_embedded_chapters(original.path)):
            chapters = [FeedChapter(span.start, title) for span, title in id3_chapters]
            time_mapping = build_id3_mapping(original, time_mapping)
        return attachments.serialise_chapters(retime_chapters(chapters, time_mapping))

    async def render_publisher_transcript(self, request: EditionRequest, transcript_index: int) -> str | None:
        feed, transcripts = request.subscription.feed, self._store.templates.get_extras(request.episode.id).transcripts
        if transcript_index >= len(transcripts):
            return None
        credentials = Credentials(self._store.templates.get_template(feed.id).secret_patterns)
        document = await self._fetcher.fetch_bytes(
            transcripts[transcript_index].url,
            feed.url,
            feed.options.user_agent,
            MAX_TRANSCRIPT_BYTES,
            FETCH_TIMEOUT_SECONDS,
        )
        record = await self._resolver.find_record(request)
        time_mapping = (record and record.time_mapping) or TimeMapping()
        async with self._retime_lock:
            return await asyncio.to_thread(
                attachments.retime_transcript, document, transcripts[transcript_index].suffix, time_mapping, credentials
            )

    async def render_generated_transcript(self, request: EditionRequest) -> str | None:
        record, evidence_table = await self._resolver.find_record(request), self._store.evidence
        if not (
            record and record.time_mapping and record.original_id and evidence_table.is_thorough(record.original_id)
        ):
            return None
        sentences = await self._originals.get_sentences(record.original_id)
        return attachments.build_transcript(sentences, record.time_mapping)
