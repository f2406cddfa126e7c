"""Parses and serialises OPML subscription lists."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from lxml import etree

from skipcast.app.rss.document import COMMENT, decode_document
from skipcast.app.rss.repair import decode_references
from skipcast.app.rss.xml_limits import check_markup_count
from skipcast.core.errors import SkipcastError

MAX_FEED_COUNT = 1000

_OUTLINE_START = re.compile(r"<(?:\w++:)?outline\b", re.IGNORECASE)
_ROOT_END = re.compile(r"</(?:\w++:)?opml\b", re.IGNORECASE)


class Outline(NamedTuple):
    title: str
    url: str


def parse_outlines(document: bytes) -> list[Outline]:
    """Return one outline for each distinct feed URL in `document`, at any nesting depth.

    Apps leave titles and URLs unescaped, and lxml's recovery would drop those outlines or their query parameters.
    So each attribute is located independently of the others.
    """
    check_markup_count(document)
    text = COMMENT.sub("", decode_document(document))
    if not _ROOT_END.search(text):
        raise SkipcastError("This is not an OPML file, or it is truncated: `</opml>` is missing. Repeat the export.")
    outlines: dict[str, Outline] = {}
    for markup in _OUTLINE_START.split(text)[1:]:
        if url := _find_attribute(markup, "xmlUrl"):
            title = _find_attribute(markup, "title") or _find_attribute(markup, "text")
            outlines.setdefault(url, Outline(title[:200], url))
    if not outlines:
        raise SkipcastError("The file lists no feeds. Use your podcast app's OPML export.")
    if len(outlines) > MAX_FEED_COUNT:
        raise SkipcastError(f"The file lists {len(outlines)} feeds, but an import is limited to {MAX_FEED_COUNT}.")
    return list(outlines.values())


def serialise_outlines(outlines: Iterable[Outline]) -> bytes:
    root = etree.Element("opml", version="2.0")
    etree.SubElement(etree.SubElement(root, "head"), "title").text = "Skipcast"
    body = etree.SubElement(root, "body")
    for title, url in outlines:
        etree.SubElement(body, "outline", type="rss", text=title, title=title, xmlUrl=url)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)


def _find_attribute(markup: str, name: str) -> str:
    match = re.search(rf"""\b{name}\s*+=\s*+(?:"([^"]*+)|'([^']*+)|([^\s>]++))""", markup, re.IGNORECASE)
    return decode_references("".join(match.groups(""))).strip() if match else ""
