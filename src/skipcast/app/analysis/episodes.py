"""Episodes as the REST API and the pages present them, and requests to analyse them."""

import asyncio
import math
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import BaseModel, Field

from skipcast.app.analysis.ingestion import EvidenceIngestor, Reanalysis
from skipcast.app.analysis.scheduler import Scheduler
from skipcast.app.http.urls import SubscriptionUrls
from skipcast.app.originals.manager import DownloadManager
from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.runtime.errors import require_resource
from skipcast.app.store import Store
from skipcast.app.store.episodes import Episode, ListenerEpisode
from skipcast.app.store.listeners import Subscription
from skipcast.core.errors import SkipcastError
from skipcast.core.result import Recurrence, Result, Status
from skipcast.core.settings import Settings
from skipcast.core.spans import measure_coverage
from skipcast.detection.viterbi import combine_log_odds
from skipcast.entities.sponsors import assign_sponsors

VIDEO_NOTE = "Video is passed through with its ads."

# Status and progress by episode id, for the episodes that have a worker or a listener.
ActivityMap = dict[str, tuple[Status, float | None]]


class EpisodeState(BaseModel):
    id: str
    title: str
    status: Status
    downloading: bool
    progress: float | None = Field(description="The analysed fraction; null unless running with a known duration.")
    error: str | None


class EpisodeView(EpisodeState):
    guid: str
    published: datetime | None
    duration: float | None = Field(description="The duration in seconds, as declared in the feed.")
    removed: float | None = Field(description="Seconds cut from the listener's edition; null until it is built.")
    uncut: bool = Field(description="Whether the listener requested the original audio.")
    audio_url: str | None = Field(description="The listener's audio URL; null if the feed has no listener.")
    review_url: str | None = Field(description="The URL of the listener's correction page for this episode.")


class EpisodeList(BaseModel):
    episodes: list[EpisodeView]
    total: int


class TranscriptLine(BaseModel):
    start: float
    end: float
    text: str
    score: float = Field(description="The tagger's probability that this sentence is in an ad, before decoding.")


class EpisodeTranscript(BaseModel):
    complete: bool = Field(description="Whether every word was transcribed. A skim transcribes only samples.")
    sentences: list[TranscriptLine]


@dataclass(frozen=True)
class EpisodeService:
    settings: Settings
    store: Store
    originals: OriginalRepository
    downloads: DownloadManager
    ingestor: EvidenceIngestor
    scheduler: Scheduler

    def get_episode(self, episode_id: str) -> Episode:
        return require_resource(self.store.episodes.get_episode(episode_id), "episode")

    def get_state(self, episode: Episode) -> EpisodeState:
        return self._build_episode_state(episode, self._snapshot_activity())

    def get_view(self, episode_id: str, urls: SubscriptionUrls | None) -> EpisodeView:
        row = self.store.episodes.get_listener_episode(episode_id, urls.subscription.listener.id if urls else None)
        return self._build_view(require_resource(row, "episode"), urls, self._snapshot_activity())

    async def list_views(
        self, feed_id: str, urls: SubscriptionUrls | None, offset: int, limit: int | None
    ) -> EpisodeList:
        """Return a page of the feed's episodes, newest first."""
        activity_by_id, listener_id = self._snapshot_activity(), urls.subscription.listener.id if urls else None

        def read_page(store: Store) -> EpisodeList:
            rows = store.episodes.list_listener_episodes(feed_id, listener_id, offset, limit)
            episode_views = [self._build_view(row, urls, activity_by_id) for row in rows]
            return EpisodeList(episodes=episode_views, total=store.statistics.count_episodes(feed_id))

        return await self.store.run_query_in_thread(read_page)

    async def get_ads(self, episode_id: str, subscription: Subscription | None = None) -> Result:
        """Return the ads that are final so far, with the kinds and private corrections of `subscription`, if any."""
        original, episode = await self.originals.load_original(episode_id), self.get_episode(episode_id)
        result = original.decoder.get_result() if original else Result(status="new")
        result.status, result.error = self.get_state(episode).status, episode.error
        result.notes += [VIDEO_NOTE] * episode.item.video
        if original:
            recurring_spans = self.ingestor.fingerprints.get_recurring_spans(original)
            result.recurring = [Recurrence(start=span.start, end=span.end) for span in recurring_spans]
            ads = (
                original.decoder.select_ads(subscription.kinds, subscription.listener.id)
                if subscription
                else result.ads
            )
            sentences = await self.originals.get_sentences(original.id)
            result.ads = await asyncio.to_thread(assign_sponsors, ads, sentences, self.settings.advertisers)
        return result

    def is_fully_transcribed(self, episode: Episode) -> bool:
        return self.store.evidence.is_thorough(episode.original_id or "")

    async def get_transcript(self, episode_id: str) -> EpisodeTranscript:
        episode = self.get_episode(episode_id)
        transcript_lines = []
        for sentence in await self.originals.get_sentences(episode.original_id):
            score = round(1 / (1 + math.exp(-combine_log_odds(sentence.log_odds))), 3)
            transcript_lines.append(
                TranscriptLine(start=sentence.start, end=sentence.end, text=sentence.text, score=score)
            )
        return EpisodeTranscript(complete=self.is_fully_transcribed(episode), sentences=transcript_lines)

    async def request_analysis(self, episode_id: str, reanalysis: Reanalysis | None = None) -> None:
        episode = self.get_episode(episode_id)
        if episode.item.video:
            raise SkipcastError(VIDEO_NOTE)
        self.store.episodes.request_analysis(episode.id)
        await self.ingestor.restart_analysis(episode.id, reanalysis)
        self.store.retries.clear_failures(episode.id)
        await self.downloads.ensure_original(episode, requester_token="admin")
        self.scheduler.work_signal.notify_waiters()

    def _snapshot_activity(self) -> ActivityMap:
        streamed_originals = (
            original for original in self.originals.list_active_originals() if original.demand.reader_count
        )
        activity_by_id: ActivityMap = {original.episode_id: ("queued", None) for original in streamed_originals}
        for episode_id, original in self.scheduler.get_running_originals().items():
            episode = self.store.episodes.get_episode(episode_id)
            duration = original.index.duration if original.index.is_complete else episode and episode.item.duration
            progress = round(min(1, original.decoder.analysed_until / duration), 2) if duration else None
            activity_by_id[episode_id] = "analysing", progress
        return activity_by_id

    def _build_episode_state(self, episode: Episode, activity_by_id: ActivityMap) -> EpisodeState:
        status, progress = activity_by_id.get(episode.id, ("queued" if episode.analysis_requested else "new", None))
        if episode.state == "ready" and self.originals.has_audio(episode.original_id):
            status = "ready"
        elif episode.error:
            status = "failed"
        return EpisodeState(
            id=episode.id,
            title=episode.item.title,
            status=status,
            downloading=episode.state == "downloading",
            progress=progress,
            error=episode.error,
        )

    def _build_view(
        self, row: ListenerEpisode, urls: SubscriptionUrls | None, activity_by_id: ActivityMap
    ) -> EpisodeView:
        episode, item = row.episode, row.episode.item
        return EpisodeView(
            **vars(self._build_episode_state(episode, activity_by_id)),
            guid=episode.guid,
            published=datetime.fromtimestamp(item.published, UTC) if item.published else None,
            duration=item.duration,
            removed=None if row.cuts is None else round(measure_coverage(row.cuts), 1),
            uncut=row.preference.uncut,
            audio_url=urls.get_audio_url(episode.id, item.video, row.preference.revision) if urls else None,
            review_url=urls.get_review_url(episode.id) if urls else None,
        )
