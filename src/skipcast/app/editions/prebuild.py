"""Rebuilds unserved editions when their listener's settings or preferences change."""

import logging

from skipcast.app.editions.builder import EditionBuilder, build_settings_key
from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.runtime.tasks import Signal
from skipcast.app.store import Store
from skipcast.app.store.feeds import Feed
from skipcast.app.store.listeners import Subscription

log = logging.getLogger(__name__)


class EditionPrebuilder:
    def __init__(
        self, store: Store, originals: OriginalRepository, builder: EditionBuilder, outdated_signal: Signal
    ) -> None:
        self._store, self._originals, self._builder, self._outdated_signal = store, originals, builder, outdated_signal
        for feed in store.feeds.list_feeds():  # The `mtbfp` setting may have changed since the last start.
            self.invalidate_feed(feed)

    async def build_missing_editions(self) -> None:
        failed_ids: set[str] = set()
        while episode_ids := [
            episode_id for episode_id in self._store.editions.list_unbuilt_episode_ids() if episode_id not in failed_ids
        ]:
            for episode_id in episode_ids:
                try:
                    await self._build_episode_editions(episode_id)
                except Exception:  # Each episode is a job, whose failure must not block the others.
                    log.exception("Building the editions of episode %s failed", episode_id)
                    failed_ids.add(episode_id)

    async def _build_episode_editions(self, episode_id: str) -> None:
        if not (original := await self._originals.load_original(episode_id)):
            self._originals.remove_orphans()
        elif original.state == "ready":
            await self._builder.build_subscriber_editions(original)

    def invalidate_feed(self, feed: Feed) -> None:
        for subscription in self._store.listeners.list_feed_subscriptions(feed.id):
            self.invalidate_subscription(subscription)
        self._outdated_signal.notify_waiters()

    def invalidate_subscription(self, subscription: Subscription) -> None:
        """Remove the unserved editions whose settings key differs from the current key of `subscription`."""
        settings_key = build_settings_key(subscription, self._originals.get_policy(subscription.feed))
        self._store.editions.remove_outdated_editions(subscription.listener.id, subscription.feed.id, settings_key)
        self._outdated_signal.notify_waiters()
