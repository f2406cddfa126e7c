import pytest

from tests.app.feeds.test_feeds import fetch_feed_episodes, refresh_feed
from tests.audio_fixtures import make_episode_mp3
from tests.proxy import find_free_port, run_app_in_thread
from tests.scripted_worker import ScriptedWorker


def publish_episodes(proxy, host, feed, episode_count):
    host.publish_feed(*[make_episode_mp3()] * episode_count)
    refresh_feed(proxy, feed)


def count_listed_episodes(proxy, feed):
    """Return the episode count of the show's feed, asserting that the combined feed has the same count."""
    episode_count = len(fetch_feed_episodes(proxy, feed))
    assert len(fetch_feed_episodes(proxy, proxy.post("/listeners", json={"name": ""}).json())) == episode_count
    return episode_count


@pytest.fixture
def feed(proxy, host, worker):
    """A feed with one analysed episode and `prefetch` 2."""
    feed = proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3()), prefetch=2)
    assert count_listed_episodes(proxy, feed) == 1
    worker.complete_next_job(60)
    return feed


def test_new_episodes_are_listed_after_prefetch_in_date_order(proxy, host, worker, feed):
    host.publish_feed(*[make_episode_mp3()] * 3)
    host.set_response("/1.mp3", make_episode_mp3(), pause_at=0)
    refresh_feed(proxy, feed)
    worker.complete_next_job(60)
    assert count_listed_episodes(proxy, feed) == 1
    host.responses["/1.mp3"].resume.set()
    worker.complete_next_job(60)
    assert count_listed_episodes(proxy, feed) == 3


def test_episode_without_prefetch_is_not_held(proxy, host, feed):
    publish_episodes(proxy, host, feed, 4)
    assert count_listed_episodes(proxy, feed) == 2
    proxy.patch(f"/feeds/{feed['id']}", json={"prefetch": 0})
    publish_episodes(proxy, host, feed, 5)
    assert fetch_feed_episodes(proxy, feed)[0]["title"] == "Episode 4"


def test_failed_prefetch_ends_hold(proxy, host, feed):
    host.publish_feed(b"", b"", status=404)
    refresh_feed(proxy, feed)
    proxy.wait_for_status(proxy.list_feed_episodes(feed)[0], "failed")
    assert count_listed_episodes(proxy, feed) == 2


def test_episode_listed_without_worker_stays_listed(proxy, host, feed, monkeypatch, worker):
    worker.stop_heartbeats()
    with monkeypatch.context() as patch:
        patch.setattr("skipcast.app.analysis.worker_registry.RESTART_TIMEOUT_SECONDS", -1)
        worker.http.post("/heartbeat", json={"worker": worker.name, "loaded": True})
    publish_episodes(proxy, host, feed, 2)
    assert count_listed_episodes(proxy, feed) == 2
    worker.http.post("/heartbeat", json={"worker": worker.name, "loaded": True})
    assert count_listed_episodes(proxy, feed) == 2


def test_hold_survives_restart_and_its_timeout_changes_etag(tmp_path, host, monkeypatch):
    port = find_free_port()
    with run_app_in_thread(tmp_path, port) as proxy, ScriptedWorker(proxy):
        feed = proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3()))
        publish_episodes(proxy, host, feed, 2)
    with run_app_in_thread(tmp_path, port) as proxy, ScriptedWorker(proxy):
        assert count_listed_episodes(proxy, feed) == 1
        headers = {"If-None-Match": proxy.listener.get(feed["feed_url"]).headers["ETag"]}
        assert proxy.listener.get(feed["feed_url"], headers=headers).status_code == 304
        monkeypatch.setattr("skipcast.app.feeds.holds.MAX_HOLD_SECONDS", 0)
        assert proxy.listener.get(feed["feed_url"], headers=headers).status_code == 200
        assert count_listed_episodes(proxy, feed) == 2


def test_enabling_ready_only_keeps_listed_episodes(proxy, host):
    feed = proxy.subscribe_to_feed(host.publish_feed(*[make_episode_mp3()] * 3), prefetch=0)
    assert count_listed_episodes(proxy, feed) == 3
    proxy.patch(f"/feeds/{feed['id']}", json={"ready_only": True})
    publish_episodes(proxy, host, feed, 4)
    assert count_listed_episodes(proxy, feed) == 3
