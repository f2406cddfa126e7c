"""Read and edit XML elements, tolerating the variant URIs that feeds use for a namespace."""

from functools import lru_cache

from lxml import etree

type Element = etree._Element

NAMESPACES = {
    "atom": "http://www.w3.org/2005/Atom",
    "content": "http://purl.org/rss/1.0/modules/content/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "googleplay": "http://www.google.com/schemas/play-podcasts/1.0",
    "itunes": "http://www.itunes.com/dtds/podcast-1.0.dtd",
    "media": "http://search.yahoo.com/mrss/",
    "podcast": "https://podcastindex.org/namespace/1.0",
    "psc": "http://podlove.org/simple-chapters",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
}

_REMOVED_TAG = "skipcast-removed"
_PREFIX_BY_URI_PART = {
    "w3.org/2005/atom": "",
    "purl.org/atom/ns": "",
    "itunes.com/dtds": "itunes",
    "podcastindex": "podcast",
    "podlove.org/simple-chapters": "psc",
    "yahoo.com/mrss": "media",
    "purl.org/dc/": "dc",
    "rss/1.0/modules/content": "content",
    "rssnamespace.org/feedburner": "feedburner",
}


def get_tag_name(element: Element) -> str:
    """Return the lower-case name of `element` with its standard prefix (`itunes:duration`), if not RSS or Atom."""
    tag = str(element.tag)
    return _get_standard_name(tag) or f"{element.prefix or ''}:{tag.rpartition('}')[2]}".lstrip(":").lower()


@lru_cache(maxsize=1024)
def _get_standard_name(tag: str) -> str | None:
    uri, _, local_name = tag.lower().rpartition("}")
    for uri_part, prefix in _PREFIX_BY_URI_PART.items():
        if uri_part in uri:
            return f"{prefix}:{local_name}" if prefix else local_name
    return None if uri else local_name


def get_attributes(element: Element) -> dict[str, str]:
    """Return the attributes of `element`, keyed by lower-case local name."""
    return {key.rpartition("}")[2].lower(): value.strip() for key, value in element.items()}


def get_children(parent: Element) -> dict[str, Element]:
    """Map each element name to the first child of `parent` with that name."""
    return {get_tag_name(child): child for child in parent[::-1]}


def get_first_text(fields: dict[str, Element], *field_names: str) -> str:
    """Return the text of the first non-blank field among `field_names`."""
    for field_name in field_names:
        if (field := fields.get(field_name)) is not None:
            text = "".join(field.itertext()) if len(field) else field.text
            if text and not text.isspace():
                return text.strip()
    return ""


def add_child(parent: Element, qualified_name: str, position: int | None = None) -> Element:
    """Insert a child at `position` (default: last). An unprefixed name takes the namespace of `parent`."""
    prefix, _, local_name = qualified_name.rpartition(":")
    if prefix:
        uri = parent.nsmap.get(prefix, NAMESPACES[prefix])
        child = etree.SubElement(parent, f"{{{uri}}}{local_name}", nsmap={prefix: uri})
    else:
        child = etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, local_name))
    if position is not None:
        parent.insert(position, child)
    return child


def append_text(element: Element, text: str) -> None:
    if len(element):
        element[-1].tail = (element[-1].tail or "") + text
    else:
        element.text = (element.text or "") + text


def remove_element(element: Element) -> None:
    """Remove `element`. If it has tail text, leave a stub that `serialise_tree` strips."""
    element.clear(keep_tail=True)
    element.tag = _REMOVED_TAG
    parent = element.getparent()
    if parent is not None and not (element.tail or "").strip():
        parent.remove(element)


def serialise_tree(root: Element) -> bytes:
    etree.strip_tags(root, _REMOVED_TAG)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True)
