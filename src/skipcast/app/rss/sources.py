"""Find and rank the media files of an item."""

from collections.abc import Iterator
from typing import NamedTuple

from skipcast.app.rss import urls, values
from skipcast.app.rss.elements import Element, get_attributes, get_tag_name

_MP3_SUBTYPES = {"mp3", "mpeg", "mpeg3", "mpg", "x-mp3", "x-mpeg", "x-mpeg-3"}
_GENERIC_TYPES = {"", "application/octet-stream", "binary/octet-stream"}
_HLS_TYPE = "application/vnd.apple.mpegurl"
_INDIRECT_TYPES = ("mpegurl", "scpls", "dash+xml", "bittorrent")
_NON_MEDIA_EXTENSIONS = {"epub", "gif", "jpeg", "jpg", "pdf", "png", "txt", "webp", "zip"}
_GROUP_ELEMENTS = {"media:group", "podcast:alternateenclosure"}
_CANDIDATE_TAGS = [
    f"{{*}}{tag}" for tag in ("enclosure", "Enclosure", "link", "content", "group", "alternateEnclosure", "source")
]


class MediaFile(NamedTuple):
    url: str
    media_type: str
    length: int | None
    duration: float | None
    is_enclosure: bool
    is_secondary: bool  # True for supplementary media, such as a sample or a commentary track.

    @property
    def is_video(self) -> bool:
        return self.media_type.startswith("video/")


def find_media_files(item: Element, feed_url: str) -> list[MediaFile]:
    """Return the downloadable audio and video files of `item`, in order of preference."""
    return sorted(_iter_media_files(item, feed_url, {}), key=_rank_media_file)


def has_media_enclosure(item: Element) -> bool:
    """Return whether `item` encloses a file that is not an image or a document, in any format."""
    return any(
        _is_enclosure(get_tag_name(child), child)
        and _get_reference(child, get_attributes(child))
        and not is_attachment(child)
        for child in item.iterchildren(*_CANDIDATE_TAGS)
    )


def is_attachment(element: Element) -> bool:
    """Return whether `element`, an enclosure or `media:content`, refers to an image or a document."""
    attributes = get_attributes(element)
    url = _get_reference(element, attributes)
    if urls.is_media_url(url):
        return False
    return (
        urls.get_extension(url) in _NON_MEDIA_EXTENSIONS
        or attributes.get("medium") in ("image", "document")
        or attributes.get("type", "").lower().startswith(("image/", "text/", "application/pdf"))
    )


def resolve_reference(reference: str, element: Element, feed_url: str) -> str:
    return urls.resolve_url(reference, urls.resolve_url(element.base or "", feed_url))


def has_pdf_type(element: Element) -> bool:
    return "pdf" in element.get("type", "").lower()


def _iter_media_files(parent: Element, feed_url: str, parent_attributes: dict[str, str]) -> Iterator[MediaFile]:
    for element in parent.iterchildren(*_CANDIDATE_TAGS):
        element_name = get_tag_name(element)
        if element_name in _GROUP_ELEMENTS:
            yield from _iter_media_files(element, feed_url, get_attributes(element))
            continue
        is_enclosure = _is_enclosure(element_name, element)
        if not is_enclosure and element_name not in ("media:content", "podcast:source"):
            continue
        attributes = parent_attributes | get_attributes(element)
        reference = _get_reference(element, attributes)
        url = reference if urls.is_http_url(reference) else resolve_reference(reference, element, feed_url)
        if reference and urls.is_http_url(url) and (media_type := _infer_media_type(url, attributes, is_enclosure)):
            yield MediaFile(
                urls.inherit_credentials(feed_url, url),
                media_type,
                values.parse_byte_count(attributes.get("length") or attributes.get("filesize", "")),
                values.parse_duration(attributes.get("duration", "")),
                is_enclosure,
                attributes.get("expression") == "sample" or parent_attributes.get("rel", "default") != "default",
            )


def _is_enclosure(element_name: str, element: Element) -> bool:
    if element_name == "link":
        return element.get("rel", "").strip().lower() == "enclosure"
    return element_name == "enclosure" or element_name.endswith(":enclosure")


def _get_reference(element: Element, attributes: dict[str, str]) -> str:
    references = (attributes[key] for key in ("url", "href", "resource", "uri") if attributes.get(key))
    return "".join(next(references, element.text or "").strip().splitlines())


def _infer_media_type(url: str, attributes: dict[str, str], is_enclosure: bool) -> str | None:
    """Return the media type, or None if unplayable. Declared types are often wrong, so the extension has priority."""
    declared_type = attributes.get("contenttype", attributes.get("type", "")).partition(";")[0].strip().lower()
    declared_type = declared_type.removeprefix("x-").replace("application/ogg", "audio/ogg")
    extension = urls.get_extension(url)
    inferred_type = urls.MEDIA_TYPES.get(extension, "")
    if is_enclosure and (extension == "m3u8" or (declared_type.endswith("mpegurl") and not extension)):
        return _HLS_TYPE
    if extension in urls.INDIRECT_EXTENSIONS or extension in _NON_MEDIA_EXTENSIONS:
        return None
    if not inferred_type and declared_type.endswith(_INDIRECT_TYPES):
        return None
    if declared_type.startswith("audio/") or (
        declared_type.startswith("video/") and not inferred_type.startswith("audio/")
    ):
        return declared_type
    if inferred_type:
        return inferred_type
    if attributes.get("medium") == "video":
        return "video/mp4"
    if attributes.get("medium") == "audio" or (is_enclosure and declared_type in _GENERIC_TYPES):
        return "audio/mpeg"
    return None


def _rank_media_file(media_file: MediaFile) -> tuple[bool, ...]:
    is_mp3 = not media_file.is_video and media_file.media_type.partition("/")[2] in _MP3_SUBTYPES
    is_hls = media_file.media_type == _HLS_TYPE
    return media_file.is_secondary, is_hls, media_file.is_video, not is_mp3, not media_file.is_enclosure
