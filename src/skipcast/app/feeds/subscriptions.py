"""Adds, changes and removes feeds, and listeners' subscriptions to them."""

import asyncio
import re
from dataclasses import dataclass

from pydantic import Field

from skipcast.app.editions.prebuild import EditionPrebuilder
from skipcast.app.feeds.poller import FeedPoller, request_prefetch
from skipcast.app.feeds.search import PodcastDirectory
from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.runtime.errors import require_resource
from skipcast.app.runtime.tasks import Signal
from skipcast.app.store import Store
from skipcast.app.store.feeds import Feed, Options
from skipcast.app.store.listeners import Listener, Subscription, ValidListenerName

_APP_SCHEME = re.compile(r"^(?:feed|podcast|itpc|pcast):(?://)?", re.I)
_SCHEMELESS_URL = re.compile(r"(?:[^\s/@]+@)?[\w.-]+\.\w+(?::\d+)?[/?]\S+")
_PROXIED_FEED_PATH = re.compile(r"/f/([\w-]+)/feed\.xml$")


class NewFeed(Options):
    url: str = Field(max_length=4096, description="A feed's URL, or a link to a show on Apple Podcasts.")
    listener: ValidListenerName = Field("", description="The listener name. Each has separate URLs and editions.")


class FeedUpdate(Options):
    url: str | None = Field(None, max_length=4096, description="The publisher's new URL. Listeners' URLs are kept.")


@dataclass(frozen=True)
class SubscriptionService:
    store: Store
    poller: FeedPoller
    originals: OriginalRepository
    prebuilder: EditionPrebuilder
    directory: PodcastDirectory
    work_signal: Signal

    def list_feeds(self) -> list[Feed]:
        return self.store.feeds.list_feeds()

    def get_feed(self, feed_id: str) -> Feed:
        return require_resource(self.store.feeds.get_feed(feed_id), "feed")

    def get_latest_dates(self) -> dict[str, float | None]:
        """Return the newest publication time for each feed id."""
        return self.store.statistics.get_latest_episode_dates()

    async def subscribe_listener(self, raw_url: str, listener_name: str, options: Options) -> Subscription:
        """Subscribe a listener to a feed URL or an Apple Podcasts link. `options` applies only to a new feed."""
        url = normalise_feed_url(raw_url)
        # An OPML export from a podcast app also lists the feeds proxied by this server.
        if (match := _PROXIED_FEED_PATH.search(url)) and (subscription := self.find_subscription_by_token(match[1])):
            feed = subscription.feed
        else:
            feed = await self.poller.add_feed(await self.directory.resolve_feed_url(url), options)
        return self.add_subscription(self.get_feed(feed.id), self.store.listeners.get_or_create_listener(listener_name))

    async def update_options(self, feed_id: str, option_updates: Options) -> None:
        """Apply the fields of `option_updates` that are set."""
        feed = self.get_feed(feed_id)
        options = feed.options.model_copy(update=option_updates.model_dump(exclude_unset=True))
        if options.model_dump() != feed.options.model_dump():
            feed.options = options
            self.store.feeds.set_options(feed)
            self.prebuilder.invalidate_feed(feed)
        self.prefetch_newest_episodes(feed)
        for original in self.originals.list_active_originals():
            await self.originals.load_original(original.episode_id)  # Decodes its evidence with the new policy.

    def prefetch_newest_episodes(self, feed: Feed) -> None:
        request_prefetch(self.store, feed)
        self.work_signal.notify_waiters()

    async def change_feed_url(self, feed_id: str, raw_url: str) -> None:
        await self.poller.change_feed_url(feed_id, await self.directory.resolve_feed_url(normalise_feed_url(raw_url)))

    async def refresh_feed(self, feed_id: str) -> Feed:
        await asyncio.wait([self.poller.start_poll(self.get_feed(feed_id))])
        return self.get_feed(feed_id)

    def remove_feed(self, feed_id: str) -> None:
        self.originals.remove_feed(self.get_feed(feed_id))

    def list_subscriptions(self, listener: Listener) -> list[Subscription]:
        return self.store.listeners.list_subscriptions(listener)

    def list_subscribers(self, feed_id: str) -> list[Subscription]:
        return self.store.listeners.list_feed_subscriptions(feed_id)

    def find_subscription_by_token(self, token: str) -> Subscription | None:
        return self.store.listeners.get_subscription(token)

    def find_subscription(self, feed_id: str, listener_name: str | None) -> Subscription | None:
        """Return the named listener's subscription. If `listener_name` is None, return the oldest or None."""
        if listener_name is None:
            return self.store.listeners.get_oldest_subscription(self.get_feed(feed_id))
        matches = (
            subscription
            for subscription in self.list_subscribers(feed_id)
            if subscription.listener.name == listener_name
        )
        return require_resource(next(matches, None), "listener of this feed")

    def add_subscription(self, feed: Feed, listener: Listener) -> Subscription:
        subscription = self.store.listeners.add_subscription(feed, listener)
        self.prebuilder.invalidate_subscription(subscription)
        return subscription

    def remove_subscription(self, feed_id: str, listener: Listener) -> None:
        matches = (
            subscription for subscription in self.list_subscriptions(listener) if subscription.feed.id == feed_id
        )
        self.store.listeners.remove_subscription(require_resource(next(matches, None), "subscription"))


def normalise_feed_url(raw_url: str) -> str:
    """Return `raw_url` with https in place of a podcast app's URL scheme or a missing scheme."""
    url, has_app_scheme = _APP_SCHEME.subn("", raw_url.strip())
    has_web_scheme = url.lower().startswith(("http://", "https://"))
    return f"https://{url}" if _SCHEMELESS_URL.fullmatch(url) or (has_app_scheme and not has_web_scheme) else url
