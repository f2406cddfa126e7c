"""Builders for small feeds, and shared test helpers."""

import io

import podcastparser
from lxml import etree

from skipcast.app.rss import EpisodeListing, get_public_guid, parse_feed, render_feed

URL = "https://show.example/feeds/show.xml"
FEED_URL = "https://proxy.example/f/listener/feed.xml"
COVER_URL = "https://proxy.example/f/listener/cover/1.jpg"
ATTACHMENTS_URL = "https://proxy.example/f/listener/one/1"
ENCLOSURE = '<enclosure url="https://cdn.example/one.mp3" length="1000" type="audio/mpeg"/>'
NAMESPACES = {
    "atom": "http://www.w3.org/2005/Atom",
    "content": "http://purl.org/rss/1.0/modules/content/",
    "feedburner": "http://rssnamespace.org/feedburner/ext/1.0",
    "itunes": "http://www.itunes.com/dtds/podcast-1.0.dtd",
    "media": "http://search.yahoo.com/mrss/",
    "podcast": "https://podcastindex.org/namespace/1.0",
    "ppg": "http://bbc.co.uk/2009/01/ppgRss",
    "psc": "http://podlove.org/simple-chapters",
}


def build_item(extra_xml="", *, title="One", guid="one", enclosure=ENCLOSURE):
    return f"<item><title>{title}</title>{f'<guid>{guid}</guid>' if guid else ''}{extra_xml}{enclosure}</item>"


def build_feed(*item_xmls, head=""):
    declarations = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
    channel_xml = f"<title>Show</title>{head}{''.join(item_xmls) or build_item()}"
    return f'<rss version="2.0" {declarations}><channel>{channel_xml}</channel></rss>'.encode()


def build_notes_xml(html):
    return f"<description><![CDATA[{html}]]></description>"


def get_audio_url(index):
    return f"https://proxy.example/a/{index}.mp3"


def render_proxied_feed(document, url=URL, former_urls=(), feed_url=FEED_URL, **listing_fields):
    """Parse and render `document`, with `listing_fields` in every episode's listing."""
    channel = parse_feed(document, url, former_urls)

    def get_listing(index):
        return EpisodeListing(
            get_public_guid(channel.items[index], url), get_audio_url(index), ATTACHMENTS_URL, **listing_fields
        )

    return render_feed(channel.template, channel.item_templates, feed_url, COVER_URL, get_listing)


def select_xpath(document, expression):
    return etree.fromstring(document).xpath(expression, namespaces=NAMESPACES)


def parse_feed_with_podcastparser(document):
    return podcastparser.parse(FEED_URL, io.BytesIO(document))
