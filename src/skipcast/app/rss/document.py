"""Parse a document into the element that contains the episodes: an RSS channel or an Atom feed."""

import re
from contextlib import suppress
from email.utils import formatdate

from lxml import etree

from skipcast.app.rss import values
from skipcast.app.rss.elements import Element, add_child, get_attributes, get_children, get_first_text, get_tag_name
from skipcast.app.rss.repair import repair_xml
from skipcast.app.rss.xml_limits import check_markup_count, check_tree_limits
from skipcast.core.errors import FeedError

_EMPTY_MESSAGE = "The host returned an empty document instead of a feed."
_WEB_PAGE_MESSAGE = "This URL is a web page, not a podcast feed. Use the RSS link on that page."
_NOT_A_FEED_MESSAGE = "This URL is not a podcast feed: the document is neither RSS nor Atom."
_MALFORMED_MESSAGE = "The feed's XML is malformed and cannot be repaired."

_ROOT_TAG = re.compile(r"<(?:(?:\w+:)?(?P<feed>rss|feed|rdf)|!doctype\s+html|html|head|body)[\s>/]", re.I)
_DECLARATION = re.compile(rb"<\?xml\s")
COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_RSS_NAMESPACE = re.compile(r"purl\.org/rss/1\.0/}|netscape\.com|userland\.com|harvard\.edu")
_MAX_PROLOG_LENGTH = 65536


class WebPageError(FeedError):
    """The document is HTML."""


def load_channel(document: bytes, charset: str | None = None) -> Element:
    check_markup_count(document)
    if (root := _parse_xml(document)) is None:
        root = _parse_malformed_xml(document, charset)
    check_tree_limits(root)
    match get_tag_name(root).rpartition(":")[2]:
        case "feed":
            return root
        case "rss" if root.tag == "rss" and [child.tag for child in root] == ["channel"]:
            return root[0]
        case "rss" | "rdf":
            return _convert_to_rss2(root)
        case "html":
            raise WebPageError(_WEB_PAGE_MESSAGE)
    raise FeedError(_NOT_A_FEED_MESSAGE)


def _parse_xml(document: bytes, *, recover: bool = False) -> Element | None:
    parser = etree.XMLParser(
        recover=recover,
        resolve_entities=False,
        no_network=True,
        strip_cdata=False,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(document, parser)
    except etree.XMLSyntaxError:
        return None
    # The DOCTYPE is not serialised, so references to its entities require `repair_xml`.
    return None if not recover and root.getroottree().docinfo.doctype else root


def _parse_malformed_xml(document: bytes, charset: str | None) -> Element:
    text = decode_document(document, charset)
    if not text.strip("\ufeff \t\r\n"):
        raise FeedError(_EMPTY_MESSAGE)
    prolog = COMMENT.sub(lambda comment: " " * len(comment[0]), text[:_MAX_PROLOG_LENGTH])
    root_match = _ROOT_TAG.search(prolog)
    if root_match and not root_match["feed"]:
        raise WebPageError(_WEB_PAGE_MESSAGE)
    recovered_root = _parse_xml(
        repair_xml(text[root_match.start() :]).encode() if root_match else document, recover=True
    )
    root = None if recovered_root is None else _parse_xml(etree.tostring(recovered_root))
    if root is None:
        # The cause is not chained: libxml2 quotes the feed, which may contain credentials.
        raise FeedError(_MALFORMED_MESSAGE if root_match else _NOT_A_FEED_MESSAGE)
    return root


def decode_document(document: bytes, charset: str | None = None) -> str:
    """Decode `document` from its XML declaration on, with the HTTP `charset` if its own encoding is wrong.

    RFC 7303 prefers `charset`, but web servers also send a default one that contradicts a correct declaration.
    """
    if declaration := _DECLARATION.search(document, 0, _MAX_PROLOG_LENGTH):
        document = document[declaration.start() :]
    partial_root = _parse_xml(document[:_MAX_PROLOG_LENGTH], recover=True)
    encoding = (partial_root is not None and partial_root.getroottree().docinfo.encoding) or "utf-8"
    for codec, errors in ((encoding, "strict"), (charset or encoding, "replace")):
        with suppress(LookupError, ValueError):
            return document.decode(codec, errors)
    return document.decode(errors="replace")


def _convert_to_rss2(old_root: Element) -> Element:
    """Convert `old_root` (RDF, or RSS with items outside the channel) to RSS 2.0, and return its channel."""
    for element in list(old_root.iter()):
        if _RSS_NAMESPACE.search(str(element.tag)):
            element.tag = etree.QName(element).localname
    root = etree.Element("rss", version="2.0", nsmap={key: uri for key, uri in old_root.nsmap.items() if key})
    channel = add_child(root, "channel")
    for child in list(old_root):
        channel.extend(list(child) if get_tag_name(child) == "channel" else [child])
    for child in list(channel):
        if get_tag_name(child) == "item":
            _add_rss2_fields(child)
        elif get_tag_name(child) == "items" or (get_tag_name(child) in ("image", "textinput") and not len(child)):
            channel.remove(child)
    etree.cleanup_namespaces(root)
    return channel


def _add_rss2_fields(item: Element) -> None:
    fields = get_children(item)
    if "guid" not in fields and (about_uri := get_attributes(item).get("about")):
        add_child(item, "guid").text = about_uri
    if "pubdate" not in fields and (published_at := values.parse_date(get_first_text(fields, "dc:date"))):
        add_child(item, "pubDate").text = formatdate(published_at, usegmt=True)
    item.attrib.clear()
