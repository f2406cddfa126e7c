"""Repair malformed XML before it is parsed.

libxml2's own recovery drops bare ampersands and, after its first error, valid entities too. After one
unclosed tag it nests the rest of the feed inside that element.
"""

import html
import re
from collections import Counter
from html.entities import html5
from xml.sax.saxutils import escape

from skipcast.app.rss.elements import NAMESPACES
from skipcast.app.rss.xml_limits import DEPTH_LIMIT_MESSAGE
from skipcast.core.errors import LimitError

_NAME = r"[A-Za-z_][\w.-]*+(?::[A-Za-z_][\w.-]*+)?+"
_CDATA = r"<!\[CDATA\[.*?(?:\]\]>|\Z)"
_TEXT_TAGS = "title|description|content:encoded|itunes:summary|itunes:subtitle"
# No alternative reads past the next possible start of the same alternative, which keeps the scan linear.
_TOKEN = re.compile(
    rf"""<(?P<text_tag>{_TEXT_TAGS})>
        (?P<body>(?:[^<]++|{_CDATA}|<(?!/?(?:(?P=text_tag)|item|entry|enclosure)\b))*+)</(?P=text_tag)>
    | (?P<cdata>{_CDATA})
    | (?P<ignored><!--.*?(?:-->|\Z)|<\?[^<>]*+>)
    | <(?P<end>/)?(?P<tag>{_NAME})(?=[\s/>])
        (?P<attributes>(?:"(?:[^"<]|<(?![\w/]))*+"|'[^'<]*+'|[^<>])*+)>
    | <?[^<]*+""",
    re.DOTALL | re.VERBOSE,
)
_CDATA_SECTION = re.compile(f"({_CDATA})", re.DOTALL)
_ATTRIBUTE = re.compile(rf"""(?<![\w.:-])({_NAME})\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S++))""")
_REFERENCE = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|(\w{1,32}));")
_INVALID_XML_CHAR = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MAX_OPEN_TAGS = 10_000  # Above the depth limit, since most open tags are void elements such as HTML's `br`.
_EPISODE_TAGS = {"item", "entry"}
_CONTAINER_TAGS = {"rss", "channel", "feed", "rdf:RDF", *_EPISODE_TAGS}


def repair_xml(text: str) -> str:
    """Return `text`, which starts at its root element, with its characters escaped and its tags balanced."""
    writer = _XmlWriter()
    for token in _TOKEN.finditer(text):
        if token["text_tag"]:
            writer.open_tag(token["text_tag"], {})
            writer.write_text(_escape_non_cdata_text(token["body"]))
            writer.close_tag(token["text_tag"])
        elif token["cdata"]:
            writer.write_text(token["cdata"].removesuffix("]]>") + "]]>")
        elif token["end"]:
            writer.close_tag(token["tag"])
        elif token["tag"]:
            attribute_matches = _ATTRIBUTE.findall(token["attributes"].removesuffix("/"))
            writer.open_tag(token["tag"], {key: "".join(value).strip() for key, *value in attribute_matches})
            if token["attributes"].rstrip().endswith("/"):
                writer.close_tag(token["tag"])
        elif not token["ignored"]:
            writer.write_text(_escape_text(token[0]))
        if not writer.open_tags:
            break
    return _INVALID_XML_CHAR.sub(" ", writer.finish_document())


def decode_references(text: str) -> str:
    """Decode the character references in `text`. Unlike `html.unescape`, keep `&copy=2`, which has no semicolon."""
    return _REFERENCE.sub(_decode_character_reference, text)


def _escape_text(text: str) -> str:
    return escape(decode_references(text))


def _decode_character_reference(reference: re.Match[str]) -> str:
    entity_name = reference[1]
    return html5.get(f"{entity_name};", reference[0]) if entity_name else html.unescape(reference[0])


def _escape_non_cdata_text(body: str) -> str:
    """Escape `body` outside its CDATA sections, so that raw HTML in a title or show notes becomes text."""
    parts = _CDATA_SECTION.split(body)
    return "".join(part if index % 2 else _escape_text(part) for index, part in enumerate(parts))


class _XmlWriter:
    """An output buffer that adds missing end tags and namespace declarations."""

    def __init__(self) -> None:
        self.open_tags: list[tuple[str, int]] = []
        self._open_tag_counts: Counter[str] = Counter()
        self._fragments: list[str] = []  # Each fragment is a tag and the text that follows the tag.
        self._pending_text: list[str] = []
        self._namespace_prefixes: set[str] = set()

    def write_text(self, text: str) -> None:
        self._pending_text.append(text)

    def open_tag(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _EPISODE_TAGS:
            self.close_tag(tag)
        if len(self.open_tags) > _MAX_OPEN_TAGS:
            raise LimitError(DEPTH_LIMIT_MESSAGE)
        self._namespace_prefixes.update(name.partition(":")[0] for name in (tag, *attributes) if ":" in name)
        escaped_attributes = {key: _escape_text(value).replace('"', "&quot;") for key, value in attributes.items()}
        self._start_fragment(
            "<" + tag + "".join(f' {key}="{value}"' for key, value in escaped_attributes.items()) + ">"
        )
        self.open_tags.append((tag, len(self._fragments)))
        self._open_tag_counts[tag] += 1

    def close_tag(self, tag: str) -> None:
        while self._open_tag_counts[tag]:
            innermost_tag, index = self.open_tags.pop()
            self._open_tag_counts[innermost_tag] -= 1
            if innermost_tag == tag or innermost_tag in _CONTAINER_TAGS or index == len(self._fragments):
                self._start_fragment(f"</{innermost_tag}>")
            else:
                self._fragments[index] += f"</{innermost_tag}>"
            if innermost_tag == tag:
                return

    def finish_document(self) -> str:
        self._start_fragment("")
        # Drop a truncated episode, which may lack its guid and would then be treated as new.
        for depth, (tag, index) in enumerate(self.open_tags):
            if tag in _EPISODE_TAGS:
                del self._fragments[index:], self.open_tags[depth:]
        root_tag, _, remaining_xml = "".join(self._fragments).partition(">")
        for prefix in sorted(
            self._namespace_prefixes - {"xml", "xmlns"} - set(re.findall(r" xmlns:([^=]+)=", root_tag))
        ):
            root_tag += f' xmlns:{prefix}="{NAMESPACES.get(prefix, "urn:undeclared:" + prefix)}"'
        return f"{root_tag}>{remaining_xml}" + "".join(f"</{tag}>" for tag, _ in reversed(self.open_tags))

    def _start_fragment(self, markup: str) -> None:
        if self._pending_text:
            self._fragments.append("".join(self._pending_text))
        self._pending_text = [markup]
