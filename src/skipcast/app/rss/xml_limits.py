"""Structural limits for feeds and OPML files, whose size in bytes is a poor predictor of parsing cost."""

from lxml import etree

from skipcast.core.errors import LimitError

MAX_TAGS_AND_ATTRIBUTES = 1_000_000  # The densest real feeds have 31,000 per MB.
MAX_DEPTH = 200  # At 256, libxml2's recovery drops the rest of the document.
MAX_ATTRIBUTES = 200  # Per element. lxml enumerates attributes in quadratic time.

DEPTH_LIMIT_MESSAGE = f"The XML is nested more than {MAX_DEPTH} levels deep."


def check_markup_count(*documents: bytes) -> None:
    if sum(document.count(b"<") + document.count(b"=") for document in documents) > MAX_TAGS_AND_ATTRIBUTES:
        raise LimitError(f"The XML exceeds the limit of {MAX_TAGS_AND_ATTRIBUTES:,} tags and attributes.")


def check_tree_limits(root: etree._Element) -> None:
    if root.xpath("/*" * (MAX_DEPTH + 1)):
        raise LimitError(DEPTH_LIMIT_MESSAGE)
    if max(len(root.nsmap), *(len(element.attrib) for element in root.iter("*"))) > MAX_ATTRIBUTES:
        raise LimitError(f"An XML element has more than {MAX_ATTRIBUTES} attributes.")
