import pytest

from skipcast.app.analysis import retry_schedule
from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3
from tests.proxy import find_free_port, run_app_in_thread
from tests.scripted_worker import ScriptedWorker


@pytest.fixture
def set_clock(monkeypatch):
    return lambda seconds: monkeypatch.setattr(retry_schedule, "monotonic", lambda: seconds)


def create_failed_episode(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
    for _ in range(3):
        worker.fail_next_job("The worker process was killed.")
    proxy.wait_for_status(episode, "failed")
    return episode


def test_failed_analysis_is_retried_with_doubling_delay(proxy, host, worker, set_clock):
    set_clock(0)
    episode = create_failed_episode(proxy, host, worker)
    for retry_time in (30, 90, 210):
        set_clock(retry_time - 1)
        assert worker.try_claim_job() is None
        set_clock(retry_time)
        worker.fail_next_job("Out of memory.")
    assert proxy.get_ad_result(episode)["error"] == "Out of memory."
    assert proxy.request_audio(episode, "HEAD").headers["Content-Length"] == str(len(make_episode_mp3()))

    set_clock(450)
    job = worker.wait_for_job()
    assert proxy.get_ad_result(episode)["status"] == "failed"
    assert worker.post_scripted_batch(job, 10)
    assert proxy.get_ad_result(episode)["status"] == "analysing"
    worker.post_scripted_batch(job, 60, [(20, 30)], is_final=True)
    assert_cuts_applied(proxy.request_audio(episode).content, make_episode_mp3(), [(20, 30)])
    assert proxy.get("/troubles").json()["troubles"] == []


def test_restart_retries_failed_analysis_but_not_undecodable_file(tmp_path, host):
    with run_app_in_thread(tmp_path, port := find_free_port()) as proxy, ScriptedWorker(proxy) as worker:
        proxy.wait_for_status(
            proxy.subscribe_and_get_newest(host.publish_show("Noise", b"\x01" * 9999, "/x")), "failed"
        )
        episode = create_failed_episode(proxy, host, worker)
    with run_app_in_thread(tmp_path, port) as proxy, ScriptedWorker(proxy) as worker:
        worker.complete_next_job(60, [(20, 30)])
        assert_cuts_applied(proxy.request_audio(episode).content, make_episode_mp3(), [(20, 30)])
        assert worker.try_claim_job() is None
