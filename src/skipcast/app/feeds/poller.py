"""Adds publishers' feeds, and polls them."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile

from skipcast.app.feeds.documents import PageProcessor, parse_items, store_pages
from skipcast.app.feeds.fetching import FeedFetcher, FetchResult, get_retry_delay
from skipcast.app.feeds.moves import has_newer_item, is_continuation, move_feed, set_feed_url
from skipcast.app.net.fetch import Fetcher
from skipcast.app.originals.replacement import ReplacementDetector
from skipcast.app.rss.document import WebPageError
from skipcast.app.runtime.errors import require_resource
from skipcast.app.runtime.tasks import BackgroundTasks, Signal
from skipcast.app.store import Store
from skipcast.app.store.feeds import Feed, Options
from skipcast.core.errors import FeedError, FetchError, SkipcastError

MAX_LINKED_FEEDS = 5  # The most feeds tried for one web page.
MAX_BACKOFF_FACTOR = 16  # A multiplier of the polling interval.
MAX_NEW_EPISODES = 10  # The most episodes that one poll queues for a `ready_only` feed.

log = logging.getLogger(__name__)


class FeedPoller:
    def __init__(
        self,
        store: Store,
        fetcher: Fetcher,
        tasks: BackgroundTasks,
        work_signal: Signal,
        interval_seconds: float,
        replacements: ReplacementDetector,
    ) -> None:
        self._store, self._tasks, self._work_signal = store, tasks, work_signal
        self._interval_seconds = interval_seconds
        self._replacements = replacements
        self._poll_tasks: dict[str, asyncio.Task[None]] = {}
        self._feed_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._processor = PageProcessor()
        self._fetcher = FeedFetcher(fetcher, self._processor)

    async def add_feed(self, url: str, options: Options) -> Feed:
        """Return the feed at `url`, or the first podcast feed that the web page at `url` links to. Prefetch nothing."""
        try:
            return await self._get_or_create_feed(url, options)
        except WebPageError as error:
            last_error: SkipcastError = error
        for feed_url in (await self._fetcher.fetch_linked_urls(Feed(url, options)))[:MAX_LINKED_FEEDS]:
            try:
                return await self._get_or_create_feed(feed_url, options)
            except (FetchError, FeedError) as error:
                last_error = FeedError(f"This URL is a web page, and the feed that it links to failed. {error}")
        raise last_error

    async def _get_or_create_feed(self, url: str, options: Options) -> Feed:
        if existing_feed := self._store.feeds.get_feed_by_url(url):
            return existing_feed
        return await self._update_feed(Feed(url, options), is_new=True)

    async def change_feed_url(self, feed_id: str, url: str) -> None:
        """Fetch `url` and store it as the feed's source. If that raises, the feed is unchanged."""
        async with self._feed_locks[feed_id]:  # A running poll would save the old URL again.
            feed = require_resource(self._store.feeds.get_feed(feed_id), "feed")
            if (other_feed := self._store.feeds.get_feed_by_url(url)) and other_feed.id != feed_id:
                raise FeedError(f"This URL belongs to feed {other_feed.id}. Remove that feed first.")
            await self._update_feed(set_feed_url(feed, url))

    def start_poll(self, feed: Feed) -> asyncio.Task[None]:
        """Return a task that polls `feed`. Concurrent callers share the running task."""
        if feed.id not in self._poll_tasks:
            task = self._poll_tasks[feed.id] = self._tasks.start_task(self._poll_feed(feed.id))
            task.add_done_callback(lambda _: self._poll_tasks.pop(feed.id))
        return self._poll_tasks[feed.id]

    async def poll_stale_feeds(self) -> None:
        for feed in self._store.feeds.list_feeds():
            if self.is_feed_stale(feed, self._interval_seconds):
                await asyncio.wait([self.start_poll(feed)], timeout=2)  # A slow host does not delay the next feed.

    def is_feed_stale(self, feed: Feed, max_age_seconds: float) -> bool:
        backoff_factor: int = min(2**feed.failures, MAX_BACKOFF_FACTOR)
        delay_seconds = max(min(max_age_seconds, self._interval_seconds) * backoff_factor, feed.retry_after_seconds)
        return not 0 <= time.time() - feed.checked_at < delay_seconds  # The age is negative if the clock was ahead.

    async def _poll_feed(self, feed_id: str) -> None:
        async with self._feed_locks[feed_id]:
            if not (feed := self._store.feeds.get_feed(feed_id)):
                return
            try:
                await self._update_feed(feed)
            except (FetchError, FeedError) as error:
                log.warning("Polling feed %s failed; serving its last valid document: %s", feed.id, error)
                feed.checked_at, feed.failures, feed.error = time.time(), feed.failures + 1, str(error)
                feed.retry_after_seconds = get_retry_delay(error)
                await self._save_feed(feed)

    async def _update_feed(self, feed: Feed, is_new: bool = False) -> Feed:
        """Fetch and store `feed`, following its `itunes:new-feed-url` if that loses no episode."""
        result = await self._fetcher.fetch_feed(feed)
        if result.new_feed_url and (moved_feed := move_feed(result.feed, result.new_feed_url)) is not result.feed:
            with suppress(FetchError, FeedError):
                moved_result = await self._fetcher.fetch_feed(moved_feed)
                items = await self._processor.process_pages(parse_items, result.pages)
                new_items = await self._processor.process_pages(parse_items, moved_result.pages)
                if is_continuation(items, new_items):
                    return await self._store_result(moved_result, is_new)
                if has_newer_item(items, new_items):
                    result.feed.add_notice(
                        f"The publisher names a new feed on {moved_feed.host}, which has newer episodes but lacks "
                        "some of this feed's audio. If the show has moved, change its URL."
                    )
            result.feed.digest = ""  # The next poll compares the two feeds again.
        return await self._store_result(result, is_new)

    async def _store_result(self, result: FetchResult, is_new: bool = False) -> Feed:
        feed_id = result.feed.id
        if not result.pages:
            await self._save_feed(replace(result.feed, failures=0))
            return result.feed
        existing_ids = set(await self._store.run_query_in_thread(lambda store: store.episodes.list_newest_ids(feed_id)))
        store_function = partial(store_pages, self._store.path, result.feed, is_new, result.page_error)
        with self._replacements.watch_feed(feed_id):
            stored_feed = await self._processor.process_pages(store_function, result.pages)
        # Reload the feed, since its options may have changed during the poll.
        if not is_new and (feed := self._store.feeds.get_feed(feed_id)):
            request_prefetch(self._store, feed, existing_ids)
            self._work_signal.notify_waiters()
        return stored_feed

    async def _save_feed(self, feed: Feed) -> None:
        await self._store.run_query_in_thread(lambda store: store.feeds.save_feed(feed))


def request_prefetch(store: Store, feed: Feed, existing_ids: Collection[str] = ()) -> None:
    """Queue the feed's newest audio episodes. `existing_ids` are its episode ids before this poll."""
    prefetch_count = feed.options.prefetch
    newest_ids = store.episodes.list_newest_ids(feed.id, max(prefetch_count, MAX_NEW_EPISODES), audio_only=True)
    if feed.options.ready_only:
        # An episode that is never analysed is never listed, so every new episode must be queued.
        new_ids = list(takewhile(lambda episode_id: episode_id not in existing_ids, newest_ids)) if existing_ids else []
        store.episodes.request_prefetch(newest_ids[: max(prefetch_count, 1, min(len(new_ids), MAX_NEW_EPISODES))])
    else:
        store.episodes.cancel_prefetch(feed.id, newest_ids[:prefetch_count])
        # Only new ids: otherwise a feed that changes on every poll would redownload evicted episodes.
        store.episodes.request_prefetch(
            episode_id for episode_id in newest_ids[:prefetch_count] if episode_id not in existing_ids
        )
    store.holds.release_unqueued_holds(feed.id)
