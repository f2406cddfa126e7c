import re
from xml.sax import SAXParseException

import pytest

from skipcast.app.rss import match_episodes, parse_feed
from tests.app.rss.samples import URL, get_audio_url, parse_feed_with_podcastparser, render_proxied_feed, select_xpath
from tests.paths import SHARED

FEEDS_DIRECTORY = SHARED / "feeds"
SKIPPED_CASE = pytest.param(None, marks=pytest.mark.skip(reason="no shared/feeds directory beside the repository"))

parametrize_feeds = pytest.mark.parametrize(
    "path", [pytest.param(path, id=path.stem) for path in sorted(FEEDS_DIRECTORY.glob("*.xml"))] or [SKIPPED_CASE]
)


def extract_description_words(episode):
    return re.sub(r"https?://\S*|<[^>]*>", "", episode["description"]).split()


@parametrize_feeds
def test_all_enclosures_point_to_proxy(path):
    items = parse_feed(path.read_bytes(), URL).items
    rendered_feed = render_proxied_feed(path.read_bytes())

    enclosure_urls = {
        link["url"]
        for episode in parse_feed_with_podcastparser(rendered_feed)["episodes"]
        for link in episode["enclosures"]
    }
    assert {url for url in enclosure_urls if not re.search(r"\.(jpe?g|png)", url)} == {
        get_audio_url(index) for index in range(len(items))
    }
    xml_values = select_xpath(rendered_feed, "//@* | //*[not(self::guid)]/text()")
    assert not set(re.findall(r"http[^\s\"'<>]+", " ".join(xml_values))) & {item.url for item in items}
    reparsed_items = parse_feed(rendered_feed, URL).items
    assert [(item.title, item.published) for item in reparsed_items] == [(item.title, item.published) for item in items]
    assert all(item.length for item in reparsed_items)

    known_items = {str(index): item for index, item in enumerate(items)}
    assert match_episodes(known_items, items) == list(known_items)


@parametrize_feeds
def test_preserves_title_and_description_text(path):
    document = path.read_bytes()
    proxied_feed = parse_feed_with_podcastparser(render_proxied_feed(document))
    try:
        publisher_feed = parse_feed_with_podcastparser(document.lstrip())
    except SAXParseException:
        assert proxied_feed["title"]
    else:
        assert proxied_feed["title"] == f"{publisher_feed['title']} (Skipcast)"
        proxied_word_lists = [extract_description_words(episode) for episode in proxied_feed["episodes"]]
        assert all(
            extract_description_words(episode) in proxied_word_lists
            for episode in publisher_feed["episodes"]
            if episode["enclosures"]
        )
