"""Parse a publisher's feed, match its episodes between polls, and rewrite it for podcast apps. No I/O."""

from skipcast.app.rss.credentials import Credentials, is_private_url
from skipcast.app.rss.identity import get_public_guid, match_episodes
from skipcast.app.rss.model import Channel, EpisodeListing, Extras, FeedTemplate, Item, ItemTemplate
from skipcast.app.rss.paging import Page, PageLinks, parse_links
from skipcast.app.rss.rendering import render_feed
from skipcast.app.rss.rewriting import parse_feed, parse_pages

__all__ = [
    "Channel",
    "Credentials",
    "EpisodeListing",
    "Extras",
    "FeedTemplate",
    "Item",
    "ItemTemplate",
    "Page",
    "PageLinks",
    "get_public_guid",
    "is_private_url",
    "match_episodes",
    "parse_feed",
    "parse_links",
    "parse_pages",
    "render_feed",
]
