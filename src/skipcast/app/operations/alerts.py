"""Lists the failures that an operator can fix."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict, Field

from skipcast.app.analysis.worker_registry import WorkerRegistry
from skipcast.app.originals.retention import RetentionService
from skipcast.app.store import Store

if TYPE_CHECKING:
    from skipcast.app.analysis.rq_queue import JobQueue

AlertKind = Literal["workers", "redis", "disk", "feed", "episode"]


class Alert(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: AlertKind
    message: str
    id: str | None = Field(default=None, description="The id of the feed or episode.")
    title: str | None = Field(default=None, description="The publisher's title for the feed or episode.")


@dataclass(frozen=True)
class AlertService:
    store: Store
    worker_registry: WorkerRegistry
    retention: RetentionService
    job_queue: JobQueue | None

    def iter_alerts(self) -> Iterator[Alert]:
        if not self.worker_registry.ready_count:
            yield Alert(
                kind="workers", message=f"No worker is ready. {self.worker_registry.startup_error or ''}".strip()
            )
        if self.job_queue and not self.job_queue.is_reachable:
            yield Alert(kind="redis", message="Redis is unreachable.")
        if self.retention.is_storage_full:
            yield Alert(kind="disk", message="Insufficient disk space: new episodes are served uncut.")
        for feed in self.store.feeds.list_feeds():
            if feed.error:
                yield Alert(kind="feed", message=feed.error, id=feed.id, title=feed.title)
        for episode in filter(
            None, map(self.store.episodes.get_episode, self.store.retries.list_failing_episode_ids())
        ):
            yield Alert(kind="episode", message=episode.error or "", id=episode.id, title=episode.item.title)
