from skipcast.app.analysis import scheduler, worker_registry
from skipcast.core.evidence import Calibration, CalibrationPoint
from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3
from tests.listener import StreamingDownload
from tests.proxy import find_free_port, run_app_in_thread, wait_until
from tests.scripted_worker import ScriptedWorker, make_evidence_batch


def test_listener_preempts_background_job_which_then_resumes(proxy, host, worker):
    prefetched_episode, streamed_episode = proxy.list_feed_episodes(
        proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3(seed=1), make_episode_mp3()))
    )
    background_job = worker.wait_for_job()
    assert background_job["mode"] == "thorough"
    assert worker.post_scripted_batch(background_job, 20, [(0, 10)])
    with StreamingDownload(proxy, streamed_episode) as download:
        proxy.wait_for_status(streamed_episode, "queued")
        assert not worker.post_scripted_batch(background_job, 30)
        urgent_job = worker.wait_for_job()
        assert (urgent_job["mode"], worker.download_job_audio(urgent_job)) == ("skim", make_episode_mp3(seed=1))
        worker.post_scripted_batch(urgent_job, 60, is_final=True)
        download.wait_for_body()
    resumed_job = worker.wait_for_job()
    assert (resumed_job["start"], resumed_job["mode"]) == (30, "thorough")
    worker.post_scripted_batch(resumed_job, 60, [(40, 50)], is_final=True)
    assert [(ad["start"], ad["end"]) for ad in proxy.get_ad_result(prefetched_episode)["ads"]] == [(0, 10), (40, 50)]


def test_earliest_underrun_has_priority(proxy, host, worker):
    audio_files = [make_episode_mp3(600), make_episode_mp3()]
    second_episode, first_episode = proxy.list_feed_episodes(
        proxy.subscribe_to_feed(host.publish_feed(*audio_files), prefetch=0)
    )
    with StreamingDownload(proxy, first_episode):
        job = worker.wait_for_job()
        with StreamingDownload(proxy, second_episode):
            proxy.wait_for_status(second_episode, "queued")
            assert worker.post_scripted_batch(job, 2)
            assert not worker.post_scripted_batch(job, 100)
            assert worker.download_job_audio(worker.wait_for_job()) == audio_files[1]


def test_prefetch_skims_with_backlog_unless_worker_is_thorough(proxy, host, worker, tmp_path):
    proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3(), make_episode_mp3()), prefetch=2)
    wait_until(lambda: worker.wait_for_job()["mode"] == "skim")
    assert worker.wait_for_job(thorough=True)["mode"] == "thorough"


def test_stalled_download_releases_worker(proxy, host, worker, monkeypatch):
    monkeypatch.setattr(scheduler, "BLOCKED_SECONDS", 0.3)
    url = host.publish_feed(b"", b"")
    host.set_response("/0.mp3", make_episode_mp3(600), pause_at=2_400_000)
    host.set_response("/1.mp3", make_episode_mp3(), pause_at=0)
    with StreamingDownload(proxy, proxy.list_feed_episodes(proxy.subscribe_to_feed(url))[1]):
        stalled_job = worker.wait_for_job()
        assert worker.post_scripted_batch(stalled_job, 100)
        host.responses["/1.mp3"].resume.set()
        assert worker.download_job_audio(stalled_job) == make_episode_mp3(600)[:2_400_000]
        assert worker.http.post(f"/{stalled_job['lease']}/failure", json={"error": "Expired lease."}).status_code == 410
        prefetch_job = worker.wait_for_job()
        assert worker.download_job_audio(prefetch_job) == make_episode_mp3()
        worker.post_scripted_batch(prefetch_job, 60, is_final=True)
        resumed_job = worker.wait_for_job()
        assert (resumed_job["start"], resumed_job["mode"], resumed_job["sha256"]) == (100, "thorough", None)


def test_job_is_reassigned_after_heartbeat_timeout(proxy, host, worker, monkeypatch):
    monkeypatch.setattr(worker_registry, "HEARTBEAT_TIMEOUT_SECONDS", 1)
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
    worker.post_scripted_batch(worker.wait_for_job(), 20)
    assert (proxy.get_ad_result(episode)["status"], proxy.get("/health").json()["workers"]) == ("analysing", 1)
    worker.stop_heartbeats()
    wait_until(lambda: proxy.get("/health").json()["workers"] == 0)
    with ScriptedWorker(proxy, "second") as second_worker:
        assert second_worker.wait_for_job()["start"] == 20


def test_undecodable_batch_blocks_neither_queue_nor_episode(tmp_path, host):
    invalid_batch = make_evidence_batch(0, 20).model_copy(
        update={"calibration": Calibration(curve=[CalibrationPoint(1, 600)])}
    )
    with run_app_in_thread(tmp_path, port := find_free_port()) as proxy, ScriptedWorker(proxy) as worker:
        episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
        path, headers = f"/{worker.wait_for_job()['lease']}/reports", {"Connection": "close"}
        assert worker.http.post(path, json=invalid_batch.model_dump(mode="json"), headers=headers).is_error
    with run_app_in_thread(tmp_path, port) as proxy, ScriptedWorker(proxy) as worker:
        worker.complete_next_job(60, [(20, 30)])
        assert_cuts_applied(proxy.request_audio(episode).content, make_episode_mp3(), [(20, 30)])


def test_poll_cancels_outdated_prefetch_but_not_explicit_request(tmp_path, host):
    with run_app_in_thread(tmp_path) as proxy:
        feed = proxy.subscribe_to_feed(host.publish_feed(b"", b"", status=503))
        prefetched_episode, requested_episode = proxy.list_feed_episodes(feed)
        proxy.post(f"/episodes/{requested_episode['id']}/analyse").raise_for_status()
        for episode in (prefetched_episode, requested_episode):
            proxy.wait_for_status(episode, "failed")
        host.publish_feed(b"", b"", b"", status=503)
        proxy.post(f"/feeds/{feed['id']}/refresh").raise_for_status()
        wait_until(lambda: requested_episode["id"] in proxy.get("/troubles").text)
        assert prefetched_episode["id"] not in proxy.get("/troubles").text
