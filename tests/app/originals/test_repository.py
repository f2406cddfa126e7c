from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3


def test_deleted_audio_file_is_queued_and_downloaded_again(proxy, host, worker, tmp_path):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()), prefetch=0)
    proxy.post(f"/episodes/{episode['id']}/analyse").raise_for_status()
    worker.complete_next_job(60, [(10, 20)])
    [path] = (tmp_path / "data/audio").iterdir()
    path.unlink()
    assert (proxy.get_ad_result(episode)["status"], proxy.get_ad_result(episode)["ads"]) == ("queued", [])
    proxy.post(f"/episodes/{episode['id']}/analyse").raise_for_status()
    worker.complete_next_job(60, [(30, 40)])
    assert_cuts_applied(proxy.request_audio(episode).content, make_episode_mp3(), [(30, 40)])
