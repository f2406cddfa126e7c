"""Merges a listener's rendered feeds into one."""

from collections.abc import Iterable
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any

from feedgen.ext.base import BaseEntryExtension, BaseExtension  # type: ignore[import-untyped]
from feedgen.feed import FeedGenerator  # type: ignore[import-untyped]

from skipcast.app.feeds.covers import get_cover_version
from skipcast.app.http.urls import SubscriptionUrls, get_combined_cover_url, get_combined_feed_url
from skipcast.app.rss import Credentials, parser
from skipcast.app.rss.branding import BLOCK_TAGS
from skipcast.app.rss.document import load_channel
from skipcast.app.rss.elements import NAMESPACES, Element, add_child, get_first_text, get_tag_name
from skipcast.app.store.listeners import Listener
from skipcast.core.text import strip_unprintable

MAX_EPISODES = 300

_COPIED_TAGS = {"itunes:duration", "itunes:explicit", "podcast:chapters", "podcast:transcript", "psc:chapters"}
_DESCRIPTION_TAGS = ("content:encoded", "content", "description", "summary", "itunes:summary", "media:description")
_MAX_TIMESTAMP = 2**33  # Feeds contain dates outside the range of `datetime`.


class _ChannelExtension(BaseExtension):  # type: ignore[misc]
    def extend_ns(self) -> dict[str, str]:
        return {prefix: NAMESPACES[prefix] for prefix in ("podcast", "psc")}

    def extend_rss(self, root: Element) -> None:
        for tag, value in BLOCK_TAGS.items():
            add_child(root[0], tag).text = value


class _PassthroughExtension(BaseEntryExtension):  # type: ignore[misc]
    """Appends elements that feedgen has no API for."""

    elements: list[Element]

    def extend_rss(self, item: Element) -> None:
        item.extend(self.elements)


def render_combined_feed(
    base_url: str, listener: Listener, rendered_feeds: Iterable[tuple[SubscriptionUrls, bytes]]
) -> bytes:
    """Merge `rendered_feeds`, newest episode first. Each feed contains only the episodes to include."""
    listener_name, feed_url = strip_unprintable(listener.name), get_combined_feed_url(base_url, listener)
    generator = FeedGenerator()
    generator.load_extension("podcast")
    generator.register_extension("passthrough", _ChannelExtension, _PassthroughExtension)
    generator.title(f"{listener_name}: all shows (Skipcast)" if listener_name else "All shows (Skipcast)")
    generator.description("The newest episodes of your shows.")
    generator.link(href=feed_url, rel="self")
    generator.podcast.itunes_image(get_combined_cover_url(base_url, listener))
    entries = [
        (entry, urls)
        for urls, document in rendered_feeds
        for entry in parser.parse_entries(load_channel(document), feed_url, Credentials([]))
    ]
    entries.sort(key=lambda pair: _to_datetime(pair[0].item.published), reverse=True)
    for entry, urls in entries:
        _copy_entry(entry, generator.add_entry(order="append"), urls)
    # feedgen's default is the current time, which would change the ETag.
    generator.lastBuildDate(_to_datetime(entries[0][0].item.published if entries else None))
    return bytes(generator.rss_str())


def _copy_entry(source_entry: parser.ParsedEntry, target_entry: Any, urls: SubscriptionUrls) -> None:
    item, source_feed = source_entry.item, urls.subscription.feed
    target_entry.title(": ".join(filter(None, [source_feed.title, item.title])) or "Untitled")
    target_entry.guid(f"{source_feed.id}:{item.guid}", permalink=False)  # Many shows number their guids from 1.
    target_entry.description(get_first_text(source_entry.fields, *_DESCRIPTION_TAGS) or None)
    target_entry.enclosure(item.url, str(item.length), item.media_type)
    if item.published is not None:
        target_entry.pubDate(_to_datetime(item.published))
    target_entry.podcast.itunes_author(source_feed.author or None)
    target_entry.podcast.itunes_image(urls.get_cover_url(get_cover_version(source_feed)))
    target_entry.passthrough.elements = [
        deepcopy(child) for child in source_entry.element if get_tag_name(child) in _COPIED_TAGS
    ]


def _to_datetime(timestamp: float | None) -> datetime:
    return datetime.fromtimestamp(min(max(timestamp or 0, 0), _MAX_TIMESTAMP), UTC)
