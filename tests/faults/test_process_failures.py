"""The app, a worker and Redis, each killed at each stage of an episode."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from random import Random

import httpx2
import pytest
from redis import Redis

from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3
from tests.listener import StreamingDownload
from tests.paths import ROOT
from tests.proxy import (
    find_free_port,
    run_app_in_thread,
    run_process,
    run_redis_server,
    run_rq_worker,
    run_server_process,
    run_server_without_worker,
    wait_until,
)
from tests.scripted_worker import ScriptedWorker
from tests.speech import EPISODE_PATH, EPISODE_SAMPLE_RATE, verify_detected_cuts

AD_SPANS = [(0, 10), (30, 44)]
SPEECH_MP3 = EPISODE_PATH.read_bytes()


def test_download_restarts_after_app_is_killed(tmp_path, host):
    with run_server_without_worker(tmp_path, port=(port := find_free_port())) as proxy:
        episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3(), pause_at=200_000))
        wait_until(lambda: any(path.stat().st_size for path in (tmp_path / "audio").iterdir()))
        proxy.process.kill()
    host.set_response("/0.mp3", other_mp3 := make_episode_mp3(seed=1))
    with run_server_without_worker(tmp_path, port=port) as proxy, ScriptedWorker(proxy) as worker:
        worker.complete_next_job(60, AD_SPANS)
        assert_cuts_applied(proxy.request_audio(episode).content, other_mp3, AD_SPANS)
    assert len(list((tmp_path / "audio").iterdir())) == 1


@pytest.mark.parametrize(("seed", "expected_cuts"), [(0, [(5, 15, "correction")]), (1, [])])
def test_correction_during_download_applies_to_same_audio_after_kill(tmp_path, host, seed, expected_cuts):
    with run_server_without_worker(tmp_path, port=(port := find_free_port())) as proxy:
        episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3(), pause_at=200_000))
        wait_until(lambda: proxy.get("/overview").json()["audio_bytes"] == 200_000)
        proxy.post_correction(episode, "mark", 5, 15)
        proxy.process.kill()
    host.set_response("/0.mp3", mp3 := make_episode_mp3(seed=seed), pause_at=400_000)
    with run_app_in_thread(tmp_path, port) as proxy, ScriptedWorker(proxy) as worker:
        with StreamingDownload(proxy, episode) as download:
            wait_until(lambda: proxy.get("/overview").json()["audio_bytes"] == 400_000)
            worker.post_scripted_batch(job := worker.wait_for_job(), 40)
            download.wait_for_bytes(100_000)
            host.responses["/0.mp3"].resume.set()
            worker.download_job_audio(job)
            worker.post_scripted_batch(job, 60, is_final=True)
            assert_cuts_applied(download.wait_for_body(), mp3, [cut[:2] for cut in expected_cuts])
        assert proxy.list_episode_cuts(episode) == expected_cuts


def test_analysis_and_stream_resume_after_app_is_killed(tmp_path, host):
    with run_server_without_worker(tmp_path, port=(port := find_free_port())) as proxy, ScriptedWorker(proxy) as worker:
        episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
        with StreamingDownload(proxy, episode) as download, pytest.raises(httpx2.TransportError):
            worker.download_job_audio(job := worker.wait_for_job())
            worker.post_scripted_batch(job, 26, AD_SPANS)
            download.wait_for_bytes(50_000)
            proxy.process.kill()
            download.wait_for_body()
    with run_server_without_worker(tmp_path, port=port) as proxy, ScriptedWorker(proxy) as worker:
        with StreamingDownload(proxy, episode, len(download.body)) as resumed_download:
            job = worker.wait_for_job()
            assert job["start"] == 26
            worker.post_scripted_batch(job, 60, AD_SPANS, is_final=True)
            full_body = bytes(download.body) + resumed_download.wait_for_body()
        assert_cuts_applied(full_body, make_episode_mp3(), AD_SPANS)
        assert proxy.request_audio(episode, range="bytes=1-").content == full_body[1:]
    assert len(host.get_request_headers("/0.mp3")) == 1


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT])
def test_signal_stops_app_cleanly_with_open_streams(tmp_path, host, stop_signal):
    with run_server_without_worker(tmp_path, stderr=subprocess.PIPE, text=True) as proxy, ScriptedWorker(proxy):
        episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3(), pause_at=200_000))
        with StreamingDownload(proxy, episode):
            proxy.process.send_signal(stop_signal)
            assert proxy.process.wait(20) == 0
        assert "Traceback" not in proxy.process.stderr.read()
    assert not (tmp_path / "skipcast.sqlite-wal").exists()


def test_job_that_crashes_every_worker_does_not_block_queue(tmp_path, host):
    with run_server_without_worker(tmp_path) as proxy, ScriptedWorker(proxy) as healthy_worker:
        failing_episode = proxy.subscribe_and_get_newest(host.publish_show("Failing", make_episode_mp3()))
        wait_until(
            lambda: not proxy.reload_episode(failing_episode)["downloading"] and host.get_request_headers("/0.mp3")
        )
        with ScriptedWorker(proxy, "crashing") as crashing_worker:
            crashing_worker.wait_for_job()
        healthy_episode = proxy.subscribe_and_get_newest(host.publish_show("Healthy", make_episode_mp3(seed=1)))
        proxy.wait_for_status(failing_episode, "queued", 30)
        healthy_worker.complete_next_job(60, AD_SPANS)
        assert proxy.get_ad_result(healthy_episode)["status"] == "ready"
        healthy_worker.fail_next_job("The worker process crashed.")
        healthy_worker.fail_next_job("The worker process crashed.")
        assert proxy.get_ad_result(failing_episode)["status"] == "failed"
        assert proxy.request_audio(failing_episode).content == make_episode_mp3()


def test_worker_restarts_when_job_hangs(proxy, host):
    proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3()))
    command = [sys.executable, "-m", "tests.faults.hanging_worker", proxy.url]
    with run_process(*command, cwd=ROOT, stdout=subprocess.PIPE) as worker:
        os.set_blocking(worker.stdout.fileno(), False)
        assert [wait_until(worker.stdout.readline, 60) for _ in range(2)] == [b"started\n"] * 2


def test_attempt_count_is_reset_when_job_makes_progress(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
    for end_time in (10, 20, 30, 40):
        worker.post_scripted_batch(job := worker.wait_for_job(), end_time)
        worker.http.post(
            f"/{job['lease']}/failure", json={"error": "The worker process was killed."}
        ).raise_for_status()
    worker.complete_next_job(60)
    assert proxy.get_ad_result(episode)["status"] == "ready"


@pytest.mark.parametrize("fault", ["worker killed", "Redis killed", "Redis flushed"])
def test_jobs_complete_after_worker_or_redis_fault(tmp_path, host, fault):
    with ExitStack() as stack:
        redis_url = stack.enter_context(run_redis_server(tmp_path))
        redis = stack.enter_context(Redis.from_url(redis_url))
        proxy = stack.enter_context(run_server_process(tmp_path / "data", "--redis-url", redis_url))
        worker = stack.enter_context(run_rq_worker(proxy, redis_url))
        proxy.wait_for_workers()
        episode = proxy.subscribe_and_get_newest(host.publish_feed(SPEECH_MP3, pause_at=len(SPEECH_MP3) * 3 // 4))
        download = stack.enter_context(StreamingDownload(proxy, episode))
        proxy.wait_for_status(episode, "analysing")

        if fault == "worker killed":
            worker.kill()
            stack.enter_context(run_rq_worker(proxy, redis_url))
        elif fault == "Redis killed":
            subprocess.run(["kill", "-9", str(redis.info()["process_id"])], check=True)
        else:
            redis.flushall()

        host.responses["/0.mp3"].resume.set()
        second_episode = proxy.subscribe_and_get_newest(host.publish_show("Second", SPEECH_MP3))
        assert_cuts_applied(
            download.wait_for_body(),
            SPEECH_MP3,
            verify_detected_cuts(proxy.wait_for_status(episode, "ready", 120)),
            EPISODE_SAMPLE_RATE,
        )
        verify_detected_cuts(proxy.wait_for_status(second_episode, "ready", 120))


def test_missing_model_serves_uncut_audio_and_queues_job(tmp_path, host):
    hub_environment = {
        "HF_ENDPOINT": host.url,
        "HF_HOME": str(tmp_path / "hub"),
        "SKIPCAST_CACHE": str(tmp_path / "cache"),
    }
    with run_server_process(tmp_path / "data", environment=hub_environment) as proxy:
        wait_until(lambda: "Could not download" in proxy.get("/troubles").text, 120)
        episode = proxy.subscribe_and_get_newest(host.publish_feed(SPEECH_MP3))
        assert_cuts_applied(proxy.request_audio(episode).content, SPEECH_MP3, [], EPISODE_SAMPLE_RATE)
        assert proxy.get_ad_result(episode)["status"] == "queued"

        with run_rq_worker(proxy, ""):
            proxy.wait_for_workers()
            verify_detected_cuts(proxy.wait_for_status(episode, "ready", 120))
            assert proxy.get("/troubles").json()["troubles"] == []

            corrupt_mp3, rng = bytearray(SPEECH_MP3), Random(0)
            for start in rng.sample(range(4096, len(corrupt_mp3) - 600), 20):
                corrupt_mp3[start : start + 600] = rng.randbytes(600)
            episode = proxy.subscribe_and_get_newest(host.publish_show("Corrupt", bytes(corrupt_mp3)))
            assert any(ad["cut"] for ad in proxy.wait_for_status(episode, "ready", 120)["ads"])
            assert len(SPEECH_MP3) / 4 < len(proxy.request_audio(episode).content) < len(SPEECH_MP3)
