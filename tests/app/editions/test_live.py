"""Editions that are served while a scripted worker is still posting evidence batches."""

import sqlite3

import httpx2
import pytest

from skipcast.app.editions import live, resolver
from skipcast.app.originals import download as download_module
from skipcast.app.store.editions import EditionTable
from tests.audio_fixtures import (
    assert_cuts_applied,
    decode_edition,
    encode_audio,
    make_episode_mp3,
    make_modulated_tone,
    make_mp3,
)
from tests.host import make_feed_xml, make_item_xml
from tests.listener import StreamingDownload
from tests.proxy import find_free_port, run_app_in_thread, wait_until
from tests.scripted_worker import ScriptedWorker

ADS = [(0, 10), (30, 44)]
BYTES_PER_SECOND = 8000


@pytest.fixture(autouse=True)
def shorten_timeouts(monkeypatch):
    monkeypatch.setattr(live, "KEEPALIVE_INTERVAL_SECONDS", 0.05)
    monkeypatch.setattr(resolver, "SIZE_TIMEOUT_SECONDS", 0.5)


@pytest.fixture
def episode(proxy, host):
    return proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()), prefetch=0)


@pytest.fixture
def long_episode(proxy, host):
    return proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3(600)), prefetch=0)


def test_streams_audio_per_batch_and_keepalive_bytes_between_batches(proxy, worker, episode):
    with StreamingDownload(proxy, episode) as download:
        job = worker.wait_for_job()
        download.wait_for_bytes(20)
        assert len(download.body) < 4000
        worker.post_scripted_batch(job, 34, ADS)
        download.wait_for_bytes(19 * BYTES_PER_SECOND)
        assert [ad["end"] for ad in proxy.wait_for_status(episode, "analysing")["ads"]] == [10]
        download.wait_for_bytes(len(download.body) + 5)
        assert len(download.body) < 21 * BYTES_PER_SECOND
        worker.post_scripted_batch(job, 60, ADS, is_final=True)
        assert_cuts_applied(download.wait_for_body(), make_episode_mp3(), ADS)
    assert proxy.request_audio(episode, range="bytes=1-").content == download.wait_for_body()[1:]


def test_prefix_and_suffix_range_probes_start_no_analysis(proxy, worker, episode):
    prefix_response, suffix_response = (
        proxy.request_audio(episode, range="bytes=0-1"),
        proxy.request_audio(episode, range="bytes=-65536"),
    )
    assert (prefix_response.content, suffix_response.content) == (b"ID", bytes(65536))
    assert (worker.try_claim_job(), proxy.get_ad_result(episode)["status"]) == (None, "new")
    with StreamingDownload(proxy, episode) as download:
        worker.complete_next_job(60, ADS)
        assert_cuts_applied(download.wait_for_body(), make_episode_mp3(), ADS)
    assert prefix_response.headers["Content-Range"] == f"bytes 0-1/{len(download.wait_for_body())}"


def test_analysis_stops_on_early_disconnect_and_resumes_on_reconnect(proxy, worker, long_episode):
    with StreamingDownload(proxy, long_episode) as first_download:
        job = worker.wait_for_job()
        assert worker.post_scripted_batch(job, 20, ADS)
        first_download.wait_for_bytes(30_000)
    wait_until(lambda: not worker.post_scripted_batch(job, job["start"], ADS))
    assert worker.try_claim_job() is None

    with StreamingDownload(proxy, long_episode, first_byte=len(first_download.body)) as resumed_download:
        job = worker.wait_for_job()
        assert (job["start"], job["context"][-1][:2]) == (20, [18, 20])
        worker.post_scripted_batch(job, 600, ADS, is_final=True)
        assert_cuts_applied(bytes(first_download.body) + resumed_download.wait_for_body(), make_episode_mp3(600), ADS)


def test_analysis_continues_after_late_disconnect(proxy, worker, long_episode):
    with StreamingDownload(proxy, long_episode) as download:
        job = worker.wait_for_job()
        worker.post_scripted_batch(job, 300)
        download.wait_for_bytes(290 * BYTES_PER_SECOND)
    assert all(worker.post_scripted_batch(job, end_seconds) for end_seconds in range(302, 400, 2))


def test_download_started_by_probe_is_cancelled(proxy, host, monkeypatch, tmp_path):
    monkeypatch.setattr(download_module, "ABANDON_TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr(download_module, "PROBE_BYTES", 100_000)
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3(600)), prefetch=0)
    assert proxy.request_audio(episode, range="bytes=0-1").content == b"ID"
    wait_until(lambda: not list((tmp_path / "data/audio").iterdir()), 10)
    assert proxy.get_ad_result(episode)["status"] == "new"


def test_distant_seek_bypasses_cuts_for_that_listener_only(proxy, host, worker, long_episode):
    ads = [(30, 44), (560, 580)]
    with StreamingDownload(proxy, long_episode, first_byte=400 * BYTES_PER_SECOND) as seek_download:
        seek_download.wait_for_bytes(10 * BYTES_PER_SECOND)
        worker.complete_next_job(600, ads)
        partial_body = seek_download.wait_for_body()
    full_body = b"I" + proxy.request_audio(long_episode, range="bytes=1-").content
    assert full_body[400 * BYTES_PER_SECOND :] == partial_body
    assert_cuts_applied(full_body, make_episode_mp3(600), ads[1:])

    other_feed_url = proxy.subscribe_to_feed(host.url + "/feed.xml", listener="other")["feed_url"]
    exact_body = proxy.listener.get(other_feed_url.replace("feed.xml", f"{long_episode['id']}.mp3")).content
    assert_cuts_applied(exact_body, make_episode_mp3(600), ads)
    assert len(exact_body) < len(make_episode_mp3(600))


def test_concurrent_listeners_share_one_download_and_job(proxy, host, worker, episode):
    feed_urls = [
        proxy.subscribe_to_feed(host.url + "/feed.xml", listener=str(index % 3))["feed_url"] for index in range(9)
    ]
    audio_urls = [feed_url.replace("feed.xml", f"{episode['id']}.mp3") for feed_url in feed_urls]
    downloads = [StreamingDownload(proxy, {"audio_url": url}) for url in audio_urls]
    job = worker.wait_for_job()
    with ScriptedWorker(proxy, "second") as second_worker:
        assert second_worker.try_claim_job() is None
    worker.post_scripted_batch(job, 60, ADS, is_final=True)
    [body] = {download.wait_for_body() for download in downloads}
    assert_cuts_applied(body, make_episode_mp3(), ADS)
    assert len(host.get_request_headers("/0.mp3")) == 1


def test_live_edition_resumes_after_restart(tmp_path, host):
    port = find_free_port()
    with run_app_in_thread(tmp_path, port) as proxy, ScriptedWorker(proxy) as worker:
        episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()), prefetch=0)
        with StreamingDownload(proxy, episode) as first_download:
            job = worker.wait_for_job()
            worker.download_job_audio(job)
            worker.post_scripted_batch(job, 36, ADS)
            first_download.wait_for_bytes(15 * BYTES_PER_SECOND)
    with run_app_in_thread(tmp_path, port) as proxy, ScriptedWorker(proxy) as worker:
        with StreamingDownload(proxy, episode, first_byte=len(first_download.body)) as resumed_download:
            worker.complete_next_job(60, ADS)
            assert_cuts_applied(bytes(first_download.body) + resumed_download.wait_for_body(), make_episode_mp3(), ADS)
        assert resumed_download.response.headers["ETag"] == first_download.response.headers["ETag"]


def test_serves_uncut_audio_without_workers(proxy, episode):
    assert_cuts_applied(proxy.request_audio(episode).content, make_episode_mp3(), [])


def test_waits_for_restarting_worker(proxy, worker, episode):
    with StreamingDownload(proxy, episode) as download:
        worker.wait_for_job()
        worker.stop_heartbeats()
        worker.http.delete(f"/workers/{worker.name}")
        download.wait_for_bytes(len(download.body) + 10)
        with ScriptedWorker(proxy, "restarted") as restarted_worker:
            restarted_worker.complete_next_job(60, ADS)
        assert_cuts_applied(download.wait_for_body(), make_episode_mp3(), ADS)


def test_seek_past_downloaded_audio_preserves_cuts(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(
        host.publish_feed(make_episode_mp3(600), pause_at=100 * BYTES_PER_SECOND), prefetch=0
    )
    with pytest.raises(httpx2.ReadTimeout):
        proxy.listener.get(episode["audio_url"], headers={"Range": f"bytes={500 * BYTES_PER_SECOND}-"}, timeout=1)
    wait_until(lambda: proxy.get_ad_result(episode)["status"] == "new")
    host.responses["/0.mp3"].resume.set()
    with StreamingDownload(proxy, episode) as download:
        worker.complete_next_job(600, ADS)
        assert_cuts_applied(download.wait_for_body(), make_episode_mp3(600), ADS)


def test_remainder_is_uncut_after_analysis_fails(proxy, worker, episode):
    with StreamingDownload(proxy, episode) as download:
        worker.post_scripted_batch(worker.wait_for_job(), 20, ADS)
        for _ in range(3):
            worker.fail_next_job("Out of memory.")
        assert_cuts_applied(download.wait_for_body(), make_episode_mp3(), ADS[:1])


def test_serves_uncut_audio_after_underrun_timeout(proxy, worker, episode, monkeypatch):
    monkeypatch.setattr(live, "UNDERRUN_TIMEOUT_SECONDS", 0.2)
    with StreamingDownload(proxy, episode) as download:
        download.wait_for_bytes(10 * BYTES_PER_SECOND)
        worker.complete_next_job(60, [(50, 56)])
        assert_cuts_applied(download.wait_for_body(), make_episode_mp3(), [(50, 56)])


@pytest.mark.parametrize("has_length", [True, False])
@pytest.mark.parametrize("pause_at", [0, 100, 300_000])
def test_streams_while_host_is_slow(proxy, host, worker, has_length, pause_at):
    url = host.set_response("/0.mp3", make_episode_mp3(), pause_at=pause_at, has_length=has_length)
    feed_xml = make_feed_xml(make_item_xml(0, url, extra_xml="<itunes:duration>50</itunes:duration>"))
    with StreamingDownload(
        proxy, proxy.subscribe_and_get_newest(host.set_response("/feed.xml", feed_xml), prefetch=0)
    ) as download:
        download.wait_for_bytes(15)
        if pause_at > 100:
            worker.post_scripted_batch(worker.wait_for_job(), 24, ADS)
            download.wait_for_bytes(13 * BYTES_PER_SECOND)
        host.responses["/0.mp3"].resume.set()
        worker.complete_next_job(60, ADS)
        assert_cuts_applied(download.wait_for_body(), make_episode_mp3(), ADS)


def test_duration_stated_in_minutes_still_delivers_whole_episode(proxy, host, monkeypatch):
    monkeypatch.setattr(resolver, "INSERTED_ADS_SECONDS", 0)
    url = host.set_response("/0.mp3", make_episode_mp3(120), pause_at=10_000, has_length=False)
    feed_xml = make_feed_xml(make_item_xml(0, url, extra_xml="<itunes:duration>2</itunes:duration>"))
    episode = proxy.subscribe_and_get_newest(host.set_response("/feed.xml", feed_xml), prefetch=0)
    with StreamingDownload(proxy, episode) as download:
        host.responses["/0.mp3"].resume.set()
        assert_cuts_applied(download.wait_for_body(), make_episode_mp3(120), [])


def test_duration_disproved_by_download_is_ignored(proxy, host, monkeypatch):
    monkeypatch.setattr(resolver, "INSERTED_ADS_SECONDS", 0)
    url = host.set_response("/0.mp3", make_episode_mp3(120), pause_at=700_000, has_length=False)
    feed_xml = make_feed_xml(make_item_xml(0, url, extra_xml="<itunes:duration>1</itunes:duration>"))
    episode = proxy.subscribe_and_get_newest(host.set_response("/feed.xml", feed_xml))
    wait_until(lambda: proxy.get("/overview").json()["audio_bytes"] >= 700_000)
    content_range = proxy.request_audio(episode, range="bytes=0-1").headers["Content-Range"]
    assert int(content_range.partition("/")[2]) > len(make_episode_mp3(120))


def test_underestimated_length_aborts_response_instead_of_truncating(proxy, host, worker, monkeypatch):
    monkeypatch.setattr(resolver, "INSERTED_ADS_SECONDS", 0)
    monkeypatch.setattr(resolver, "MIN_TRUSTED_DURATION_SECONDS", 0)
    url = host.set_response("/0.mp3", make_episode_mp3(), pause_at=50_000, has_length=False)
    feed_xml = make_feed_xml(make_item_xml(0, url, extra_xml="<itunes:duration>10</itunes:duration>"))
    episode = proxy.subscribe_and_get_newest(host.set_response("/feed.xml", feed_xml), prefetch=0)
    with StreamingDownload(proxy, episode) as download, pytest.raises(httpx2.RemoteProtocolError):
        host.responses["/0.mp3"].resume.set()
        worker.complete_next_job(60, ADS)
        download.wait_for_body()
    assert proxy.request_audio(episode, range="bytes=50-").status_code == 416
    assert_cuts_applied(proxy.request_audio(episode).content, make_episode_mp3(), ADS)


def test_resume_returns_416_after_host_disconnects(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(
        host.publish_feed(make_episode_mp3(), pause_at=300_000, disconnects=True), prefetch=0
    )
    with StreamingDownload(proxy, episode) as download, pytest.raises(httpx2.RemoteProtocolError):
        worker.post_scripted_batch(worker.wait_for_job(), 20)
        download.wait_for_bytes(BYTES_PER_SECOND)
        host.responses["/0.mp3"].resume.set()
        download.wait_for_body()
    assert proxy.request_audio(episode, range=f"bytes={len(download.body)}-").status_code == 416


def test_cuts_vbr_source(proxy, host, worker):
    source_audio = make_mp3(60, rate=16000, vbr=True)
    with StreamingDownload(
        proxy, proxy.subscribe_and_get_newest(host.publish_feed(source_audio), prefetch=0)
    ) as download:
        worker.complete_next_job(60, ADS)
        assert_cuts_applied(download.wait_for_body(), source_audio, ADS)


@pytest.mark.parametrize("pause_at", [None, 20_000])
def test_cuts_m4a_source(proxy, host, worker, pause_at):
    source_audio = encode_audio(make_modulated_tone(60, 16000), 16000, "mp4", "aac")
    with StreamingDownload(
        proxy, proxy.subscribe_and_get_newest(host.publish_feed(source_audio, pause_at=pause_at), prefetch=0)
    ) as download:
        download.wait_for_bytes(15)
        host.responses["/0.mp3"].resume.set()
        worker.complete_next_job(60, ADS)
        assert len(decode_edition(download.wait_for_body())) / 16000 == pytest.approx(36, abs=0.6)


def test_unsaved_bytes_are_not_sent(proxy, host, worker, monkeypatch):
    def raise_disk_full_error(*_):
        raise sqlite3.OperationalError("database or disk is full")

    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()), prefetch=0)
    with StreamingDownload(proxy, episode) as first_download, StreamingDownload(proxy, episode) as second_download:
        job = worker.wait_for_job()
        worker.download_job_audio(job)
        monkeypatch.setattr(EditionTable, "save_edition", raise_disk_full_error)
        worker.post_scripted_batch(job, 50)
        wait_until(lambda: first_download.error and second_download.error, 5)
    assert max(len(first_download.body), len(second_download.body)) < 5000
    monkeypatch.undo()
    with StreamingDownload(proxy, episode) as retry_download:
        worker.complete_next_job(60)
        assert_cuts_applied(retry_download.wait_for_body(), make_episode_mp3(), [])
