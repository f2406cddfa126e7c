"""A disk cache of badged covers, fetched on demand."""

import asyncio
import hashlib
import logging
import time
from collections import defaultdict
from pathlib import Path

from skipcast.app.net.fetch import Fetcher
from skipcast.app.rss.urls import get_file_key
from skipcast.app.store import Store
from skipcast.app.store.feeds import Feed
from skipcast.core.errors import FetchError
from skipcast.core.files import write_private_file

MAX_COVER_BYTES = 16 << 20
FETCH_TIMEOUT_SECONDS = 15  # Podcast apps time out after 30.
RETRY_SECONDS = 15 * 60

log = logging.getLogger(__name__)


class CoverCache:
    def __init__(self, cache_directory: Path, store: Store, fetcher: Fetcher) -> None:
        self._cache_directory, self._store, self._fetcher = cache_directory, store, fetcher
        self._feed_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._fetch_semaphore = asyncio.Semaphore(4)  # A page requests all its covers concurrently.
        self._render_lock = asyncio.Lock()  # A decoded image takes tens of megabytes.
        self._retry_times: dict[str, float] = {}
        cache_directory.mkdir(exist_ok=True)
        feed_ids = {feed.id for feed in store.feeds.list_feeds()}
        for path in cache_directory.iterdir():
            if path.name.partition("-")[0] not in feed_ids:
                path.unlink()

    async def get_cover(self, feed: Feed, is_thumbnail: bool = False) -> bytes | None:
        """Return the feed's cover as a JPEG, or its previous cover if the new one cannot be fetched."""
        cache_key = f"{feed.id}-{get_cover_version(feed)}"
        async with self._feed_locks[feed.id]:
            is_missing = feed.cover_url and not (self._cache_directory / f"{cache_key}.full").exists()
            if is_missing and time.monotonic() >= self._retry_times.get(cache_key, 0):
                try:
                    await self._fetch_cover(feed, cache_key)
                except FetchError as error:
                    log.warning("Could not fetch or decode the cover of feed %s: %s", feed.id, error)
                    self._retry_times[cache_key] = time.monotonic() + RETRY_SECONDS
        cached_paths = self._cache_directory.glob(f"{feed.id}-*.{'small' if is_thumbnail else 'full'}")
        return next((path.read_bytes() for path in cached_paths), None)

    def get_public_url(self, feed: Feed) -> str | None:
        """Return the publisher's cover URL, unless it contains credentials."""
        public_url = self._store.templates.get_template(feed.id).public_cover_url
        return public_url if public_url == feed.cover_url else None

    async def get_default_cover(self) -> bytes:
        """Return a JPEG of only the badge, for a feed that has no cover."""
        if not (path := self._cache_directory / "plain.full").exists():
            write_private_file(path, (await self._render_cover_in_thread(None))[0])
        return path.read_bytes()

    async def _fetch_cover(self, feed: Feed, cache_key: str) -> None:
        async with self._fetch_semaphore:
            image_bytes = await self._fetcher.fetch_bytes(
                feed.cover_url, feed.url, feed.options.user_agent, MAX_COVER_BYTES, FETCH_TIMEOUT_SECONDS
            )
            cover, thumbnail = await self._render_cover_in_thread(image_bytes)
        for stale_path in self._cache_directory.glob(f"{feed.id}-*"):
            stale_path.unlink()
        write_private_file(self._cache_directory / f"{cache_key}.small", thumbnail)
        write_private_file(self._cache_directory / f"{cache_key}.full", cover)

    async def _render_cover_in_thread(self, image_bytes: bytes | None) -> tuple[bytes, bytes]:
        from skipcast.app.feeds.artwork import render_cover  # Only a cache miss needs Pillow.

        async with self._render_lock:
            return await asyncio.to_thread(render_cover, image_bytes)


def get_cover_version(feed: Feed) -> str:
    """Hash the cover URL for cache busting, since apps fetch a URL once. Ignore query tokens, which hosts rotate."""
    return hashlib.sha256(get_file_key(feed.cover_url).encode()).hexdigest()[:6]
