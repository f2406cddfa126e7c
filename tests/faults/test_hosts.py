"""Publishers' hosts that fail and then recover."""

import time

import httpx2
import pytest

from skipcast.app.net import transfer
from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3
from tests.listener import StreamingDownload
from tests.proxy import run_server_without_worker, wait_until
from tests.scripted_worker import ScriptedWorker

AD_SPANS = [(20, 30)]
OTHER_MP3 = make_episode_mp3(seed=1)  # Same byte length as the default episode, with different content.


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with run_server_without_worker(tmp_path_factory.mktemp("data")) as server:
        yield server


@pytest.fixture
def worker(server):
    with ScriptedWorker(server) as worker:
        yield worker
    for feed in server.get("/feeds").json()["feeds"]:
        server.delete(f"/feeds/{feed['id']}")


def serve_truncated_audio(host, body, offset, **options):
    host.set_response("/0.mp3", body, pause_at=offset, disconnects=True, **options)
    host.responses["/0.mp3"].resume.set()


FAULTS_BY_MESSAGE = {
    "returned HTTP 403": lambda host: host.set_response("/0.mp3", status=403),
    "returned HTTP 404": lambda host: host.set_response("/0.mp3", status=404),
    "returned HTTP 429": lambda host: host.set_response("/0.mp3", status=429),
    "web page": lambda host: host.set_response("/0.mp3", b"<!doctype html>", headers={"Content-Type": "audio/mpeg"}),
    "redirected more than": lambda host: host.set_response("/0.mp3", status=302, headers={"Location": "/0.mp3"}),
    "closed the connection": lambda host: serve_truncated_audio(host, OTHER_MP3, 200_000),
    "invalid response": lambda host: host.set_response("/0.mp3", OTHER_MP3, headers={"Content-Length": "9000000"}),
}


@pytest.mark.parametrize("expected_message", FAULTS_BY_MESSAGE)
def test_failed_prefetch_reports_cause_and_is_retried_automatically(server, host, worker, expected_message):
    feed_url = host.publish_feed(b"")
    FAULTS_BY_MESSAGE[expected_message](host)
    episode = server.subscribe_and_get_newest(feed_url)
    assert expected_message in server.wait_for_status(episode, "failed")["error"]
    host.set_response("/0.mp3", make_episode_mp3())
    worker.complete_next_job(60, AD_SPANS)
    assert server.wait_for_status(episode, "ready")["error"] is None
    assert_cuts_applied(server.request_audio(episode).content, make_episode_mp3(), AD_SPANS)


def test_retries_use_backoff_and_retry_after_header(server, host, worker):
    server.subscribe_to_feed(host.publish_show("Missing", b"", path="/missing.mp3", status=404))
    rate_limited_episode = server.subscribe_and_get_newest(
        host.publish_show("Rate limited", b"", path="/limited.mp3", status=429, headers={"Retry-After": "900"})
    )
    wait_until(lambda: len(host.get_request_headers("/missing.mp3")) == 2)
    time.sleep(2.5)
    assert (len(host.get_request_headers("/missing.mp3")), len(host.get_request_headers("/limited.mp3"))) == (2, 1)
    host.set_response("/limited.mp3", make_episode_mp3())
    assert server.request_audio(rate_limited_episode, range="bytes=0-1").status_code == 206


def test_slightly_overstated_content_length_is_accepted(server, host, worker):
    episode = server.subscribe_and_get_newest(
        host.publish_feed(OTHER_MP3, headers={"Content-Length": str(len(OTHER_MP3) + 900)})
    )
    worker.complete_next_job(60, AD_SPANS)
    assert_cuts_applied(server.request_audio(episode).content, OTHER_MP3, AD_SPANS)


@pytest.mark.parametrize("disconnects", [True, False], ids=["disconnects", "stalls"])
def test_stream_continues_if_retry_returns_same_file(server, host, worker, disconnects):
    episode = server.subscribe_and_get_newest(
        host.publish_feed(make_episode_mp3(), pause_at=300_000, disconnects=disconnects), prefetch=0
    )
    with StreamingDownload(server, episode) as download:
        job, first_response = worker.wait_for_job(), host.responses["/0.mp3"]
        worker.post_scripted_batch(job, 16)
        download.wait_for_bytes(8000)
        host.set_response("/0.mp3", make_episode_mp3())
        if disconnects:
            first_response.resume.set()
        wait_until(lambda: not server.reload_episode(episode)["downloading"], 60)
        worker.post_scripted_batch(job, 60, AD_SPANS, is_final=True)
        assert_cuts_applied(download.wait_for_body(), make_episode_mp3(), AD_SPANS)
    first_response.resume.set()
    assert [headers["Range"] for headers in host.get_request_headers("/0.mp3")] == [None, None]


def test_stream_is_aborted_if_retry_returns_different_file(server, host, worker):
    constant_etag = {"ETag": '"constant-etag"'}
    feed_url = host.publish_feed(make_episode_mp3(), pause_at=300_000, disconnects=True, headers=constant_etag)
    episode, first_response = server.subscribe_and_get_newest(feed_url, prefetch=0), host.responses["/0.mp3"]
    with StreamingDownload(server, episode) as download, pytest.raises(httpx2.RemoteProtocolError):
        worker.post_scripted_batch(worker.wait_for_job(), 16)
        download.wait_for_bytes(8000)
        host.set_response("/0.mp3", OTHER_MP3, headers=constant_etag)
        first_response.resume.set()
        download.wait_for_body()
    assert server.request_audio(episode, range=f"bytes={len(download.body)}-").status_code == 416
    with StreamingDownload(server, episode) as restarted_download:
        worker.complete_next_job(60, AD_SPANS)
        assert_cuts_applied(restarted_download.wait_for_body(), OTHER_MP3, AD_SPANS)


def test_download_below_minimum_rate_fails(proxy, host, monkeypatch):
    monkeypatch.setattr(transfer, "RATE_WINDOW_SECONDS", 0.3)
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3(), rate=200))
    assert "transfer rate" in proxy.wait_for_status(episode, "failed")["error"]
