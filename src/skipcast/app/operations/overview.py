"""A summary of the server's state."""

import shutil
from dataclasses import dataclass

from pydantic import BaseModel, Field

from skipcast.app.analysis.episodes import EpisodeService, EpisodeState
from skipcast.app.analysis.scheduler import Scheduler
from skipcast.app.http.reachability import Reachability, get_reachability
from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.store import Store
from skipcast.core.settings import Settings

LIST_LIMIT = 20


class QueueEntry(EpisodeState):
    show: str


class Overview(BaseModel):
    seconds_saved: float = Field(description="The total seconds cut from served editions.")
    episodes_served: int = Field(description="The number of served episodes, counted once per listener.")
    workers: int = Field(description="The number of workers with their models loaded.")
    queue_length: int
    queue: list[QueueEntry] = Field(description=f"The first {LIST_LIMIT} queued episodes, running jobs first.")
    failed: list[QueueEntry] = Field(description=f"The newest {LIST_LIMIT} failed episodes.")
    audio_bytes: int
    quota_bytes: int = Field(description="The limit on stored audio.")
    free_bytes: int
    base_url: str
    reach: Reachability = Field(description="The network scope of `base_url`, inferred from its host name.")


@dataclass(frozen=True)
class OverviewService:
    settings: Settings
    store: Store
    originals: OriginalRepository
    scheduler: Scheduler
    episodes: EpisodeService

    def count_requested_episodes(self) -> int:
        return self.store.statistics.count_queued_episodes()

    def build_overview(self, base_url: str) -> Overview:
        statistics, (served_count, saved_seconds) = self.store.statistics, self.store.statistics.get_savings()
        scheduled_ids = [
            *self.scheduler.get_running_originals(),
            *(job.episode_id for job in self.scheduler.list_queued_jobs()),
        ]
        unrequested_count = sum(
            not self.store.episodes.is_analysis_requested(episode_id) for episode_id in scheduled_ids
        )
        return Overview(
            seconds_saved=round(saved_seconds, 1),
            episodes_served=served_count,
            workers=self.scheduler.workers.ready_count,
            queue_length=self.count_requested_episodes() + unrequested_count,
            queue=self._build_entries(
                [*dict.fromkeys(scheduled_ids + statistics.list_queued_ids(LIST_LIMIT))][:LIST_LIMIT]
            ),
            failed=self._build_entries(statistics.list_failed_ids(LIST_LIMIT)),
            audio_bytes=self.originals.measure_file_sizes().total(),
            quota_bytes=round(self.settings.disk_gb * 10**9),
            free_bytes=shutil.disk_usage(self.settings.data).free,
            base_url=base_url,
            reach=get_reachability(base_url),
        )

    def _build_entries(self, episode_ids: list[str]) -> list[QueueEntry]:
        return [
            QueueEntry(show=feed.title, **vars(self.episodes.get_state(episode)))
            for episode in filter(None, map(self.store.episodes.get_episode, episode_ids))
            if (feed := self.store.feeds.get_feed(episode.feed_id))
        ]
