"""Parses and stores fetched feed documents, off the event loop."""

import asyncio
import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from anyio import CapacityLimiter, to_thread

from skipcast.app import rss
from skipcast.app.store import Store
from skipcast.app.store.feeds import Feed
from skipcast.core.errors import FeedError, FetchError

# lxml holds the GIL for up to 10 ms per MB, and a thread would retain 15 times the document's size in memory.
MAX_THREAD_BYTES = 4 << 20
MAX_PAGE_RETRIES = 3  # Failed polls before a feed is stored without its unreachable pages.

type PageFunction[Result] = Callable[[list[rss.Page]], Result]


class FetchedPage(NamedTuple):
    url: str
    charset: str | None
    chunks: list[bytes]  # Joining a large document would stall the event loop.

    @property
    def byte_count(self) -> int:
        return sum(map(len, self.chunks))

    def join_chunks(self) -> rss.Page:
        return rss.Page(self.url, self.charset, b"".join(self.chunks))


class PageProcessor:
    def __init__(self) -> None:
        # One document at a time: this bounds memory, and no two threads add the same feed.
        self._limiter = CapacityLimiter(1)

    async def process_pages[Result](self, function: PageFunction[Result], pages: Sequence[FetchedPage]) -> Result:
        """Call `function` in a thread, or in a short-lived process if `pages` are large."""
        async with self._limiter:
            if sum(page.byte_count for page in pages) <= MAX_THREAD_BYTES:
                return await to_thread.run_sync(lambda: function([page.join_chunks() for page in pages]))
            pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            try:
                with NamedTemporaryFile() as temp_file:  # Pickling the documents would hold the GIL.
                    await to_thread.run_sync(temp_file.writelines, (chunk for page in pages for chunk in page.chunks))
                    temp_file.flush()
                    layout = [(page.url, page.charset, page.byte_count) for page in pages]
                    return await asyncio.wrap_future(pool.submit(_process_file, function, Path(temp_file.name), layout))
            except (BrokenProcessPool, OSError) as error:
                raise FeedError(f"Insufficient memory or disk space to parse the feed: {error}") from error
            finally:
                pool.kill_workers()


def parse_first_page_links(pages: list[rss.Page]) -> rss.PageLinks:
    return rss.parse_links(pages[0])


def parse_items(pages: list[rss.Page]) -> list[rss.Item]:
    return rss.parse_pages(pages, pages[0].url, ()).items


def store_pages(database_path: Path, feed: Feed, is_new: bool, page_error: str | None, pages: list[rss.Page]) -> Feed:
    """Parse `pages` and save them as `feed`. `page_error` is why later pages are missing, if any are."""
    channel = rss.parse_pages(pages, feed.url, feed.former_urls)
    feed = replace(feed, title=channel.title, author=channel.author, cover_url=channel.cover_url)
    if channel.unsupported_count:
        feed.add_notice(f"Episodes omitted for an unsupported format or protocol: {channel.unsupported_count}.")
    with closing(Store(database_path)) as store:
        if is_new and (existing_feed := store.feeds.get_feed_by_url(feed.url)):
            return existing_feed
        if not channel.items and store.episodes.list_newest_ids(feed.id, 1):
            raise FeedError("The publisher's feed no longer lists any episodes.")
        if page_error:
            stored_items = store.episodes.get_current_items(feed.id)
            # Apps forget the played state of episodes that leave a feed, but new episodes must not wait indefinitely.
            if (
                stored_items.keys() - rss.match_episodes(stored_items, channel.items)
                and feed.failures < MAX_PAGE_RETRIES
            ):
                raise FetchError(page_error, retry_after_seconds=feed.retry_after_seconds)
            feed.add_notice(f"Older episodes are omitted. {page_error}")
        feed.failures = 0
        store.feeds.save_feed(feed, channel, is_new)
    return feed


def _process_file[Result](
    function: PageFunction[Result], path: Path, layout: list[tuple[str, str | None, int]]
) -> Result:
    with path.open("rb") as file:
        return function([rss.Page(url, charset, file.read(byte_count)) for url, charset, byte_count in layout])
