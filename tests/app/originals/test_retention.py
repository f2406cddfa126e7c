import asyncio
import sqlite3
from contextlib import closing

from skipcast.app.editions import builder
from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3
from tests.proxy import find_free_port, run_app_in_thread, wait_until
from tests.scripted_worker import ScriptedWorker

ADS = [(20, 30)]
TWO_EPISODE_QUOTA_GB = 1.5 * len(make_episode_mp3()) / 1e9  # The quota is checked before each download.


def analyse_episode(proxy, worker, episode):
    proxy.post(f"/episodes/{episode['id']}/analyse").raise_for_status()
    worker.complete_next_job(60, ADS)
    return episode


def backdate_originals(data_directory, day_count):
    with closing(sqlite3.connect(data_directory / "skipcast.sqlite")) as db, db:
        db.execute("UPDATE originals SET used_at = used_at - ? * 86400", (day_count,))


def get_statuses(proxy, episodes):
    return [proxy.get_ad_result(episode)["status"] for episode in episodes]


def test_quota_evicts_least_recently_used_unless_recently_played(tmp_path, host):
    with run_app_in_thread(tmp_path, disk_gb=TWO_EPISODE_QUOTA_GB) as proxy, ScriptedWorker(proxy) as worker:
        played_episode, unplayed_episode, third_episode, fourth_episode = episodes = proxy.list_feed_episodes(
            proxy.subscribe_to_feed(host.publish_feed(*[make_episode_mp3()] * 4), prefetch=0)
        )
        served_audio = proxy.request_audio(analyse_episode(proxy, worker, played_episode)).content
        analyse_episode(proxy, worker, unplayed_episode)
        proxy.request_audio(analyse_episode(proxy, worker, third_episode))
        assert get_statuses(proxy, episodes) == ["ready", "new", "ready", "new"]
        assert proxy.request_audio(played_episode, range="bytes=1000-").content == served_audio[1000:]

        assert proxy.post(f"/episodes/{fourth_episode['id']}/analyse").status_code == 507
        assert proxy.request_audio(fourth_episode).content == make_episode_mp3()


def test_audio_expires_unless_prefetched_or_corrected(tmp_path, host):
    with run_app_in_thread(tmp_path, port := find_free_port()) as proxy, ScriptedWorker(proxy) as worker:
        _, corrected_episode, expired_episode = episodes = proxy.list_feed_episodes(
            proxy.subscribe_to_feed(host.publish_feed(*[make_episode_mp3()] * 3))
        )
        worker.complete_next_job(60, ADS)
        proxy.post_correction(analyse_episode(proxy, worker, corrected_episode), "unmark", 20, 30)
        proxy.request_audio(analyse_episode(proxy, worker, expired_episode))
    backdate_originals(tmp_path, 29)
    with run_app_in_thread(tmp_path, port) as proxy:
        assert get_statuses(proxy, episodes) == ["ready"] * 3
    backdate_originals(tmp_path, 2)
    host.set_response("/0.mp3", new_audio := make_episode_mp3(seed=1))
    with run_app_in_thread(tmp_path, port) as proxy, ScriptedWorker(proxy) as worker:
        wait_until(lambda: get_statuses(proxy, episodes) == ["ready", "ready", "new"])
        assert len(list((tmp_path / "audio").iterdir())) == 2
        assert proxy.request_audio(expired_episode, range="bytes=1000-").status_code == 416
        analyse_episode(proxy, worker, expired_episode)
        assert proxy.request_audio(expired_episode, range="bytes=1000-").status_code == 416
        assert_cuts_applied(proxy.request_audio(expired_episode).content, new_audio, ADS)


def test_correction_persists_after_eviction(tmp_path, host):
    with run_app_in_thread(tmp_path, port := find_free_port()) as proxy, ScriptedWorker(proxy) as worker:
        episode = analyse_episode(
            proxy, worker, proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()), prefetch=0)
        )
        proxy.post_correction(episode, "unmark", 20, 30)
    with run_app_in_thread(tmp_path, port, disk_gb=1e-6) as proxy:
        proxy.wait_for_status(episode, "new")
    with run_app_in_thread(tmp_path, port) as proxy, ScriptedWorker(proxy) as worker:
        assert proxy.list_episode_cuts(analyse_episode(proxy, worker, episode)) == []


def test_prefetch_waits_for_disk_space_without_evicting_queued_audio(tmp_path, host, monkeypatch):
    monkeypatch.setattr("skipcast.app.container.PREFETCH_DOWNLOADS", 1)
    with run_app_in_thread(tmp_path, disk_gb=TWO_EPISODE_QUOTA_GB) as proxy:
        subscription = proxy.subscribe_to_feed(host.publish_feed(*[make_episode_mp3()] * 4), prefetch=4)
        wait_until(lambda: "Insufficient disk space" in proxy.get("/troubles").text)
        assert get_statuses(proxy, proxy.list_feed_episodes(subscription)) == ["queued"] * 4
        assert len(list((tmp_path / "audio").iterdir())) == 2


def test_poll_does_not_download_evicted_episode(tmp_path, host):
    with run_app_in_thread(tmp_path, disk_gb=TWO_EPISODE_QUOTA_GB) as proxy, ScriptedWorker(proxy) as worker:
        subscription = proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3()))
        worker.complete_next_job(60, ADS)
        for title in ("Second", "Third"):
            proxy.subscribe_to_feed(host.publish_show(title, make_episode_mp3()))
            worker.complete_next_job(60, ADS)
        assert get_statuses(proxy, proxy.list_feed_episodes(subscription)) == ["new"]
        host.set_response("/feed.xml", host.responses["/feed.xml"].body + b"<!-- Changes only the digest. -->")
        proxy.post(f"/feeds/{subscription['id']}/refresh")
        assert get_statuses(proxy, proxy.list_feed_episodes(subscription)) == ["new"]


def test_original_is_not_evicted_during_edition_build(tmp_path, host, monkeypatch):
    def edit_audio_after_eviction(*arguments):
        monkeypatch.undo()
        proxy.post(f"/episodes/{third_episode['id']}/analyse")
        return builder.edit_audio(*arguments)

    monkeypatch.setattr(
        "skipcast.app.editions.prebuild.EditionPrebuilder.build_missing_editions", lambda _: asyncio.sleep(0)
    )
    with run_app_in_thread(tmp_path, disk_gb=TWO_EPISODE_QUOTA_GB) as proxy, ScriptedWorker(proxy) as worker:
        subscription = proxy.subscribe_to_feed(host.publish_feed(*[make_episode_mp3()] * 3), prefetch=0)
        first_episode, second_episode, third_episode = proxy.list_feed_episodes(subscription)
        analyse_episode(proxy, worker, first_episode)
        analyse_episode(proxy, worker, second_episode)
        proxy.patch(f"/feeds/{subscription['id']}", json={"mtbfp": 100})
        monkeypatch.setattr(builder, "edit_audio", edit_audio_after_eviction)
        assert_cuts_applied(proxy.request_audio(first_episode).content, make_episode_mp3(), ADS)
        assert get_statuses(proxy, [first_episode, second_episode]) == ["ready", "new"]
