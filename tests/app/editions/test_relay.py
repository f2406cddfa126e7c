"""Media that is relayed from its host, because it is video or the disk is full."""

import sqlite3
from random import Random

import pytest

from skipcast.app.store.editions import EditionTable
from skipcast.app.store.originals import OriginalTable
from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3
from tests.host import make_feed_xml, make_item_xml
from tests.proxy import find_free_port, run_app_in_thread
from tests.scripted_worker import ScriptedWorker

MEDIA, CHANGED_MEDIA = (Random(seed).randbytes(300_000) for seed in range(2))


@pytest.fixture
def proxy(tmp_path):
    with run_app_in_thread(tmp_path, disk_gb=1e-9) as proxy:
        (tmp_path / "audio/padding").write_bytes(bytes(100))
        yield proxy


@pytest.fixture(params=["video/mp4", "audio/mpeg"])
def episode(proxy, host, request):
    item_xml = make_item_xml(0, host.set_response("/media", MEDIA), media_type=request.param)
    return proxy.subscribe_and_get_newest(host.set_response("/feed.xml", make_feed_xml(item_xml)), prefetch=0)


def raise_disk_full_error(*_):
    raise sqlite3.OperationalError("database or disk is full")


def test_ranges_are_served_although_host_ignores_them(proxy, episode):
    for byte_range, expected in [("0-1", MEDIA[:2]), ("-128", MEDIA[-128:]), ("70000-209999", MEDIA[70000:210000])]:
        response = proxy.request_audio(episode, range=f"bytes={byte_range}")
        assert (response.status_code, response.content) == (206, expected)
        assert response.headers["Cache-Control"] == "private"


def test_range_response_of_host_is_relayed(proxy, host, episode):
    etag = proxy.request_audio(episode).headers["ETag"]
    host_etag = proxy.listener.get(host.url + "/media").headers["ETag"]
    headers = {"ETag": host_etag, "Content-Range": "bytes 1000-299999/300000"}
    host.set_response("/media", MEDIA[1000:], status=206, headers=headers)
    response = proxy.request_audio(episode, range="bytes=1000-", if_range=etag)
    assert (response.status_code, response.content) == (206, MEDIA[1000:])
    assert host.get_request_headers("/media")[-1]["Range"] == "bytes=1000-"


def test_changed_file_is_never_resumed(proxy, host, episode):
    etag = proxy.request_audio(episode).headers["ETag"]
    host.set_response("/media", CHANGED_MEDIA)
    assert proxy.request_audio(episode, range="bytes=1000-").status_code == 416
    assert proxy.request_audio(episode, range="bytes=0-1").status_code == 206
    assert proxy.request_audio(episode, range="bytes=1000-").status_code == 416
    response = proxy.request_audio(episode, range="bytes=1000-", if_range=etag)
    assert (response.status_code, response.content) == (200, CHANGED_MEDIA)
    assert proxy.request_audio(episode, range="bytes=1000-").content == CHANGED_MEDIA[1000:]


def test_probe_of_another_variant_is_not_continued(proxy, host, episode):
    proxy.request_audio(episode)
    host.set_response("/media", CHANGED_MEDIA)
    assert proxy.request_audio(episode, range="bytes=0-999").content == CHANGED_MEDIA[:1000]
    host.set_response("/media", MEDIA)
    assert proxy.request_audio(episode, range="bytes=1000-").status_code == 416


@pytest.mark.parametrize(
    ("options", "expected_status"), [({"has_length": False}, 200), ({"headers": {"ETag": 'W/"a"'}}, 416)]
)
def test_unidentified_file_is_only_served_whole(proxy, host, episode, options, expected_status):
    host.set_response("/media", MEDIA, **options)
    assert proxy.request_audio(episode).content == MEDIA
    response = proxy.request_audio(episode, range="bytes=1000-")
    assert (response.status_code, response.content) == (expected_status, MEDIA * (expected_status == 200))


def test_first_play_succeeds_when_database_is_full(tmp_path, host, monkeypatch):
    data_directory, port = tmp_path / "full", find_free_port()
    with run_app_in_thread(data_directory, port) as proxy, ScriptedWorker(proxy) as worker:
        episodes = proxy.list_feed_episodes(proxy.subscribe_to_feed(host.publish_feed(MEDIA, make_episode_mp3())))
        worker.complete_next_job(60, [(20, 30)])
        monkeypatch.setattr(EditionTable, "save_edition", raise_disk_full_error)
        monkeypatch.setattr(OriginalTable, "create_original", raise_disk_full_error)
        cut_audio, relayed_audio = (proxy.request_audio(episode).content for episode in episodes)
        assert_cuts_applied(cut_audio, make_episode_mp3(), [(20, 30)])
        assert relayed_audio == MEDIA
        monkeypatch.undo()
        assert [proxy.request_audio(episode, range="bytes=9-").content for episode in episodes] == [
            cut_audio[9:],
            MEDIA[9:],
        ]
    with run_app_in_thread(data_directory, port) as proxy:
        assert [proxy.request_audio(episode, range="bytes=9-").status_code for episode in episodes] == [416, 416]
        assert proxy.request_audio(episodes[0]).content == cut_audio
        assert proxy.request_audio(episodes[0], range="bytes=9-").content == cut_audio[9:]
