"""Discards an original when its publisher replaces the episode's audio."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.originals.retention import PLAYBACK_GRACE_SECONDS
from skipcast.app.rss import Item
from skipcast.app.rss.urls import get_file_key, get_file_name
from skipcast.app.store import Store

MIN_REAL_LENGTH_BYTES = 1000  # Some publishers state a placeholder length, such as 1.

_VERSION_PARAMETER = re.compile(r"[?&](?:v|ver|version|rev|revision|updated)=([^&#]*)")


@dataclass(frozen=True)
class ReplacementDetector:
    _store: Store
    _originals: OriginalRepository

    @contextmanager
    def watch_feed(self, feed_id: str) -> Iterator[None]:
        """Discard each original of `feed_id` whose enclosure is replaced within the `with` block."""
        previous_items = self._get_downloaded_items(feed_id)
        yield
        for original_id, item in self._get_downloaded_items(feed_id).items():
            if is_enclosure_replaced(previous_items.get(original_id, item), item):
                self._originals.discard_original(original_id, "The publisher replaced the episode's audio.")

    def _get_downloaded_items(self, feed_id: str) -> dict[str, Item]:
        """Return the feed items by original id, except where a listener may resume or no audio has arrived."""
        return {
            usage.id: episode.item
            for usage in self._store.originals.list_usage_records()
            if usage.feed_id == feed_id
            and not (usage.was_played and usage.used_at > time.time() - PLAYBACK_GRACE_SECONDS)
            and self._originals.get_path(usage.id).exists()
            and (episode := self._store.episodes.get_episode(usage.episode_id))
        }


def is_enclosure_replaced(old_item: Item, new_item: Item) -> bool:
    """Return whether `new_item` names another file. With equal lengths, only the file names are compared."""
    if _VERSION_PARAMETER.findall(old_item.url) != _VERSION_PARAMETER.findall(new_item.url):
        return True
    old_key, new_key = get_file_key(old_item.url), get_file_key(new_item.url)
    if min(old_item.length or 0, new_item.length or 0) < MIN_REAL_LENGTH_BYTES:
        return old_key != new_key
    return old_item.length != new_item.length or get_file_name(old_key) != get_file_name(new_key)
