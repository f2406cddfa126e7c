"""Starts requested and queued downloads, and records their failures."""

import asyncio
import logging
import math
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable

from skipcast.app.net.status import HttpStatusError
from skipcast.app.originals.download import Download, DownloadCancelledError, DownloadContext
from skipcast.app.originals.inspection import MixedFormatError
from skipcast.app.originals.retention import RetentionService
from skipcast.app.originals.state import Original
from skipcast.app.runtime.errors import require_resource
from skipcast.app.runtime.tasks import BackgroundTasks
from skipcast.app.store.episodes import Episode
from skipcast.app.store.feeds import Feed
from skipcast.core.errors import LimitError, SkipcastError, StorageFullError

MAX_DOWNLOADS_PER_TOKEN = 32  # Further downloads are queued.
EXPIRED_URL_STATUSES = (400, 401, 403, 404, 410)
MIN_REPOLL_SECONDS = 60  # The minimum interval between polls for an episode that keeps failing.
_INTERNAL_ERROR = "The download failed with an internal error. See the server log for details."

log = logging.getLogger(__name__)


class DownloadManager:
    def __init__(
        self,
        context: DownloadContext,
        retention: RetentionService,
        tasks: BackgroundTasks,
        start_poll: Callable[[Feed], asyncio.Task[None]],
    ) -> None:
        self._context, self._store, self._originals = context, context.store, context.originals
        self._retention, self._tasks, self._start_poll = retention, tasks, start_poll
        self._semaphores = defaultdict[str | None, asyncio.Semaphore](
            lambda: asyncio.Semaphore(MAX_DOWNLOADS_PER_TOKEN)
        )

    async def ensure_original(self, episode: Episode, requester_token: str) -> Original:
        """Return the episode's original, starting a download if none exists, regardless of the retry delay."""
        if not (original := await self._originals.load_original(episode.id)):
            self._originals.remove_orphans()
            self._require_disk_space()
            original = self._originals.create_original(
                require_resource(self._store.episodes.get_episode(episode.id), "episode"), requester_token
            )
            self._tasks.start_task(self._run_download(original, episode))
        if original.state == "downloading":
            self._store.retries.clear_failures(episode.id)
        return original

    async def download_queued_episodes(self) -> None:
        while not self._retention.is_storage_full and (episode := self._store.episodes.get_next_download()):
            if self._retention.free_disk_space():
                await self._run_download(self._originals.create_original(episode), episode)

    def _require_disk_space(self) -> None:
        if not self._retention.free_disk_space():
            raise StorageFullError("Insufficient disk space for audio. Free disk space or increase SKIPCAST_DISK_GB.")

    async def _run_download(self, original: Original, episode: Episode) -> None:
        semaphore = self._semaphores[original.demand.requester_token]
        try:
            was_queued = semaphore.locked()
            async with semaphore:
                if was_queued:
                    self._require_disk_space()
                await self._download_with_current_url(original, episode)
        except DownloadCancelledError:
            self._originals.discard_original(
                original.id, "The download was cancelled because no client was reading it."
            )
        except Exception as error:
            if isinstance(error, MixedFormatError):
                self._context.mixed_format_ids.add(episode.id)
            error_message = _describe_error(error)
            log.warning(
                "Download of episode %s failed: %s",
                episode.id,
                error_message,
                exc_info=error_message == _INTERNAL_ERROR,
            )
            self._originals.discard_original(original.id, error_message)
            self._store.retries.record_failure(episode.id, error_message, _get_min_retry_delay(error))

    async def _download_with_current_url(self, original: Original, episode: Episode) -> None:
        """Download `episode`. If its URL is refused, poll the feed and retry, since signed URLs expire."""
        try:
            await Download(original, self._context).download_episode(episode)
        except HttpStatusError as error:
            has_started = original.download.stored_bytes or original.download.max_bytes
            feed = self._store.feeds.get_feed(episode.feed_id)
            if has_started or not feed or error.status_code not in EXPIRED_URL_STATUSES:
                raise
            if not episode.error or abs(time.time() - feed.checked_at) > MIN_REPOLL_SECONDS:
                await asyncio.wait([self._start_poll(feed)])
            current_episode = self._store.episodes.get_episode(episode.id)
            if not current_episode or current_episode.item.url == episode.item.url:
                raise
            await Download(original, self._context).download_episode(current_episode)


def _get_min_retry_delay(error: Exception) -> float:
    return math.inf if isinstance(error, LimitError) else getattr(error, "retry_after_seconds", None) or 0


def _describe_error(error: Exception) -> str:
    if isinstance(error, OSError | sqlite3.OperationalError):
        return f"The audio could not be stored: {getattr(error, 'strerror', error)}."
    return str(error) if isinstance(error, SkipcastError) else _INTERNAL_ERROR
