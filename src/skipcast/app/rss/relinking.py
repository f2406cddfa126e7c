"""Apply a `UrlRewriter` to every text node and attribute of a feed."""

import re
from collections.abc import Mapping
from functools import lru_cache

from skipcast.app.rss import urls
from skipcast.app.rss.elements import Element, get_tag_name, remove_element
from skipcast.app.rss.links import PLAYER_TAGS, UrlRewriter, make_absolute_url

_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_LINK_ATTRIBUTES = {"href", "url", "src", "img"}
_LINK_ELEMENTS = {"link", "url", "logo", "icon", "uri", "comments", "itunes:image"}
_TEXT_FIELD_SUFFIXES = ("title", "description", "summary", "encoded", "keywords")
_URL_ONLY = re.compile(r"\s*+https?://\S++\s*+", re.IGNORECASE)


class Relinker:
    def __init__(self, rewriter: UrlRewriter, audio_urls: Mapping[Element, str]) -> None:
        self._rewriter = rewriter
        self._audio_urls = audio_urls
        # Most items repeat their notes in two or three elements.
        self._rewrite_notes = lru_cache(maxsize=16)(rewriter.rewrite_notes)

    def relink_element(self, element: Element, base_url: str, audio_url: str = "", in_notes: bool = False) -> None:
        element_name = get_tag_name(element)
        if in_notes and element_name.rpartition(":")[2] in PLAYER_TAGS:
            remove_element(element)
            return
        if element.keys():
            if _XML_BASE in element.attrib:
                base_url = urls.resolve_url(element.attrib.pop(_XML_BASE, ""), base_url)
            if not self._relink_attributes(element, base_url, audio_url, in_notes):
                remove_element(element)
                return

        in_notes = in_notes or element_name == "content" or element_name.endswith(_TEXT_FIELD_SUFFIXES)
        if (text := element.text) and not text.isspace():
            rewritten_text = self._rewrite_value(text, element_name in _LINK_ELEMENTS, base_url, audio_url, in_notes)
            if rewritten_text is None and not (in_notes or len(element) or element in self._audio_urls):
                remove_element(element)
            elif rewritten_text != text:  # Assigning would turn a CDATA section into escaped text.
                element.text = rewritten_text

        for child in element[:]:
            if (tail := child.tail) and not tail.isspace():
                child.tail = self._rewrite_notes(tail, base_url, audio_url)
            self.relink_element(child, base_url, self._audio_urls.get(child, audio_url), in_notes)

    def _relink_attributes(self, element: Element, base_url: str, audio_url: str, in_notes: bool) -> bool:
        """Return False if `element` must be removed because its link attribute has no replacement URL."""
        for key, value in element.items():
            rewritten_value = self._rewrite_value(value, key in _LINK_ATTRIBUTES, base_url, audio_url, in_notes)
            if rewritten_value is None:
                if key in _LINK_ATTRIBUTES and not (in_notes or element in self._audio_urls):
                    return False
                del element.attrib[key]
            elif rewritten_value != value:
                element.set(key, rewritten_value)
        return True

    def _rewrite_value(self, value: str, is_link: bool, base_url: str, audio_url: str, in_notes: bool) -> str | None:
        if not is_link and not _URL_ONLY.fullmatch(value):
            return self._rewrite_notes(value, base_url, audio_url)
        url = make_absolute_url(value.strip(), base_url)
        return self._rewriter.rewrite_notes_url(url, audio_url) if in_notes else self._rewriter.rewrite_field_url(url)
