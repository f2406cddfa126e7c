from concurrent.futures import ThreadPoolExecutor

from skipcast.app.feeds.documents import MAX_THREAD_BYTES
from tests.audio_fixtures import make_episode_mp3
from tests.host import make_feed_xml, make_item_xml
from tests.proxy import TOKEN, wait_until


def test_reading_feed_without_listeners_creates_no_subscription(proxy, host, worker):
    feed = proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3()))
    worker.complete_next_job(60, [(10, 20)])
    [listener] = proxy.get("/listeners").json()["listeners"]
    proxy.delete(f"/listeners/{listener['id']}/feeds/{feed['id']}").raise_for_status()

    assert proxy.get("/feeds").json()["feeds"][0]["feed_url"] is None
    [episode] = proxy.list_feed_episodes(feed)
    assert (episode["status"], episode["audio_url"], episode["review_url"]) == ("ready", None, None)
    proxy.post_correction(episode, "mark", 30, 40)
    assert proxy.post(f"/episodes/{episode['id']}/edition", json={}).status_code == 404
    proxy.listener.post(f"{proxy.url}/ui/sign-in", data={"token": TOKEN})
    assert "No listener gets this show" in proxy.listener.get(f"{proxy.url}/ui/shows/{feed['id']}").text
    assert "0:30" in proxy.listener.get(f"{proxy.url}/ui/episodes/{episode['id']}").raise_for_status().text
    assert proxy.get(f"/listeners/{listener['id']}").json()["feeds"] == {}


def test_poll_does_not_recreate_removed_feed(proxy, host):
    feed = proxy.subscribe_to_feed(host.publish_feed(b""), prefetch=0)
    host.set_response("/feed.xml", host.responses["/feed.xml"].body + b"<!-- changed -->", pause_at=10)
    with ThreadPoolExecutor(1) as pool:
        refresh_future = pool.submit(proxy.post, f"/feeds/{feed['id']}/refresh")
        wait_until(lambda: len(host.get_request_headers("/feed.xml")) == 2)
        proxy.delete(f"/feeds/{feed['id']}").raise_for_status()
        host.responses["/feed.xml"].resume.set()
        assert refresh_future.result().status_code == 404
    assert proxy.get("/feeds").json()["feeds"] == []


def test_concurrent_requests_add_one_feed(proxy, host):
    url = host.publish_feed(b"")
    with ThreadPoolExecutor(4) as pool:
        feed_ids = set(pool.map(lambda _: proxy.subscribe_to_feed(url, prefetch=0)["id"], range(4)))
    assert len(feed_ids) == len(proxy.get("/feeds").json()["feeds"]) == 1


def test_large_document_follows_new_feed_url_and_rejects_html(proxy, host):
    padding = f"<!--{' ' * MAX_THREAD_BYTES}-->"
    new_items = make_item_xml(0, host.url), make_item_xml(1, host.url)
    new_url = host.set_response("/new.xml", make_feed_xml(*new_items, extra_xml=padding))
    redirect_element = f"<itunes:new-feed-url>{new_url}</itunes:new-feed-url>"
    old_url = host.set_response(
        "/old.xml", make_feed_xml(make_item_xml(0, host.url), extra_xml=padding + redirect_element)
    )
    feed = proxy.subscribe_to_feed(old_url, prefetch=0)
    assert [episode["title"] for episode in proxy.list_feed_episodes(feed)] == ["Episode 1", "Episode 0"]
    host.set_response("/new.xml", f"<html>{padding}</html>".encode())
    assert "web page" in proxy.post(f"/feeds/{feed['id']}/refresh").json()["error"]
    assert "Episode 1" in proxy.listener.get(feed["feed_url"]).text


def test_changing_url_keeps_listener_urls(proxy, host):
    feed = proxy.subscribe_to_feed(host.publish_feed(b"one") + "?token=expired-1234", prefetch=0)
    [episode] = proxy.list_feed_episodes(feed)
    new_url = host.publish_feed(b"one", b"two") + "?token=renewed-5678"
    assert proxy.patch(f"/feeds/{feed['id']}", json={"url": new_url, "mtbfp": 99}).json() == feed | {"mtbfp": 99}
    assert proxy.list_feed_episodes(feed)[1] == episode
    assert "Episode 1" in proxy.listener.get(feed["feed_url"]).text
    proxy.post(f"/feeds/{feed['id']}/refresh")
    assert host.requests[-1][0] == "/feed.xml?token=renewed-5678"


def test_unusable_new_url_changes_nothing(proxy, host):
    feed = proxy.subscribe_to_feed(host.publish_feed(b"one"), prefetch=0)
    proxy.subscribe_to_feed(other_url := host.publish_show("Other", b"two"), prefetch=0)
    for url, expected_message in ((host.url + "/missing", "HTTP 404"), (other_url, "belongs to"), ("", "not a valid")):
        response = proxy.patch(f"/feeds/{feed['id']}", json={"url": url, "mtbfp": 99})
        assert (response.status_code, expected_message in response.json()["detail"]) == (422, True)
    assert proxy.post(f"/feeds/{feed['id']}/refresh").json() == feed
