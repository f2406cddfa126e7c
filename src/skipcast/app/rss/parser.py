"""Parse the metadata of a feed's show and episodes."""

from typing import NamedTuple

from skipcast.app.rss import urls, values
from skipcast.app.rss.credentials import ARTWORK_ELEMENTS, Credentials, get_artwork_url
from skipcast.app.rss.elements import Element, get_children, get_first_text, get_tag_name
from skipcast.app.rss.model import Item
from skipcast.app.rss.sources import MediaFile, find_media_files

_DATE_FIELDS = ("pubdate", "published", "dc:date", "issued", "updated", "modified")


class ParsedEntry(NamedTuple):
    """An item and its source XML element."""

    item: Item
    element: Element
    fields: dict[str, Element]
    media_files: list[MediaFile]


def parse_new_feed_url(fields: dict[str, Element], feed_url: str) -> str | None:
    new_url = (
        urls.resolve_url(reference, feed_url) if (reference := get_first_text(fields, "itunes:new-feed-url")) else ""
    )
    return urls.inherit_credentials(feed_url, new_url) if urls.is_http_url(new_url) else None


def parse_title(fields: dict[str, Element], credentials: Credentials) -> str:
    return credentials.redact_text(" ".join(get_first_text(fields, "title", "itunes:title").split()))


def parse_author(fields: dict[str, Element], credentials: Credentials) -> str:
    author_fields = get_children(fields["author"]) if "author" in fields else {}
    text = get_first_text(author_fields, "name") or get_first_text(fields, "itunes:author", "dc:creator", "author")
    return credentials.redact_text(" ".join(text.split()))


def find_cover_url(channel: Element, feed_url: str) -> str:
    images = [child for child in channel if get_tag_name(child) in ARTWORK_ELEMENTS]
    images.sort(key=lambda image: ARTWORK_ELEMENTS.index(get_tag_name(image)))
    references = filter(None, map(get_artwork_url, images))
    return next(filter(urls.is_http_url, (urls.resolve_url(reference, feed_url) for reference in references)), "")


def parse_entries(channel: Element, feed_url: str, credentials: Credentials) -> list[ParsedEntry]:
    return [
        _parse_entry(element, media_files, credentials)
        for element in list_item_elements(channel)
        if (media_files := find_media_files(element, feed_url))
    ]


def list_item_elements(channel: Element) -> list[Element]:
    return [child for child in channel if get_tag_name(child) in ("item", "entry")]


def _parse_entry(element: Element, media_files: list[MediaFile], credentials: Credentials) -> ParsedEntry:
    fields = get_children(element)
    primary_file = media_files[0]
    item = Item(
        guid=get_first_text(fields, "guid", "id"),
        title=parse_title(fields, credentials),
        published=values.parse_date(get_first_text(fields, *_DATE_FIELDS)),
        url=primary_file.url,
        media_type=primary_file.media_type,
        length=primary_file.length,
        duration=values.parse_duration(get_first_text(fields, "itunes:duration", "duration"))
        or next(
            (media_file.duration for media_file in media_files if media_file.duration and not media_file.is_secondary),
            None,
        ),
        video=primary_file.is_video,
    )
    return ParsedEntry(item, element, fields, media_files)
