import base64
import gzip
import io
import logging

import podcastparser
import pytest

from tests.audio_fixtures import make_episode_mp3
from tests.host import FakeHost, make_feed_xml, make_item_xml
from tests.paths import SHARED
from tests.proxy import run_app_in_thread, wait_until


def fetch_feed_episodes(proxy, subscription):
    response = proxy.listener.get(subscription["feed_url"]).raise_for_status()
    return podcastparser.parse(subscription["feed_url"], io.BytesIO(response.content))["episodes"]


def refresh_feed(proxy, subscription):
    return proxy.post(f"/feeds/{subscription['id']}/refresh").json()


def test_adds_lists_and_removes_feed(proxy, host, worker, tmp_path):
    subscription = proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3()))
    assert subscription["title"] == "The Garden Hour"
    assert proxy.subscribe_to_feed(host.url + "/feed.xml") == subscription
    assert proxy.get("/feeds").json() == {"feeds": [subscription]}
    [episode] = proxy.list_feed_episodes(subscription)
    assert [item["enclosures"][0]["url"] for item in fetch_feed_episodes(proxy, subscription)] == [episode["audio_url"]]
    worker.complete_next_job(60)

    assert proxy.delete(f"/feeds/{subscription['id']}").status_code == 204
    assert proxy.listener.get(subscription["feed_url"]).status_code == 404
    assert proxy.request_audio(episode).status_code == 404
    assert not list((tmp_path / "data/audio").iterdir())


@pytest.mark.parametrize(
    ("response_spec", "expected_message"),
    [
        ({"body": b"<!doctype html><html><body>Hello</body></html>"}, "web page"),
        ({"body": make_feed_xml("<item><title>A post</title></item>")}, "audio"),
        ({"status": 403}, "returned HTTP 403. Try another User-Agent"),
        ({"status": 302, "headers": {"Location": "/page"}}, "redirected more than 20 times"),
        ({"status": 302, "headers": {"Location": "file:///feed.xml"}}, "not a valid http"),
        ({"body": gzip.compress(bytes(40 << 20)), "headers": {"Content-Encoding": "gzip"}}, "exceeds the limit"),
    ],
)
def test_rejects_response_that_is_not_a_podcast_feed(proxy, host, response_spec, expected_message):
    response = proxy.post("/feeds", json={"url": host.set_response("/page", **response_spec)})
    assert response.status_code == 422
    assert expected_message in response.json()["detail"]
    assert proxy.get("/feeds").json() == {"feeds": []}


@pytest.mark.parametrize("url", ["", "not a url", "ftp://127.0.0.1/feed", "http://", "http://127.0.0.1:99999/"])
def test_rejects_invalid_feed_url(proxy, url):
    assert "not a valid" in proxy.post("/feeds", json={"url": url}).json()["detail"]


def test_validation_error_names_the_invalid_option(proxy, host):
    response = proxy.post("/feeds", json={"url": host.publish_feed(b"x"), "prefetch": -1})
    assert (response.status_code, "prefetch" in response.json()["detail"]) == (422, True)


def test_polls_are_conditional_and_responses_have_etags(proxy, host):
    subscription = proxy.subscribe_to_feed(host.publish_feed(b"one"), prefetch=0, user_agent="Custom/1")
    etag = proxy.listener.get(subscription["feed_url"]).headers["ETag"]
    refresh_feed(proxy, subscription)
    first_headers, second_headers = host.get_request_headers("/feed.xml")
    assert (first_headers["If-None-Match"], second_headers["User-Agent"]) == (None, "Custom/1")
    assert second_headers["If-None-Match"]
    assert proxy.listener.get(subscription["feed_url"], headers={"If-None-Match": etag}).status_code == 304

    host.publish_feed(b"one", b"two")
    refresh_feed(proxy, subscription)
    assert proxy.listener.get(subscription["feed_url"], headers={"If-None-Match": etag}).status_code == 200
    assert len(fetch_feed_episodes(proxy, subscription)) == 2


def test_parses_gzip_encoded_feed(proxy, host):
    gzip_body = gzip.compress(make_feed_xml(make_item_xml(0, host.url + "/0.mp3")))
    assert proxy.subscribe_and_get_newest(
        host.set_response("/feed.xml", gzip_body, headers={"Content-Encoding": "gzip"}), prefetch=0
    )


def test_polls_feeds_periodically(tmp_path, host):
    with run_app_in_thread(tmp_path, poll_minutes=0.005) as proxy:
        subscription = proxy.subscribe_to_feed(host.publish_feed(b"one"), prefetch=0)
        host.publish_feed(b"one", b"two")
        assert wait_until(lambda: len(proxy.list_feed_episodes(subscription)) == 2)


@pytest.mark.parametrize("response_spec", [{"status": 503}, {"body": b"<html>Unavailable</html>"}])
def test_serves_last_valid_feed_after_poll_failure(proxy, host, response_spec):
    subscription = proxy.subscribe_to_feed(host.publish_feed(b"one"), prefetch=0)
    initial_episodes = fetch_feed_episodes(proxy, subscription)
    host.set_response("/feed.xml", **response_spec)
    assert refresh_feed(proxy, subscription)["error"]
    assert fetch_feed_episodes(proxy, subscription) == initial_episodes
    host.publish_feed(b"one")
    assert refresh_feed(proxy, subscription)["error"] is None


def test_episode_ids_are_stable_with_duplicate_guids_and_rotating_urls(proxy, host):
    def publish_items(token, item_count):
        items = [make_item_xml(n, f"{host.url}/{n}.mp3?token={token}", guid="same") for n in range(item_count)]
        return host.set_response("/feed.xml", make_feed_xml(*items))

    subscription = proxy.subscribe_to_feed(publish_items("old", 2), prefetch=0)
    initial_episodes = proxy.list_feed_episodes(subscription)
    publish_items("new", 3)
    refresh_feed(proxy, subscription)
    newest_episode, *older_episodes = proxy.list_feed_episodes(subscription)
    assert older_episodes == initial_episodes
    assert newest_episode["id"] not in [episode["id"] for episode in initial_episodes]
    proxy.request_audio(initial_episodes[0])
    assert [target for target, _ in host.requests if ".mp3" in target][-1] == "/1.mp3?token=new"


@pytest.mark.parametrize("redirect_type", [301, 308, "new-feed-url"])
def test_follows_permanent_redirect_without_exposing_new_url(proxy, host, redirect_type):
    subscription = proxy.subscribe_to_feed(host.publish_feed(b"one"), prefetch=0)
    new_url = host.publish_feed(b"one", b"two", path="/moved.xml")
    if redirect_type == "new-feed-url":
        redirect_element = f"<itunes:new-feed-url>{new_url}</itunes:new-feed-url>"
        host.set_response("/feed.xml", make_feed_xml(make_item_xml(0, host.url + "/0.mp3"), extra_xml=redirect_element))
    else:
        host.set_response("/feed.xml", status=redirect_type, headers={"Location": new_url})
    refresh_feed(proxy, subscription)
    host.requests.clear()
    refresh_feed(proxy, subscription)
    assert [path for path, _ in host.requests] == ["/moved.xml"]
    assert len(fetch_feed_episodes(proxy, subscription)) == 2
    assert "moved.xml" not in proxy.listener.get(subscription["feed_url"]).text
    assert proxy.subscribe_to_feed(host.url + "/feed.xml")["id"] == subscription["id"]


@pytest.mark.parametrize(("query", "should_redirect"), [("auth=s3cr3t-t0ken-123456", False), ("feed=rss2", True)])
def test_ignores_new_feed_url_for_private_feed(proxy, host, query, should_redirect):
    redirect_element = (
        f"<itunes:new-feed-url>{host.publish_feed(b'one', b'two', path='/public.xml')}</itunes:new-feed-url>"
    )
    url = host.set_response(
        "/feed.xml", make_feed_xml(make_item_xml(0, host.url + "/0.mp3"), extra_xml=redirect_element)
    )
    assert len(proxy.list_feed_episodes(proxy.subscribe_to_feed(f"{url}?{query}", prefetch=0))) == (
        2 if should_redirect else 1
    )


def test_sends_credentials_only_to_feed_host_and_redacts_them(proxy, host, worker, caplog):
    caplog.set_level(logging.INFO, "skipcast")
    secrets = ("hunter2-pass", "s3cr3t-t0ken-123456")
    url = host.url.replace("//", "//me:hunter2-pass@") + "/feed.xml?auth=s3cr3t-t0ken-123456"
    with FakeHost() as cdn:
        host.set_response("/0.mp3", status=302, headers={"Location": cdn.set_response("/0.mp3", make_episode_mp3())})
        elements_with_url = f"<link>{url}</link><description>Your feed: {url}</description>"
        host.set_response(
            "/feed.xml",
            make_feed_xml(make_item_xml(0, host.url + "/0.mp3?auth=s3cr3t-t0ken-123456"), extra_xml=elements_with_url),
        )
        subscription = proxy.subscribe_to_feed(url)
        worker.complete_next_job(60)
    authorization = "Basic " + base64.b64encode(b"me:hunter2-pass").decode()
    assert [headers["Authorization"] for _, headers in host.requests] == [authorization, authorization]
    assert cdn.get_request_headers("/0.mp3")[0]["Authorization"] is None

    host.set_response("/feed.xml", status=500)
    outputs = [
        refresh_feed(proxy, subscription),
        proxy.list_feed_episodes(subscription),
        proxy.listener.get(subscription["feed_url"]).text,
    ]
    assert "returned HTTP 500" in caplog.text
    assert not [secret for secret in secrets if secret in f"{outputs}{caplog.text}"]


def test_prefetches_only_newest_episodes(proxy, host, worker):
    subscription = proxy.subscribe_to_feed(host.publish_feed(*[make_episode_mp3()] * 5), prefetch=2)
    worker.complete_next_job(60)
    worker.complete_next_job(60)
    assert worker.try_claim_job() is None
    assert [episode["status"] for episode in proxy.list_feed_episodes(subscription)] == ["ready"] * 2 + ["new"] * 3
    host.publish_feed(*[make_episode_mp3()] * 6)
    refresh_feed(proxy, subscription)
    worker.complete_next_job(60)
    assert sorted(path for path, _ in host.requests if path.endswith("mp3")) == ["/3.mp3", "/4.mp3", "/5.mp3"]


def test_feed_reports_length_and_duration_after_cuts(proxy, host, worker):
    subscription = proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3()))
    assert fetch_feed_episodes(proxy, subscription)[0]["total_time"] != 40
    worker.complete_next_job(60, ads=[(20, 40)])
    [episode] = fetch_feed_episodes(proxy, subscription)
    assert episode["total_time"] == 40
    assert episode["enclosures"][0]["file_size"] == len(proxy.listener.get(episode["enclosures"][0]["url"]).content)


def test_ready_only_feed_lists_analysed_episodes_in_date_order(proxy, host, worker):
    def get_episode_titles():
        return [episode["title"] for episode in fetch_feed_episodes(proxy, subscription)]

    subscription = proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3(), make_episode_mp3()), ready_only=True)
    assert get_episode_titles() == []
    worker.complete_next_job(60)
    assert get_episode_titles() == ["Episode 1"]

    host.publish_feed(*[make_episode_mp3()] * 4)
    host.set_response("/2.mp3", make_episode_mp3(), pause_at=0)
    refresh_feed(proxy, subscription)
    worker.complete_next_job(60)
    assert [episode["status"] for episode in proxy.list_feed_episodes(subscription)][:2] == ["ready", "queued"]
    assert get_episode_titles() == ["Episode 1"]
    host.responses["/2.mp3"].resume.set()
    worker.complete_next_job(60)
    assert get_episode_titles() == ["Episode 3", "Episode 2", "Episode 1"]
    proxy.patch(f"/feeds/{subscription['id']}", json={"prefetch": 4})
    assert get_episode_titles() == ["Episode 3", "Episode 2", "Episode 1"]


def test_urls_use_the_base_url(tmp_path, host):
    with run_app_in_thread(tmp_path, base_url="https://skipcast.example/") as proxy:
        episode = proxy.subscribe_and_get_newest(host.publish_feed(b"one"), prefetch=0)
        assert episode["audio_url"].startswith("https://skipcast.example/f/")


@pytest.mark.skipif(not SHARED.exists(), reason="no shared/ directory beside the repository")
def test_rewrites_enclosure_urls_of_real_feeds(proxy, host):
    for path in sorted((SHARED / "feeds").glob("*.xml")):
        # Otherwise the poller would follow new-feed-url to a real host.
        document = path.read_bytes().replace(b"new-feed-url", b"old-feed-url")
        subscription = proxy.subscribe_to_feed(host.set_response(f"/{path.name}", document), prefetch=0)
        enclosures = [
            enclosure for episode in fetch_feed_episodes(proxy, subscription) for enclosure in episode["enclosures"]
        ]
        urls = {enclosure["url"] for enclosure in enclosures if enclosure["mime_type"].startswith(("audio", "video"))}
        assert urls and urls <= {episode["audio_url"] for episode in proxy.list_feed_episodes(subscription)}, path.name
