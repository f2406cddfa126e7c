"""Find the feeds that a web page links to."""

from lxml import etree

from skipcast.app.rss import urls

_FEED_TYPES = {"application/rss+xml", "application/atom+xml", "application/rdf+xml"}
_MAX_PAGE_BYTES = 2 << 20


def find_feed_urls(document: bytes, page_url: str) -> list[str]:
    """Return the distinct feed URLs in the `link` elements of `document`, in document order."""
    if (root := etree.fromstring(document[:_MAX_PAGE_BYTES], etree.HTMLParser())) is None:
        return []
    base_url = urls.resolve_url(str(root.xpath("string(//base/@href)")), page_url)
    feed_urls = (
        urls.inherit_credentials(page_url, urls.resolve_url(link.get("href", "").strip(), base_url))
        for link in root.iter("link")
        if "alternate" in link.get("rel", "").lower().split() and link.get("type", "").lower() in _FEED_TYPES
    )
    return list(dict.fromkeys(feed_urls))
