"""Remove the elements that refer to uncut audio, to offsets in that audio, or to the publisher's feed."""

import re

from skipcast.app.rss.elements import Element, get_tag_name, remove_element
from skipcast.app.rss.sources import has_pdf_type, is_attachment

_AUDIO_ELEMENTS = {
    "feedburner:origenclosurelink",
    "fireside:playerembedcode",
    "fireside:playerurl",
    "media:embed",
    "media:peerlink",
    "media:player",
    "podcast:alternateenclosure",
    "podcast:contentlink",
    "podcast:liveitem",
    "podcast:source",
    "podcast:trailer",
    "rawvoice:embed",
}
_ORIGIN_FEED_ELEMENTS = {
    "cloud",
    "feedburner:feedflare",
    "feedburner:info",
    "itunes:new-feed-url",
    "newlocation",
    "podcast:guid",
    "podcast:podping",
    "rawvoice:subscribe",
    "redirect",
    "source",
}
_TIMED_ELEMENTS = {"media:scenes", "media:subtitle", "podcast:soundbite", "podcast:valuetimesplit", "rawvoice:metamark"}
_REMOVED_ELEMENTS = _AUDIO_ELEMENTS | _ORIGIN_FEED_ELEMENTS | _TIMED_ELEMENTS
_FEED_RELATION = re.compile(r"self|hub|first|last|current|(?:next|prev|previous)(?:-archive)?")
_FEED_OR_MEDIA_TYPE = re.compile(r"audio/|video/|application/(?:rss|atom|rdf)\+xml", re.I)
_DESCRIPTIVE_ELEMENTS = {"media:thumbnail", "media:title", "media:description"}


def prune_elements(parent: Element) -> None:
    """Remove the descendants of `parent` that match `_should_remove_element`, including enclosures."""
    for element in list(parent):
        element_name = get_tag_name(element)
        if _should_remove_element(element_name, element):
            for child in list(element) if element_name == "media:content" else ():
                if get_tag_name(child) in _DESCRIPTIVE_ELEMENTS:
                    element.addprevious(child)
            remove_element(element)
        elif len(element):
            prune_elements(element)
            if element_name == "media:group" and not len(element):
                remove_element(element)


def _should_remove_element(element_name: str, element: Element) -> bool:
    if element_name in _REMOVED_ELEMENTS or element_name.endswith("chapters"):
        return True
    if element_name == "media:content" or "enclosure" in element_name:
        return not is_attachment(element)
    if element_name.endswith("link"):
        relation = element.get("rel", "alternate").strip().lower()
        if relation == "enclosure":
            return not is_attachment(element)
        if relation == "alternate":
            return _has_feed_or_media_type(element)
        return bool(_FEED_RELATION.fullmatch(relation))
    if element_name == "podcast:transcript":
        return not has_pdf_type(element)
    if element_name == "media:text":
        return "start" in element.attrib
    return element_name == "content" and _has_feed_or_media_type(element)


def _has_feed_or_media_type(element: Element) -> bool:
    return bool(_FEED_OR_MEDIA_TYPE.match(element.get("type", "")))
