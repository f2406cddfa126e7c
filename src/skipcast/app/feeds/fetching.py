"""Fetches the pages of a publisher's feed."""

import asyncio
import hashlib
import time
from dataclasses import dataclass, field, replace
from importlib.metadata import version

import httpx2

from skipcast.app import rss
from skipcast.app.feeds.documents import FetchedPage, PageProcessor, parse_first_page_links
from skipcast.app.feeds.moves import move_feed
from skipcast.app.net.fetch import Fetcher, iter_body
from skipcast.app.rss.autodiscovery import find_feed_urls
from skipcast.app.rss.urls import inherit_credentials
from skipcast.app.store.feeds import Feed
from skipcast.core.errors import FeedError, FetchError, LimitError

MAX_FEED_BYTES = 32 << 20  # The total of all pages.
MAX_PAGE_COUNT = 500
FETCH_TIMEOUT_SECONDS = 120

# A stored feed is already rewritten, so a new release must fetch and rewrite it again.
_DIGEST_PREFIX = f"{version('skipcast')}:"


@dataclass
class FetchResult:
    feed: Feed
    pages: list[FetchedPage] = field(default_factory=list)  # Empty if the first page is unchanged.
    new_feed_url: str | None = None
    page_error: str | None = None  # Why `pages` is incomplete.


@dataclass(frozen=True)
class FeedFetcher:
    fetcher: Fetcher
    processor: PageProcessor

    async def fetch_feed(self, feed: Feed) -> FetchResult:
        validators = {"If-None-Match": feed.etag, "If-Modified-Since": feed.last_modified}
        usable_validators = validators if feed.digest.startswith(_DIGEST_PREFIX) else {}
        headers = {name: value for name, value in usable_validators.items() if value and value.isascii()}
        response, page = await self._fetch_page(feed, feed.url, headers)
        feed = replace(feed, checked_at=time.time(), retry_after_seconds=0, error=None)
        if response.status_code == 304:
            return FetchResult(feed)
        if response.history and all(redirect.status_code in (301, 308) for redirect in response.history):
            feed = move_feed(feed, str(response.url))
        feed.etag, feed.last_modified = response.headers.get("ETag"), response.headers.get("Last-Modified")
        if (digest := await asyncio.to_thread(_compute_digest, feed.url, page.chunks)) == feed.digest:
            return FetchResult(feed)
        links = await self._parse_links(page)
        result = FetchResult(replace(feed, digest=digest), [page], links.new_feed_url)
        try:
            await self._append_pages(feed, result.pages, links.next_url)
        except (FetchError, FeedError) as error:
            result.page_error = f"Page {len(result.pages) + 1} of the feed failed. {error}"
            result.feed.retry_after_seconds = get_retry_delay(error)
        return result

    async def fetch_linked_urls(self, feed: Feed) -> list[str]:
        """Return the URLs of the feeds that the web page at `feed.url` links to."""
        _, page = await self._fetch_page(feed, feed.url, {})
        return await asyncio.to_thread(lambda: find_feed_urls(b"".join(page.chunks), page.url))

    async def _append_pages(self, feed: Feed, pages: list[FetchedPage], next_url: str | None) -> None:
        visited_urls = {feed.url}
        while next_url and next_url not in visited_urls:
            visited_urls.add(next_url)
            _, next_page = await self._fetch_page(feed, next_url, {})
            if len(pages) == MAX_PAGE_COUNT or sum(page.byte_count for page in [*pages, next_page]) > MAX_FEED_BYTES:
                raise LimitError(f"A feed is limited to {MAX_PAGE_COUNT} pages and {MAX_FEED_BYTES >> 20} MB.")
            next_url = (await self._parse_links(next_page)).next_url
            pages.append(next_page)

    async def _parse_links(self, page: FetchedPage) -> rss.PageLinks:
        return await self.processor.process_pages(parse_first_page_links, [page])

    async def _fetch_page(self, feed: Feed, url: str, headers: dict[str, str]) -> tuple[httpx2.Response, FetchedPage]:
        try:
            async with (
                asyncio.timeout(FETCH_TIMEOUT_SECONDS),
                self.fetcher.open_url(url, feed.url, feed.options.user_agent, headers) as response,
            ):
                chunks = [chunk async for chunk in iter_body(response, MAX_FEED_BYTES)]
        except TimeoutError as error:
            raise FetchError(f"The feed request timed out after {FETCH_TIMEOUT_SECONDS} s.") from error
        return response, FetchedPage(inherit_credentials(url, str(response.url)), response.charset_encoding, chunks)


def get_retry_delay(error: FetchError | FeedError) -> float:
    """Return the seconds that the host's Retry-After requests, or 0."""
    return (error.retry_after_seconds or 0) if isinstance(error, FetchError) else 0


def _compute_digest(url: str, chunks: list[bytes]) -> str:
    digest = hashlib.sha256(url.encode())
    for chunk in chunks:
        digest.update(chunk)
    return _DIGEST_PREFIX + digest.hexdigest()
