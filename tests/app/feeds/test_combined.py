from tests.app.chapter_fixtures import (
    AD_SPAN,
    RETIMED_CHAPTERS,
    PodcastClient,
    build_psc_xml,
    publish_episode,
    publish_json_chapters,
)
from tests.app.rss.samples import parse_feed_with_podcastparser
from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3
from tests.host import make_feed_xml, make_item_xml


def create_listener(proxy, name=""):
    return proxy.post("/listeners", json={"name": name}).json()


def get_episode_titles(combined_client):
    return combined_client.select_xpath("//item/title/text()")


def publish_show(host, title, *episode_numbers):
    items = [
        make_item_xml(number, f"{host.url}/{title}{number}.mp3", guid=str(index))
        for index, number in enumerate(episode_numbers)
    ]
    return host.set_response(f"/{title}.xml", make_feed_xml(*items, title=title))


def test_combined_feed_lists_only_subscribed_shows_newest_first(proxy, host):
    for url in (publish_show(host, "Soil", 1, 3), publish_show(host, "Seeds", 2)):
        proxy.subscribe_to_feed(url, prefetch=0, listener="second")
    proxy.subscribe_to_feed(publish_show(host, "Weeds", 4), prefetch=0)
    combined_client = PodcastClient(proxy, create_listener(proxy, "second"))
    assert get_episode_titles(combined_client) == ["Soil: Episode 3", "Seeds: Episode 2", "Soil: Episode 1"]
    assert (
        len({episode["guid"] for episode in parse_feed_with_podcastparser(combined_client.fetch_feed())["episodes"]})
        == 3
    )


def test_combined_feed_serves_the_same_editions_as_the_show_feed(proxy, host, worker):
    show_client = PodcastClient(
        proxy,
        proxy.subscribe_to_feed(publish_episode(host, build_psc_xml() + publish_json_chapters(host)), ready_only=True),
    )
    combined_client = PodcastClient(proxy, create_listener(proxy))
    assert get_episode_titles(combined_client) == []
    worker.complete_next_job(120, [AD_SPAN])
    assert_cuts_applied(combined_client.fetch_audio(), make_episode_mp3(120), [AD_SPAN])
    assert (
        combined_client.fetch_json_chapters(),
        combined_client.fetch_psc_chapters(),
        combined_client.fetch_notes(),
    ) == (RETIMED_CHAPTERS, RETIMED_CHAPTERS, show_client.fetch_notes())
    for xpath in ("//enclosure/@url", "//enclosure/@length", "//itunes:duration/text()"):
        assert combined_client.select_xpath(xpath) == show_client.select_xpath(xpath)


def test_combined_feed_etag_tracks_subscriptions_and_revoked_token_returns_404(proxy, host):
    listener = create_listener(proxy)
    conditional_headers = {"If-None-Match": proxy.listener.get(listener["feed_url"]).headers["ETag"]}
    assert proxy.listener.get(listener["feed_url"], headers=conditional_headers).status_code == 304
    proxy.subscribe_to_feed(publish_show(host, "Soil", 1), prefetch=0)
    assert proxy.listener.get(listener["feed_url"], headers=conditional_headers).status_code == 200
    proxy.post(f"/listeners/{listener['id']}/revoke")
    assert proxy.listener.get(listener["feed_url"]).status_code == 404


def test_escapes_markup_in_names(proxy, host):
    markup, escaped_markup = '"/><x>]]>&', "&quot;/&gt;&lt;x&gt;]]&gt;&amp;"
    extra_xml = f"<description>&lt;p&gt;{escaped_markup}</description>{build_psc_xml([(0, escaped_markup)])}"
    url = publish_episode(host, extra_xml, head_xml=f"<itunes:author>{escaped_markup}</itunes:author>")
    show_client = PodcastClient(proxy, proxy.subscribe_to_feed(url, prefetch=0, listener=markup))
    combined_client = PodcastClient(proxy, create_listener(proxy, markup))
    assert combined_client.select_xpath("string(//channel/title)").startswith(markup)
    for client in (show_client, combined_client):
        assert (client.select_xpath("//x"), client.select_xpath("//psc:chapter/@title")) == ([], [markup])
        assert client.fetch_notes().startswith(f"<p>{markup}")
