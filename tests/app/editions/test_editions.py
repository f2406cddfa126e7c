import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skipcast.app.http.ranges import parse_byte_range
from tests.audio_fixtures import assert_cuts_applied, encode_audio, make_episode_mp3, make_modulated_tone, probe_mp3
from tests.host import make_feed_xml, make_item_xml
from tests.proxy import find_free_port, run_app_in_thread, wait_until
from tests.scripted_worker import ScriptedWorker


@pytest.fixture
def episode(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
    worker.complete_next_job(60, ads=[(0, 10), (30, 44)], log_odds=3.5)
    return episode


def test_finished_episode_serves_exact_edition(proxy, episode):
    response = proxy.request_audio(episode)
    assert_cuts_applied(response.content, make_episode_mp3(), [(0, 10), (30, 44)])
    assert probe_mp3(response.content)["duration"] == pytest.approx(36, abs=0.4)
    assert int(response.headers["Content-Length"]) == len(response.content)
    result = proxy.get_ad_result(episode)
    assert [(ad["start"], ad["end"], ad["cut"]) for ad in result["ads"]] == [(0, 10, True), (30, 44, True)]
    assert (result["status"], result["duration"]) == ("ready", 60)


def test_supports_ranges_validators_and_head(proxy, episode):
    head_response, full_response = proxy.request_audio(episode, "HEAD"), proxy.request_audio(episode)
    body, etag = full_response.content, full_response.headers["ETag"]
    assert etag.startswith('"')
    assert (head_response.headers["ETag"], head_response.headers["Content-Length"], head_response.content) == (
        etag,
        str(len(body)),
        b"",
    )
    for byte_range, expected in [
        ("0-1", body[:2]),
        ("1000-", body[1000:]),
        ("-128", body[-128:]),
        ("5-99999999", body[5:]),
    ]:
        response = proxy.request_audio(episode, range=f"bytes={byte_range}", if_range=etag)
        assert (response.status_code, response.content) == (206, expected)
    assert proxy.request_audio(episode, range="bytes=0-1").headers["Content-Range"] == f"bytes 0-1/{len(body)}"
    stale_response = proxy.request_audio(episode, range="bytes=5-", if_range='"stale-etag"')
    assert (stale_response.status_code, stale_response.content) == (200, body)
    unsatisfiable_response = proxy.request_audio(episode, range=f"bytes={len(body)}-")
    assert (unsatisfiable_response.status_code, unsatisfiable_response.headers["Content-Range"]) == (
        416,
        f"bytes */{len(body)}",
    )
    assert proxy.request_audio(episode, if_none_match=etag).status_code == 304


@settings(derandomize=True)
@given(st.integers(0, 30), st.integers(0, 30), st.integers(1, 20))
def test_parsed_range_equals_slice(first_byte, last_byte, length):
    offsets = list(range(length))
    expected = offsets[first_byte : last_byte + 1] if first_byte <= last_byte else None
    parsed_range = parse_byte_range(f"bytes={first_byte}-{last_byte}", length)
    assert (None if parsed_range is None else list(parsed_range)) == expected
    assert list(parse_byte_range(f"bytes=-{last_byte}", length)) == (offsets[-last_byte:] if last_byte else [])


@pytest.mark.parametrize("header", ["", "bytes=-", "bytes=0-1,5-6", "seconds=0-1", "bytes=" + "9" * 5000 + "-"])
def test_ignores_unsupported_range_headers(header):
    assert parse_byte_range(header, 100) is None


def test_head_request_starts_no_download_or_job(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()), prefetch=0)
    assert proxy.request_audio(episode, "HEAD").status_code == 200
    assert (proxy.get_ad_result(episode)["status"], worker.try_claim_job(), host.get_request_headers("/0.mp3")) == (
        "new",
        None,
        [],
    )


def test_mtbfp_change_needs_no_worker_and_preserves_served_edition(proxy, host, worker, episode):
    served_audio = proxy.request_audio(episode).content
    other_subscription = proxy.subscribe_to_feed(host.url + "/feed.xml", listener="other")
    other_episode = {"audio_url": other_subscription["feed_url"].replace("feed.xml", f"{episode['id']}.mp3")}
    assert proxy.request_audio(other_episode, "HEAD").headers["Content-Length"] == str(len(served_audio))

    proxy.patch(f"/feeds/{other_subscription['id']}", json={"mtbfp": 10_000})
    assert proxy.get_ad_result(episode)["ads"] == []
    assert "clamped to 600" in proxy.get_ad_result(episode)["notes"][0]
    assert proxy.request_audio(episode).content == served_audio
    assert_cuts_applied(proxy.request_audio(other_episode).content, make_episode_mp3(), [])
    assert worker.try_claim_job() is None


def test_restart_with_new_mtbfp_rebuilds_only_unserved_editions(tmp_path, host):
    port = find_free_port()
    with run_app_in_thread(tmp_path, port) as proxy, ScriptedWorker(proxy) as worker:
        played_episode, unplayed_episode = proxy.list_feed_episodes(
            proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3(), make_episode_mp3()), prefetch=2)
        )
        for _ in range(2):
            worker.complete_next_job(60, ads=[(30, 44)], log_odds=3.5)
        served_audio = proxy.request_audio(played_episode).content
    with run_app_in_thread(tmp_path, port, mtbfp=600) as proxy:
        assert proxy.request_audio(played_episode).content == served_audio
        assert_cuts_applied(proxy.request_audio(unplayed_episode).content, make_episode_mp3(), [])
    assert len(host.requests) == 3


def test_resume_returns_416_after_original_is_deleted(proxy, host, worker, episode, tmp_path):
    proxy.request_audio(episode, range="bytes=0-999")
    for path in (tmp_path / "data/audio").iterdir():
        path.unlink()
    assert proxy.request_audio(episode, range="bytes=1000-").status_code == 416
    assert proxy.request_audio(episode, range="bytes=0-1").status_code == 206
    assert proxy.request_audio(episode, range="bytes=1000-").status_code == 416
    assert len(host.get_request_headers("/0.mp3")) == 2


def test_failed_analysis_serves_original(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
    for _ in range(3):
        worker.fail_next_job("Out of memory.")
    assert proxy.wait_for_status(episode, "failed")["error"] == "Out of memory."
    assert proxy.request_audio(episode).content == make_episode_mp3()
    assert worker.try_claim_job() is None

    assert proxy.post(f"/episodes/{episode['id']}/analyse").json()["status"] == "queued"
    worker.complete_next_job(60, ads=[(0, 10)])
    assert proxy.get_ad_result(episode)["status"] == "ready"
    assert proxy.request_audio(episode).content == make_episode_mp3()


def test_unrecognised_audio_is_served_unchanged_until_reanalysis(proxy, host, worker):
    invalid_audio = b"OggS" + bytes(range(1, 200)) * 3000
    episode = proxy.subscribe_and_get_newest(host.publish_feed(invalid_audio), prefetch=0)
    assert proxy.request_audio(episode).content == invalid_audio
    assert "known audio format" in proxy.get_ad_result(episode)["error"]
    host.set_response("/0.mp3", make_episode_mp3())
    proxy.post(f"/episodes/{episode['id']}/analyse")
    worker.complete_next_job(60)
    assert_cuts_applied(proxy.request_audio(episode).content, make_episode_mp3(), [])


@pytest.mark.parametrize(
    ("response_options", "expected_message"),
    [
        ({"status": 404}, "returned HTTP 404"),
        ({"body": b"<html>Log in</html>"}, "HTML or JSON"),
        ({}, "empty response body"),
    ],
)
def test_failed_download_reports_error_and_is_retried(proxy, host, worker, response_options, expected_message):
    url = host.publish_feed(b"")
    host.set_response("/0.mp3", **response_options)
    episode = proxy.subscribe_and_get_newest(url)
    assert expected_message in proxy.wait_for_status(episode, "failed")["error"]
    assert proxy.request_audio(episode).status_code == 502
    host.set_response("/0.mp3", make_episode_mp3())
    assert proxy.request_audio(episode, range="bytes=0-1").status_code == 206
    worker.complete_next_job(60)
    assert proxy.wait_for_status(episode, "ready")["error"] is None


def test_follows_tracking_redirects_with_query_strings(proxy, host, worker):
    url = host.set_response("/audio", make_episode_mp3()) + "?key=a%2Fb&n=1"
    for redirect_index in range(20):
        url = host.set_response(f"/redirect{redirect_index}", status=302, headers={"Location": url})
    proxy.subscribe_to_feed(host.set_response("/feed.xml", make_feed_xml(make_item_xml(0, url))))
    assert worker.download_job_audio(worker.wait_for_job()) == make_episode_mp3()
    assert host.requests[-1][0] == "/audio?key=a%2Fb&n=1"
    assert host.requests[-1][1]["User-Agent"].startswith("Skipcast/")


def test_non_mp3_audio_is_transcoded_once(proxy, host, worker, tmp_path):
    episode = proxy.subscribe_and_get_newest(
        host.publish_feed(encode_audio(make_modulated_tone(30, 16000), 16000, "mp4", "aac", title="Tomatoes"))
    )
    worker.complete_next_job(30, ads=[(10, 20)])
    mp3_info = probe_mp3(proxy.request_audio(episode).content)
    assert (mp3_info["tags"]["title"], mp3_info["duration"]) == ("Tomatoes", pytest.approx(20, abs=0.6))
    assert [path.suffix for path in (tmp_path / "data/audio").iterdir()] == [".mp3"]


def test_video_is_relayed_unchanged(proxy, host, worker):
    url = host.set_response(
        "/feed.xml",
        make_feed_xml(make_item_xml(0, host.set_response("/0.mp4", b"video payload"), media_type="video/mp4")),
    )
    episode = proxy.subscribe_and_get_newest(url)
    assert (proxy.request_audio(episode, "HEAD").headers["Content-Type"], host.get_request_headers("/0.mp4")) == (
        "video/mp4",
        [],
    )
    response = proxy.request_audio(episode, range="bytes=0-")
    assert (response.content, response.headers["Content-Type"]) == (b"video payload", "video/mp4")
    assert host.get_request_headers("/0.mp4")[-1]["Range"] == "bytes=0-"
    assert worker.try_claim_job() is None


def test_download_interrupted_by_restart_is_retried(tmp_path, host):
    with run_app_in_thread(tmp_path) as proxy:
        proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3(), pause_at=100_000))
        wait_until(lambda: list((tmp_path / "audio").iterdir()))
    host.set_response("/0.mp3", make_episode_mp3(seed=1))
    with run_app_in_thread(tmp_path) as proxy, ScriptedWorker(proxy) as worker:
        assert worker.download_job_audio(worker.wait_for_job()) == make_episode_mp3(seed=1)
    assert len(list((tmp_path / "audio").iterdir())) == 1
