"""Rewrite a publisher's feed into a template that all listeners share."""

from collections.abc import Sequence

from lxml import etree

from skipcast.app.rss import extras, notes, parser, urls, values
from skipcast.app.rss.branding import apply_branding
from skipcast.app.rss.credentials import Credentials
from skipcast.app.rss.elements import Element, add_child, append_text, get_children, get_tag_name, serialise_tree
from skipcast.app.rss.links import UrlRewriter
from skipcast.app.rss.model import Channel, FeedTemplate, ItemTemplate
from skipcast.app.rss.paging import Page, merge_pages
from skipcast.app.rss.parser import ParsedEntry
from skipcast.app.rss.placeholders import encode_delimiters, make_placeholder
from skipcast.app.rss.pruning import prune_elements
from skipcast.app.rss.relinking import Relinker
from skipcast.app.rss.sources import has_media_enclosure
from skipcast.core.errors import FeedError, LimitError

MAX_EPISODES = 30_000

# Apps reject a length of zero but do not verify other values, so the default is 30 minutes at 128 kbit/s.
_TYPICAL_DURATION_SECONDS = 1800
_TYPICAL_BYTES_PER_SECOND = 16_000

_ITEM_BOUNDARY = make_placeholder("item")


def parse_feed(document: bytes, url: str, former_urls: Sequence[str] = ()) -> Channel:
    """Parse a single-page feed. See `parse_pages`."""
    return parse_pages([Page(url, None, document)], url, former_urls)


def parse_pages(pages: Sequence[Page], url: str, former_urls: Sequence[str]) -> Channel:
    """Parse the `pages` of the feed at `url`. Raise FeedError if they have items but no episodes.

    Credentials in `former_urls`, the feed's earlier URLs, are redacted too.
    """
    channel, feed_urls = merge_pages(pages), [url, *former_urls]
    item_elements = parser.list_item_elements(channel)
    if len(item_elements) > MAX_EPISODES:
        raise LimitError(f"The feed exceeds the limit of {MAX_EPISODES:,} episodes.")
    credentials, fields = Credentials.from_feed(channel, feed_urls), get_children(channel)
    entries = parser.parse_entries(channel, url, credentials)
    if item_elements and not entries:
        raise FeedError(
            "This feed has no episodes with audio or video in a supported format. It may be a text-only feed."
        )
    unsupported_count = sum(map(has_media_enclosure, set(item_elements) - {entry.element for entry in entries}))
    title, author = parser.parse_title(fields, credentials), parser.parse_author(fields, credentials)
    new_feed_url, cover_url = parser.parse_new_feed_url(fields, url), parser.find_cover_url(channel, url)
    template, item_templates = _build_templates(channel, entries, feed_urls, credentials)
    return Channel(
        title,
        new_feed_url,
        [entry.item for entry in entries],
        unsupported_count,
        author,
        cover_url,
        template,
        item_templates,
    )


def _build_templates(
    channel: Element, entries: list[ParsedEntry], feed_urls: list[str], credentials: Credentials
) -> tuple[FeedTemplate, list[ItemTemplate]]:
    root, feed_url = channel.getroottree().getroot(), feed_urls[0]
    item_elements = [entry.element for entry in entries]
    rewriter = UrlRewriter(entries, [*feed_urls, *_get_declared_feed_urls(channel)], credentials)
    extras_per_item = [extras.parse_extras(item, feed_url, rewriter, credentials) for item in item_elements]

    prune_elements(channel)
    audio_urls = {item: make_placeholder("audio", index) for index, item in enumerate(item_elements)}
    Relinker(rewriter, audio_urls).relink_element(root, feed_url)
    public_cover_url = apply_branding(channel, item_elements, feed_url)
    for entry, item_extras in zip(entries, extras_per_item, strict=True):
        item_extras.noted = notes.insert_placeholders(entry.element, entry.item.duration)
        _set_guid(entry)
        _set_enclosure(entry)
        append_text(entry.element, make_placeholder("extras"))
    for item in item_elements:
        item.addprevious(etree.Comment(_ITEM_BOUNDARY))
        item.addnext(etree.Comment(_ITEM_BOUNDARY))

    head, *xml_parts = map(encode_delimiters, serialise_tree(root).split(f"<!--{_ITEM_BOUNDARY}-->".encode()))
    item_templates = [
        ItemTemplate(index, xml.rstrip(), item_extras.model_dump_json(exclude_defaults=True))
        for index, (xml, item_extras) in enumerate(zip(xml_parts[::2], extras_per_item, strict=True))
    ]
    tail = b"".join(part for part in xml_parts[1::2] if not part.isspace())
    return FeedTemplate(head, tail, credentials.patterns, public_cover_url), item_templates


def _get_declared_feed_urls(channel: Element) -> list[str]:
    """Return the feed URLs that the publisher declares, which may differ from the fetched URL."""
    return [
        child.get("href", child.text or "").strip()
        for child in channel
        if get_tag_name(child) == "itunes:new-feed-url" or child.get("rel") == "self"
    ]


def _set_guid(entry: ParsedEntry) -> None:
    is_atom = get_tag_name(entry.element) == "entry"
    field_name = "id" if is_atom else "guid"
    if (field := _get_unpruned_field(entry, field_name)) is None:
        field = add_child(entry.element, field_name)
    if not is_atom:
        # Apps open a permalink guid as the episode's web page.
        page_url = (field.text or "").strip()
        is_page = urls.is_http_url(page_url) and field.get("isPermaLink", "true").lower() != "false"
        field.set("isPermaLink", make_placeholder("permalink", page_url) if is_page else "false")
    del field[:]
    field.text = make_placeholder("guid")


def _set_enclosure(entry: ParsedEntry) -> None:
    item, url_placeholder = entry.item, make_placeholder("enclosure")
    estimated_bytes = int((item.duration or _TYPICAL_DURATION_SECONDS) * _TYPICAL_BYTES_PER_SECOND) or 1
    is_atom = get_tag_name(entry.element) == "entry"
    # Insert before any attached image, since some apps use the first enclosure regardless of its type.
    attachment = entry.element.find("enclosure")
    index = None if attachment is None else entry.element.index(attachment)
    enclosure = add_child(entry.element, "link" if is_atom else "enclosure", position=index)
    enclosure.attrib.update({"rel": "enclosure", "href": url_placeholder} if is_atom else {"url": url_placeholder})
    enclosure.set("length", make_placeholder("length", item.length or estimated_bytes))
    enclosure.set("type", item.media_type if item.video else "audio/mpeg")
    for field_name in ("itunes:duration", "duration"):
        if (field := _get_unpruned_field(entry, field_name)) is not None:
            text = field.text or ""
            field.text = make_placeholder("duration", text if values.parse_duration(text.strip()) else "")
    if _get_unpruned_field(entry, "itunes:duration") is not None:
        return
    if item.duration:
        field = add_child(entry.element, "itunes:duration")
        field.text = make_placeholder("duration", values.format_duration(item.duration))
    else:
        append_text(entry.element, make_placeholder("added_duration"))


def _get_unpruned_field(entry: ParsedEntry, field_name: str) -> Element | None:
    field = entry.fields.get(field_name)
    return field if field is not None and get_tag_name(field) == field_name else None
