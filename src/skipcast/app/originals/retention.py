"""Evicts expired originals, and the least recently used ones when disk space is low."""

import logging
import shutil
import time

from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.store import Store
from skipcast.app.store.originals import OriginalUsage
from skipcast.core.settings import Settings

DAY_SECONDS = 24 * 3600
PLAYBACK_GRACE_SECONDS = DAY_SECONDS  # An original is exempt from eviction for this period after a request.
RESERVED_DISK_BYTES = 200 * 10**6  # Disk space left free for the database.

log = logging.getLogger(__name__)


class RetentionService:
    def __init__(self, settings: Settings, store: Store, originals: OriginalRepository) -> None:
        self._settings, self._store, self._originals = settings, store, originals
        self.is_storage_full = False

    async def evict_expired_originals(self) -> None:
        self._originals.remove_orphans()
        for usage in self._list_eviction_candidates():
            if self._has_expired(usage):
                self._evict_original(usage)
        self.free_disk_space()

    def free_disk_space(self) -> bool:
        """Evict originals until there is enough disk space to start a download. Return True on success."""
        bytes_by_id = self._originals.measure_file_sizes()
        free_bytes = shutil.disk_usage(self._settings.data).free - RESERVED_DISK_BYTES
        available_bytes = min(self._settings.disk_gb * 10**9 - bytes_by_id.total(), free_bytes)
        for original in self._originals.list_active_originals():
            if original.is_downloading:
                expected_bytes = original.download.max_bytes or original.download.declared_bytes or 0
                available_bytes -= max(0, expected_bytes - bytes_by_id[original.id])
        for usage in self._list_eviction_candidates() if available_bytes <= 0 else []:
            self._evict_original(usage)
            if (available_bytes := available_bytes + bytes_by_id[usage.id]) > 0:
                break
        self.is_storage_full = available_bytes <= 0
        return not self.is_storage_full

    def _list_eviction_candidates(self) -> list[OriginalUsage]:
        """Return usage records in eviction order. Corrected originals are labelled data, so they sort last."""
        active_ids = {original.id for original in self._originals.list_active_originals()}
        idle_records = [
            usage
            for usage in self._store.originals.list_usage_records()
            if not (usage.is_queued or usage.id in active_ids)
        ]
        evictable_records = [
            usage
            for usage in idle_records
            if not usage.was_played or usage.used_at < time.time() - PLAYBACK_GRACE_SECONDS
        ]
        return sorted(evictable_records, key=lambda usage: (usage.is_corrected, usage.used_at))

    def _has_expired(self, usage: OriginalUsage) -> bool:
        if usage.is_corrected or usage.used_at > time.time() - self._settings.keep_days * DAY_SECONDS:
            return False
        feed = self._store.feeds.get_feed(usage.feed_id)
        prefetch_count = feed.options.prefetch if feed else 0
        return not (
            prefetch_count and usage.episode_id in self._store.episodes.list_newest_ids(usage.feed_id, prefetch_count)
        )

    def _evict_original(self, usage: OriginalUsage) -> None:
        log.info("Evicting the audio of episode %s", usage.episode_id)
        self._originals.discard_original(usage.id)
        self._store.episodes.cancel_analysis(usage.episode_id)
