"""Renders the feeds that listeners' apps fetch, in threads, and caches them."""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from functools import cache, partial

from anyio import CapacityLimiter
from cachetools import LRUCache

from skipcast.app import rss
from skipcast.app.editions.builder import LIVE_SETTINGS_KEY
from skipcast.app.feeds.covers import get_cover_version
from skipcast.app.feeds.holds import update_holds
from skipcast.app.http.urls import SubscriptionUrls
from skipcast.app.store import Store
from skipcast.app.store.editions import parse_time_mapping
from skipcast.app.store.episodes import ListingRow
from skipcast.app.store.listeners import Listener, Subscription

CACHE_BYTES = 8 << 20

EtagPredicate = Callable[[str], bool]  # Whether the client already has the document with this ETag.
RenderedFeed = tuple[str, bytes | None]  # The ETag, and the document unless the client has it.


class FeedRenderer:
    def __init__(self, store: Store, is_worker_expected: Callable[[], bool]) -> None:
        self._store, self._render_limiter = store, CapacityLimiter(2)
        self._is_worker_expected = is_worker_expected
        self._etags_by_token: dict[str, tuple[Hashable, str]] = {}  # Values are (cache key, ETag).
        # A document larger than CACHE_BYTES evicts all other entries.
        self._document_cache = LRUCache[str, bytes](CACHE_BYTES, lambda document: min(len(document), CACHE_BYTES))

    async def render_feed(self, urls: SubscriptionUrls, is_cached: EtagPredicate) -> RenderedFeed:
        render_document = partial(_render_subscription_feed, urls=urls)
        cache_key = self._update_cache_key(urls)
        return await self._get_or_render_feed(urls.subscription.token, cache_key, is_cached, render_document)

    async def render_combined_feed(self, base_url: str, listener: Listener, is_cached: EtagPredicate) -> RenderedFeed:
        subscription_urls = [
            SubscriptionUrls(base_url, subscription)
            for subscription in self._store.listeners.list_subscriptions(listener)
        ]
        render_document = partial(
            _render_combined_document, base_url=base_url, listener=listener, subscription_urls=subscription_urls
        )
        return await self._get_or_render_feed(
            listener.token, (base_url, *map(self._update_cache_key, subscription_urls)), is_cached, render_document
        )

    async def _get_or_render_feed(
        self, token: str, cache_key: Hashable, is_cached: EtagPredicate, render_document: Callable[[Store], bytes]
    ) -> RenderedFeed:
        def render_document_with_etag(store: Store) -> tuple[str, bytes]:
            document = render_document(store)
            return f'"{hashlib.sha256(document).hexdigest()[:32]}"', document

        previous_key, etag = self._etags_by_token.get(token, (None, ""))
        if cache_key == previous_key and is_cached(etag):
            return etag, None
        if cache_key != previous_key or not (document := self._document_cache.get(etag)):
            etag, document = await self._store.run_query_in_thread(render_document_with_etag, self._render_limiter)
            self._etags_by_token[token], self._document_cache[etag] = (cache_key, etag), document
        return etag, None if is_cached(etag) else document

    def _update_cache_key(self, urls: SubscriptionUrls) -> Hashable:
        """Release ended holds, and return the cache key. SQL triggers increment `changes` for any other input."""
        feed = urls.subscription.feed
        held_ids = update_holds(self._store, feed.id, self._is_worker_expected())
        return urls.feed_url, feed.changes, urls.subscription.kinds, held_ids


def _render_subscription_feed(store: Store, urls: SubscriptionUrls) -> bytes:
    _mark_ready_episodes_shown(store, urls.subscription)
    store.db.execute("BEGIN")  # One snapshot, since a poll may commit between two reads.
    return _render_items(store, urls)


def _render_combined_document(
    store: Store, base_url: str, listener: Listener, subscription_urls: list[SubscriptionUrls]
) -> bytes:
    from skipcast.app.feeds.combined import MAX_EPISODES, render_combined_feed  # Defers loading feedgen.

    for urls in subscription_urls:
        _mark_ready_episodes_shown(store, urls.subscription)
    store.db.execute("BEGIN")
    positions_by_feed = defaultdict(list)
    for feed_id, position in store.episodes.list_newest_positions(listener.id, MAX_EPISODES):
        positions_by_feed[feed_id].append(position)
    urls_by_feed = {urls.subscription.feed.id: urls for urls in subscription_urls}
    documents = (
        (urls_by_feed[feed_id], _render_items(store, urls_by_feed[feed_id], positions_by_feed[feed_id]))
        for feed_id in positions_by_feed
        if feed_id in urls_by_feed
    )
    return render_combined_feed(base_url, listener, documents)


def _mark_ready_episodes_shown(store: Store, subscription: Subscription) -> None:
    """Mark a `ready_only` feed's finished episodes as shown in date order. Audiobookshelf skips backdated items."""
    if subscription.feed.options.ready_only:
        rows = store.episodes.list_listing_rows(subscription.feed.id, subscription.listener.id)
        pending_timestamps = (row.published or 0 for row in rows if row.analysis_requested and not row.is_processed)
        cutoff_timestamp = min(pending_timestamps, default=math.inf)
        store.episodes.mark_episodes_shown(
            row.id for row in rows if row.is_processed and not row.shown and (row.published or 0) <= cutoff_timestamp
        )


def _render_items(store: Store, urls: SubscriptionUrls, positions: Collection[int] | None = None) -> bytes:
    feed, listener = urls.subscription.feed, urls.subscription.listener
    rows = store.episodes.list_listing_rows(feed.id, listener.id)
    live_ids = store.editions.list_episode_ids_by_settings_key(LIVE_SETTINGS_KEY, listener.id, feed.id)

    @cache
    def get_listing(position: int) -> rss.EpisodeListing | None:
        row = rows[position]
        return _build_listing(store, row, urls, row.id in live_ids) if row.is_listed else None

    item_templates = store.templates.read_item_templates(feed.id, positions or range(len(rows)))
    cover_url = urls.get_cover_url(get_cover_version(feed))
    return rss.render_feed(store.templates.get_template(feed.id), item_templates, urls.feed_url, cover_url, get_listing)


def _build_listing(store: Store, row: ListingRow, urls: SubscriptionUrls, was_live: bool) -> rss.EpisodeListing:
    has_break_chapters = urls.subscription.feed.options.treatment == "chapters" and urls.subscription.kinds
    mapping = parse_time_mapping(row.time_mapping)
    version_key = mapping and json.dumps(
        [mapping.duration, mapping.cuts, mapping.removed, mapping.inserted, mapping.skips]
    )
    return rss.EpisodeListing(
        row.guid,
        urls.get_audio_url(row.id, row.video, row.revision),
        urls.get_attachments_url(row.id, row.revision, version_key),
        "" if row.video else urls.get_review_url(row.id),
        row.length,
        row.duration,
        mapping,
        # A live edition's tag was sent before its cuts were known, so the feed supplies its chapters.
        has_chapters=bool((has_break_chapters and not row.video) or (was_live and mapping)),
        has_transcript=bool(row.analysed_original_id and store.evidence.is_thorough(row.analysed_original_id)),
    )
