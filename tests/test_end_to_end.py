"""End-to-end tests of the installed command with real models, speech and Redis."""

import subprocess

import numpy as np
import pytest
from pytest import approx
from redis import Redis

from skipcast.audio.media import decode_audio
from tests.audio_fixtures import assert_cuts_applied, encode_joined_mp3, make_random_music
from tests.host import make_megaphone_headers
from tests.listener import StreamingDownload
from tests.paths import SHARED
from tests.proxy import (
    SKIPCAST_EXECUTABLE,
    WORKER_TOKEN,
    run_process,
    run_redis_server,
    run_server_process,
    run_skipcast,
    wait_until,
)
from tests.speech import EPISODE_PATH, EPISODE_SAMPLE_RATE, SCRIPT, assert_ads_are_removed, verify_detected_cuts


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with run_server_process(tmp_path_factory.mktemp("data")) as proxy:
        proxy.wait_for_workers()
        yield proxy


@pytest.mark.parametrize("prefetch", [1, 0], ids=["prefetched", "live"])
def test_local_worker_cuts_ads(server, host, prefetch):
    assert_ads_are_removed(server, host, prefetch)


def test_concurrent_downloads_are_all_cut(server, host):
    episodes = server.list_feed_episodes(
        server.subscribe_to_feed(host.publish_feed(*[EPISODE_PATH.read_bytes()] * 3), prefetch=0)
    )
    downloads = [StreamingDownload(server, episode) for episode in episodes]
    for episode, download in zip(episodes, downloads, strict=True):
        assert_cuts_applied(
            download.wait_for_body(),
            EPISODE_PATH.read_bytes(),
            verify_detected_cuts(server.wait_for_status(episode, "ready")),
            EPISODE_SAMPLE_RATE,
        )


def test_ad_without_speech_is_cut_by_marker_fingerprint_and_correction(server, host):
    show_samples = np.concatenate(list(decode_audio([EPISODE_PATH.read_bytes()], SCRIPT["ads"][0]["end"])))[: 9 * 16000]

    def analyse_show(title, *clips, **options):
        episode = server.subscribe_and_get_newest(host.publish_show(title, mp3 := encode_joined_mp3(*clips), **options))
        server.wait_for_status(episode, "ready", 60)
        return episode, mp3

    def assert_ad_is_cut(episode, mp3, start, expected_evidence):
        assert server.list_episode_cuts(episode) == [
            (approx(start, abs=0.2), approx(start + 18, abs=0.2), expected_evidence)
        ]
        assert_cuts_applied(server.request_audio(episode).content, mp3, [server.list_episode_cuts(episode)[0][:2]])

    assert_ad_is_cut(
        *analyse_show(
            "Marker", show_samples, make_random_music(18, 1), show_samples, headers=make_megaphone_headers((9, 27))
        ),
        9,
        "marker",
    )
    assert_ad_is_cut(
        *analyse_show("Repeat", show_samples[:80_000], make_random_music(18, 1) / 2, show_samples), 5, "repeat"
    )
    episode, mp3 = analyse_show("Correction", show_samples, make_random_music(18, 2), show_samples)
    assert server.list_episode_cuts(episode) == []
    server.post_correction(episode, "mark", 9, 27)
    assert_ad_is_cut(episode, mp3, 9, "correction")


@pytest.mark.skipif(not SHARED.exists(), reason="no shared/ directory beside the repository")
def test_command_and_server_cut_real_radio_identically(server, host, tmp_path):
    radio_path = SHARED / "audio/talk-radio.mp3"
    episode = server.subscribe_and_get_newest(host.publish_feed(radio_path.read_bytes()))
    cuts = [ad for ad in server.wait_for_status(episode, "ready", 180)["ads"] if ad["cut"]]
    assert sum(max(0, min(ad["end"], 346) - max(ad["start"], 252)) for ad in cuts) > 85
    assert not [ad for ad in cuts if ad["start"] < 249 and ad["end"] > 108]
    assert run_skipcast("cut", radio_path, "-o", tmp_path / "out.mp3").returncode == 0
    assert (tmp_path / "out.mp3").read_bytes() == server.request_audio(episode).content


def test_rq_worker_cuts_ads_before_and_after_redis_flush(tmp_path, host):
    with (
        run_redis_server(tmp_path) as redis_url,
        run_server_process(tmp_path / "data", "--redis-url", redis_url) as proxy,
    ):
        environment = {"SKIPCAST_WORKER_TOKEN": WORKER_TOKEN, "SKIPCAST_DATA": str(tmp_path / "unused-data")}
        with run_process(
            SKIPCAST_EXECUTABLE, "worker", "--app-url", proxy.url, "--redis-url", redis_url, environment=environment
        ):
            proxy.wait_for_workers()
            assert_ads_are_removed(proxy, host, prefetch=1)
            with Redis.from_url(redis_url) as redis:
                assert len(redis.keys("skipcast:evidence:*")) == 1
                redis.flushall()
            assert_ads_are_removed(proxy, host, prefetch=0)
        assert proxy.get("/health").json()["workers"] == 0
    assert not (tmp_path / "unused-data").exists()


def test_local_worker_is_restarted_and_exits_with_server(tmp_path):
    def list_child_pids():
        result = subprocess.run(["pgrep", "-P", str(proxy.process.pid)], capture_output=True, text=True)
        return result.stdout.split()

    def is_process_running(pid):
        return subprocess.run(["ps", "-o", "stat=", pid], capture_output=True).stdout.strip()[:1] not in (b"", b"Z")

    with run_server_process(tmp_path) as proxy:
        [first_pid] = wait_until(list_child_pids)
        subprocess.run(["kill", "-9", first_pid], check=True)
        [second_pid] = wait_until(lambda: set(list_child_pids()) - {first_pid})
        assert is_process_running(second_pid)
        proxy.process.kill()
        wait_until(lambda: not is_process_running(second_pid))
