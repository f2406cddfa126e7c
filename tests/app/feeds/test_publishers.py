"""Feeds as real publishers serve them."""

import pytest

from tests.app.feeds.test_feeds import fetch_feed_episodes, refresh_feed
from tests.app.rss.samples import select_xpath
from tests.host import make_feed_xml, make_item_xml


@pytest.mark.parametrize(
    "date", ["0001-01-01T00:30:00+02:00", "9999-12-31T23:59:59.9999999Z", "31 Dec 9999 23:00 -0500"]
)
def test_out_of_range_date_is_null(proxy, host, date):
    item_xml = f'<item><pubDate>{date}</pubDate><enclosure url="/undated.mp3"/></item>'
    url = host.set_response("/feed.xml", make_feed_xml(item_xml, make_item_xml(0, "/0.mp3")))
    episodes = proxy.list_feed_episodes(proxy.subscribe_to_feed(url, prefetch=0))
    assert [episode["published"] for episode in episodes] == ["2023-11-14T22:13:20Z", None]


@pytest.mark.parametrize(
    ("title", "codec", "declaration", "charset"),
    [
        ("Радио Сад", "koi8-r", "", "KOI8-R"),
        ("庭の時間", "shift_jis", '<?xml version="1.0" encoding="UTF-8"?>', "Shift_JIS"),
        ("Café", "latin-1", '<?xml version="1.0" encoding="ISO-8859-1"?>', "utf-8"),
        ("Café & Co", "utf-8", "", "ISO-8859-1"),
        ("Café & Co", "utf-8-sig", "", "unknown"),
    ],
)
def test_decodes_feed_with_http_charset(proxy, host, title, codec, declaration, charset):
    body = (declaration + make_feed_xml(make_item_xml(0, "/0.mp3"), title=title).decode()).encode(codec)
    url = host.set_response("/feed.xml", body, headers={"Content-Type": f"text/xml; charset={charset}"})
    feed_url = proxy.subscribe_to_feed(url, prefetch=0)["feed_url"]
    assert f"{title} (Skipcast)".replace("&", "&amp;") in proxy.listener.get(feed_url).text


def test_empty_feed_is_added_but_never_replaces_episodes(proxy, host):
    feed = proxy.subscribe_to_feed(host.publish_feed(), prefetch=0)
    assert (feed["error"], fetch_feed_episodes(proxy, feed)) == (None, [])
    host.publish_feed(b"one")
    refresh_feed(proxy, feed)
    host.publish_feed()
    assert "no longer lists any episodes" in refresh_feed(proxy, feed)["error"]
    assert [episode["title"] for episode in fetch_feed_episodes(proxy, feed)] == ["Episode 0"]


def test_reports_episodes_with_unsupported_enclosures(proxy, host):
    items = [make_item_xml(0, "/0.mp3"), make_item_xml(1, "/1.torrent"), "<item><title>A post</title></item>"]
    feed = proxy.subscribe_to_feed(host.set_response("/feed.xml", make_feed_xml(*items)), prefetch=0)
    assert feed["error"] == refresh_feed(proxy, feed)["error"]
    assert feed["error"] == "Episodes omitted for an unsupported format or protocol: 1."


def test_guids_survive_a_move_that_changes_guids_and_file_names(proxy, host):
    feed = proxy.subscribe_to_feed(host.publish_feed(b"one", b"two"), prefetch=0)
    moved_items = [make_item_xml(index, f"/moved-{index}.mp3", guid=f"moved-{index}") for index in range(3)]
    new_url = host.set_response("/moved.xml", make_feed_xml(*moved_items))
    host.set_response("/feed.xml", status=301, headers={"Location": new_url})
    refresh_feed(proxy, feed)
    assert [episode["guid"] for episode in fetch_feed_episodes(proxy, feed)] == ["moved-2", "guid-1", "guid-0"]


def test_adds_podcast_feed_that_a_web_page_links_to(proxy, host):
    host.set_response("/site/blog.xml", make_feed_xml("<item><title>A post</title></item>"))
    links = "".join(f'<link rel=alternate type="application/rss+xml" href="{name}.xml">' for name in ("blog", "audio"))
    page_url = host.set_response("/site/", f"<!doctype html><html><head>{links}</head></html>".encode())
    assert (
        "links to failed. 127.0.0.1 returned HTTP 404" in proxy.post("/feeds", json={"url": page_url}).json()["detail"]
    )
    feed_url = host.publish_feed(b"one", path="/site/audio.xml")
    assert proxy.subscribe_to_feed(page_url, prefetch=0) == proxy.subscribe_to_feed(feed_url)


def publish_page(host, path, episode_numbers, next_reference=""):
    items = [make_item_xml(number, f"/{number}.mp3") for number in episode_numbers]
    link_xml = f'<link xmlns="http://www.w3.org/2005/Atom" rel="next" href="{next_reference}"/>'
    return host.set_response(path, make_feed_xml(*items, extra_xml=link_xml))


def test_merges_overlapping_and_cyclic_pages(proxy, host):
    publish_page(host, "/archive/2.xml", [1, 2], "3.xml")
    host.responses["/archive/2.xml"].body = host.responses["/archive/2.xml"].body.replace(b"/1.mp3", b"1.mp3")
    publish_page(host, "/archive/3.xml", [0], "2.xml")
    feed = proxy.subscribe_to_feed(publish_page(host, "/feed.xml", [2, 3], "archive/2.xml"), prefetch=0)
    assert [episode["guid"] for episode in fetch_feed_episodes(proxy, feed)] == [f"guid-{n}" for n in (3, 2, 1, 0)]
    assert (feed["error"], host.url in proxy.listener.get(feed["feed_url"]).text) == (None, False)
    proxy.request_audio(proxy.list_feed_episodes(feed)[2])
    assert host.get_request_headers("/archive/1.mp3")


def test_failing_page_is_reported_and_retried_before_its_episodes_are_omitted(proxy, host):
    def refresh_and_count_episodes():
        return bool(refresh_feed(proxy, feed)["error"]), len(proxy.list_feed_episodes(feed))

    feed = proxy.subscribe_to_feed(publish_page(host, "/feed.xml", [2], "2.xml"), prefetch=0)
    assert feed["error"].startswith("Older episodes are omitted. Page 2 of the feed failed.")
    publish_page(host, "/2.xml", [0, 1])
    assert refresh_and_count_episodes() == (False, 3)
    publish_page(host, "/feed.xml", [2, 3], "2.xml")
    host.set_response("/2.xml", status=500)
    assert [refresh_and_count_episodes() for _ in range(4)] == [(True, 3)] * 3 + [(True, 2)]


def test_every_feed_is_blocked_from_directories(proxy, host):
    head_xml = "<itunes:block>No</itunes:block><podcast:locked>no</podcast:locked><podcast:txt>code</podcast:txt>"
    url = host.set_response("/feed.xml", make_feed_xml(make_item_xml(0, "/0.mp3"), extra_xml=head_xml))
    feed = proxy.subscribe_to_feed(url, prefetch=0)
    for feed_url in (feed["feed_url"], proxy.get("/listeners").json()["listeners"][0]["feed_url"]):
        document = proxy.listener.get(feed_url).content
        tags = ("itunes:block", "podcast:block", "podcast:locked", "podcast:txt")
        assert [select_xpath(document, f"/rss/channel/{tag}/text()") for tag in tags] == [["Yes"], ["yes"], ["yes"], []]


def publish_feed_with_new_url(host, items, new_items):
    new_url = host.set_response("/new.xml", make_feed_xml(*new_items))
    link_xml = f"<itunes:new-feed-url>{new_url}</itunes:new-feed-url>"
    return host.set_response("/rss/abc.xml", make_feed_xml(*items, extra_xml=link_xml))


@pytest.mark.parametrize(
    ("free_numbers", "free_length", "expects_notice"),
    [([0, 1], "1", False), ([1], "1", False), ([1, 2], "1", True), ([0, 1, 2], "2", True)],
)
def test_paid_feed_is_not_replaced_by_free_feed(proxy, host, free_numbers, free_length, expects_notice):
    paid_items = [make_item_xml(n, f"/paid/{n}.mp3") for n in (0, 1)]
    free_items = [make_item_xml(n, f"/free/{n}.mp3").replace('"1"', f'"{free_length}"') for n in free_numbers]
    feed = proxy.subscribe_to_feed(publish_feed_with_new_url(host, paid_items, free_items), prefetch=0)
    assert bool(refresh_feed(proxy, feed)["error"]) == expects_notice
    proxy.request_audio(proxy.list_feed_episodes(feed)[0])
    assert {path for path, _ in host.requests if path.endswith(".mp3")} == {"/paid/1.mp3"}


def test_follows_new_feed_url_once_old_feed_falls_behind(proxy, host):
    items = [make_item_xml(n, f"/old/{n}.mp3") for n in range(2)]
    new_items = [make_item_xml(n, f"/new-{n}.mp3", guid=f"new-{n}") for n in range(3)]
    feed = proxy.subscribe_to_feed(publish_feed_with_new_url(host, items, new_items[:2]), prefetch=0)
    publish_feed_with_new_url(host, items, new_items)
    assert refresh_feed(proxy, feed)["error"] is None
    assert [episode["guid"] for episode in fetch_feed_episodes(proxy, feed)] == ["new-2", "guid-1", "guid-0"]
