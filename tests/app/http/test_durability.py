from contextlib import closing

import pytest

from skipcast.app.store import DATABASE_NAME, Store, wal
from tests.audio_fixtures import make_episode_mp3
from tests.listener import StreamingDownload


@pytest.fixture
def snapshot_paths(tmp_path, monkeypatch):
    """A copy of the database from each fsync. The last one is what a power failure would leave."""
    paths, sync_file = [], wal.sync_file

    def sync_and_copy(wal_path):
        sync_file(wal_path)
        snapshot_path = tmp_path / f"snapshot-{len(paths)}.sqlite"
        with closing(Store(wal_path.with_name(DATABASE_NAME))) as store:
            store.db.execute("VACUUM INTO ?", (str(snapshot_path),))
        paths.append(snapshot_path)

    monkeypatch.setattr(wal, "sync_file", sync_and_copy)
    return paths


@pytest.fixture
def episode(proxy, host, worker):
    return proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))


@pytest.fixture
def listener_id(proxy, episode):
    return proxy.get("/listeners").json()["listeners"][0]["id"]


def test_correction_is_synced_before_response(proxy, worker, episode, snapshot_paths):
    worker.complete_next_job(60)
    proxy.post_correction(episode, "mark", 5, 15)
    with closing(Store(snapshot_paths[-1])) as store:
        assert [correction.span for correction in store.corrections.list_episode_corrections(episode["id"])] == [
            (5, 15)
        ]


def test_revocation_is_synced_before_response(proxy, listener_id, snapshot_paths):
    feed_url = proxy.post(f"/listeners/{listener_id}/revoke").json()["feed_url"]
    with closing(Store(snapshot_paths[-1])) as store:
        assert store.listeners.get_listener(listener_id).token in feed_url


def test_edition_record_is_synced_before_response(proxy, worker, episode, listener_id, snapshot_paths):
    worker.complete_next_job(60, [(20, 30)])
    etag = proxy.request_audio(episode).headers["ETag"]
    with closing(Store(snapshot_paths[-1])) as store:
        record = store.editions.get_edition(listener_id, episode["id"], 0)
    assert (record.served, record.etag) == (True, etag)


def test_live_cut_is_synced_before_its_bytes_are_sent(proxy, worker, episode, listener_id, snapshot_paths):
    with StreamingDownload(proxy, episode) as download:
        worker.complete_next_job(60, [(20, 30)])
        download.wait_for_body()
    with closing(Store(snapshot_paths[-1])) as store:
        assert store.editions.get_edition(listener_id, episode["id"], 0).cuts == [(20, 30)]


def test_evidence_batches_are_not_synced(proxy, worker, episode, snapshot_paths):
    worker.complete_next_job(60, [(20, 30)])
    assert snapshot_paths == []
