"""The job's failure handling, with the real models and app."""

from contextlib import closing

import httpx2
import pytest

from skipcast.app.editions import builder
from skipcast.core.errors import ModelError
from skipcast.core.settings import Settings
from skipcast.models.pipeline import AnalysisPipeline
from skipcast.worker.client import AppClient
from skipcast.worker.fingerprint_cache import FingerprintCache
from skipcast.worker.job import Worker
from tests.audio_fixtures import make_episode_mp3
from tests.proxy import WORKER_TOKEN


@pytest.fixture(scope="module")
def pipeline():
    return AnalysisPipeline(Settings())


@pytest.fixture
def worker(proxy, pipeline):
    with closing(AppClient(proxy.url, WORKER_TOKEN)) as client:
        yield Worker(client, pipeline, FingerprintCache(client))


def inject_error_once(monkeypatch, target, attribute_name, error):
    def raise_error(*_):
        monkeypatch.undo()
        raise error

    monkeypatch.setattr(target, attribute_name, raise_error)


@pytest.mark.parametrize(
    ("target", "attribute_name", "error", "expected_message"),
    [
        (AnalysisPipeline, "analyse_audio", ModelError("CUDA device lost."), "CUDA device lost."),
        (AnalysisPipeline, "analyse_audio", ZeroDivisionError(), "unexpected ZeroDivisionError"),
        (builder, "edit_audio", ZeroDivisionError(), "Evidence batch ingestion failed"),
    ],
)
def test_episode_fails_after_three_failed_attempts(
    proxy, host, worker, monkeypatch, target, attribute_name, error, expected_message
):
    def raise_error(*_):
        raise error

    monkeypatch.setattr(target, attribute_name, raise_error)
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3(3)))
    for _ in range(3):
        worker.run_next_job(wait=True)
    assert expected_message in proxy.wait_for_status(episode, "failed")["error"]
    assert proxy.request_audio(episode).content == make_episode_mp3(3)


def test_job_interrupted_after_its_final_batch_is_completed(proxy, host, worker, monkeypatch):
    inject_error_once(monkeypatch, builder, "edit_audio", OSError())
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3(3)))
    while proxy.get_ad_result(episode)["status"] in ("queued", "analysing"):
        worker.run_next_job(wait=True)
    assert proxy.get_ad_result(episode)["status"] == "ready"
    assert proxy.get_ad_result(episode)["duration"] == pytest.approx(3, abs=0.2)


def test_job_is_claimed_again_after_a_connection_error(proxy, host, worker, monkeypatch):
    """No RQ job is queued for a leased episode, so `run_next_job` must retry the claim itself."""
    inject_error_once(monkeypatch, AppClient, "send_batch", httpx2.ReadError("Connection reset"))
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3(3)))
    worker.run_next_job(wait=True)
    assert proxy.get_ad_result(episode)["status"] == "ready"
