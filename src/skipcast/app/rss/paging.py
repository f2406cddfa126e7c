"""Read a page's links to other documents, and merge the pages of a feed (RFC 5005)."""

from collections.abc import Sequence
from typing import NamedTuple

from skipcast.app.rss import parser, urls
from skipcast.app.rss.document import load_channel
from skipcast.app.rss.elements import Element, get_children, get_first_text, get_tag_name
from skipcast.app.rss.sources import find_media_files, resolve_reference
from skipcast.app.rss.xml_limits import check_markup_count


class Page(NamedTuple):
    url: str
    charset: str | None  # From Content-Type.
    document: bytes


class PageLinks(NamedTuple):
    next_url: str | None
    new_feed_url: str | None


def parse_links(page: Page) -> PageLinks:
    channel = load_channel(page.document, page.charset)
    next_urls = (
        urls.inherit_credentials(page.url, resolve_reference(reference, link, page.url))
        for link in channel
        if get_tag_name(link).endswith("link")
        and link.get("rel", "").strip().lower() in ("next", "prev-archive")
        and (reference := link.get("href", "").strip())
    )
    return PageLinks(next(next_urls, None), parser.parse_new_feed_url(get_children(channel), page.url))


def merge_pages(pages: Sequence[Page]) -> Element:
    """Return the channel of the first of `pages`, with the items of the others appended."""
    check_markup_count(*(page.document for page in pages))
    channel = load_channel(pages[0].document, pages[0].charset)
    if len(pages) == 1:
        return channel
    # Pages overlap when an episode is published between two requests.
    seen_keys = {_get_item_key(item, pages[0].url) for item in parser.list_item_elements(channel)}
    for page in pages[1:]:
        for item in parser.list_item_elements(load_channel(page.document, page.charset)):
            if (key := _get_item_key(item, page.url)) not in seen_keys:
                seen_keys.add(key)
                item.base = urls.resolve_url(item.base or "", page.url)
                channel.append(item)
    return channel


def _get_item_key(item: Element, page_url: str) -> tuple[str, ...]:
    fields = get_children(item)
    file_keys = (urls.get_file_key(media_file.url) for media_file in find_media_files(item, page_url))
    return get_first_text(fields, "guid", "id"), get_first_text(fields, "title"), *file_keys
