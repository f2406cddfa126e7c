"""Decides whether a feed follows its publisher to a new URL."""

from dataclasses import replace

import httpx2

from skipcast.app import rss
from skipcast.app.net.fetch import is_same_site
from skipcast.app.rss.identity import has_similar_size
from skipcast.app.rss.urls import get_file_key
from skipcast.app.store.feeds import Feed


def set_feed_url(feed: Feed, url: str) -> Feed:
    """Return a copy of `feed` at `url`, with no cached document."""
    former_urls = [former_url for former_url in dict.fromkeys([*feed.former_urls, feed.url]) if former_url != url]
    return replace(feed, url=url, former_urls=former_urls, digest="")


def move_feed(feed: Feed, url: str) -> Feed:
    """Return `feed` at the new `url`. A private feed that points to its public version is unchanged."""
    try:
        old_url, new_url = httpx2.URL(feed.url), httpx2.URL(url)
    except httpx2.InvalidURL:
        return feed
    if old_url.userinfo and not new_url.userinfo and is_same_site(old_url, new_url):
        new_url = new_url.copy_with(userinfo=old_url.userinfo)
    if new_url == old_url or (rss.is_private_url(feed.url) and not rss.is_private_url(str(new_url))):
        return feed
    return set_feed_url(feed, str(new_url))


def is_continuation(items: list[rss.Item], new_items: list[rss.Item]) -> bool:
    """Return whether the feed of `new_items` can replace that of `items` without loss.

    A paid feed may name its free version as `itunes:new-feed-url`, and its URL need not look private. So every episode
    must be in the new feed, either as the same file or, once the old feed has fallen behind, with a similar size.
    """
    items_by_id = {str(index): item for index, item in enumerate(items)}
    matches = zip(rss.match_episodes(items_by_id, new_items), new_items, strict=True)
    pairs = [(items_by_id[item_id], new_item) for item_id, new_item in matches if item_id]
    is_behind = has_newer_item(items, new_items)
    return len(pairs) == len(items) and all(
        get_file_key(item.url) == get_file_key(new_item.url) or (is_behind and has_similar_size(item, new_item))
        for item, new_item in pairs
    )


def has_newer_item(items: list[rss.Item], new_items: list[rss.Item]) -> bool:
    latest_timestamp = max((item.published or 0 for item in items), default=0)
    return any((item.published or 0) > latest_timestamp for item in new_items)
