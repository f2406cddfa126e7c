"""Render one listener's feed from the shared template."""

import uuid
from collections.abc import Callable, Iterable
from functools import partial
from xml.sax.saxutils import escape

from skipcast.app.rss import extras, notes, timestamps, values
from skipcast.app.rss.credentials import Credentials
from skipcast.app.rss.elements import NAMESPACES
from skipcast.app.rss.identity import hash_guid
from skipcast.app.rss.model import EpisodeListing, Extras, FeedTemplate, ItemTemplate
from skipcast.app.rss.placeholders import fill_template

_PODCAST_GUID_NAMESPACE = uuid.UUID("ead4c236-bf58-58c6-a2c6-a6b28d128cb6")


def render_feed(
    template: FeedTemplate,
    item_templates: Iterable[ItemTemplate],
    feed_url: str,
    cover_url: str,
    get_listing: Callable[[int], EpisodeListing | None],
) -> bytes:
    """Return the feed as UTF-8, with the items for which `get_listing` returns a listing.

    URLs are inserted verbatim, in both attributes and CDATA sections, so they must not require XML escaping.
    """
    credentials = Credentials(template.secret_patterns)

    def get_show_value(name: str, argument: str) -> str:
        match name:
            case "audio":
                return listing.audio_url if (listing := get_listing(int(argument))) else "#"
            case "cover":
                return cover_url
            case "identity":
                return str(uuid.uuid5(_PODCAST_GUID_NAMESPACE, feed_url.split("://", 1)[-1].rstrip("/")))
        return feed_url

    def get_episode_value(item_template: ItemTemplate, listing: EpisodeListing, name: str, argument: str) -> str:
        match name:
            case "enclosure":
                return listing.audio_url
            case "guid":
                has_secret = credentials.matches_text(listing.guid)
                return escape(hash_guid(listing.guid, credentials) if has_secret else listing.guid)
            case "permalink":
                return "true" if escape(listing.guid) == argument else "false"
            case "length":
                return str(listing.length or argument)
            case "duration":
                return values.format_duration(listing.duration) if listing.duration else argument
            case "added_duration":
                return _render_duration(listing.duration) if listing.duration else ""
            case "time":
                return timestamps.retime_timestamp(argument, listing.time_mapping) if listing.time_mapping else argument
            case "note":
                return listing.review_url and notes.render_footer(
                    listing.time_mapping, listing.review_url, bool(argument)
                )
            case "extras":
                return extras.render_extras(Extras.model_validate_json(item_template.extras), listing)
        return get_show_value(name, argument)

    rendered_items = [
        fill_template(item_template.xml, partial(get_episode_value, item_template, listing))
        for item_template in item_templates
        if (listing := get_listing(item_template.position))
    ]
    head, tail = fill_template(template.head, get_show_value), fill_template(template.tail, get_show_value)
    return b"\n".join([head, *rendered_items, tail])


def _render_duration(seconds: float) -> str:
    return f'<itunes:duration xmlns:itunes="{NAMESPACES["itunes"]}">{values.format_duration(seconds)}</itunes:duration>'
