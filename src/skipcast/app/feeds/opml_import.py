"""Subscribes to the feeds of an OPML file in the background."""

import asyncio
import secrets
from typing import Literal

from pydantic import BaseModel, Field, computed_field

from skipcast.app.feeds import opml
from skipcast.app.feeds.subscriptions import SubscriptionService
from skipcast.app.runtime.tasks import BackgroundTasks
from skipcast.app.store.feeds import Options
from skipcast.core.errors import SkipcastError

MAX_CONCURRENT_FEEDS = 8  # An unresponsive host occupies a slot for 30 seconds.
MAX_RECENT_IMPORTS = 10  # Import outcomes are stored in memory only.


class Outcome(BaseModel):
    """The result for one feed. It omits the feed's URL, which may contain credentials."""

    title: str
    status: Literal["waiting", "added", "failed"] = "waiting"
    feed_id: str | None = None
    error: str | None = None


class Import(BaseModel):
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    listener: str
    feeds: list[Outcome]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def waiting(self) -> int:
        return sum(outcome.status == "waiting" for outcome in self.feeds)


class OpmlImporter:
    def __init__(self, subscriptions: SubscriptionService, tasks: BackgroundTasks) -> None:
        self._subscriptions, self._tasks = subscriptions, tasks
        self._semaphore = asyncio.Semaphore(MAX_CONCURRENT_FEEDS)
        self.recent_imports: dict[str, Import] = {}

    async def start_import(self, document: bytes, listener_name: str, prefetch_count: int | None) -> Import:
        """Start a subscription task for each feed in `document`.

        If `prefetch_count` is None, new feeds get the default, and only episodes published later are prefetched.
        """
        outlines = await asyncio.to_thread(opml.parse_outlines, document)
        new_import = Import(listener=listener_name, feeds=[Outcome(title=outline.title) for outline in outlines])
        self.recent_imports = dict([*self.recent_imports.items(), (new_import.id, new_import)][-MAX_RECENT_IMPORTS:])
        for outline, outcome in zip(outlines, new_import.feeds, strict=True):
            self._tasks.start_task(self._import_feed(outline.url, listener_name, prefetch_count, outcome))
        return new_import

    async def _import_feed(self, url: str, listener_name: str, prefetch_count: int | None, outcome: Outcome) -> None:
        options = Options() if prefetch_count is None else Options(prefetch=prefetch_count)
        try:
            async with self._semaphore:
                feed = (await self._subscriptions.subscribe_listener(url, listener_name, options)).feed
            if prefetch_count:
                self._subscriptions.prefetch_newest_episodes(feed)
            outcome.status, outcome.feed_id, outcome.title = "added", feed.id, feed.title
        except SkipcastError as error:
            outcome.status, outcome.error = "failed", str(error)
        finally:
            if outcome.status == "waiting":
                outcome.status, outcome.error = "failed", "An internal error occurred; the log has the details."
