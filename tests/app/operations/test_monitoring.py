from prometheus_client.parser import text_string_to_metric_families

from tests.audio_fixtures import make_episode_mp3


def test_metrics_count_jobs_and_require_token(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
    worker.fail_next_job("Out of memory.")
    worker.complete_next_job(60, [(20, 30)])
    proxy.request_audio(episode)
    metric_families = text_string_to_metric_families(proxy.get("/metrics").text)
    metric_values = {sample.name: sample.value for family in metric_families for sample in family.samples}
    expected_values = {
        "workers": 1,
        "queue_length": 0,
        "editions": 1,
        "removed_seconds": 10,
        "analysed_seconds_total": 60,
        "failed_jobs_total": 1,
        "audio_bytes": len(make_episode_mp3()),
    }
    assert {name: metric_values[f"skipcast_{name}"] for name in expected_values} == expected_values
    assert proxy.listener.get(f"{proxy.url}/metrics").status_code == 401


def test_time_saved_survives_removal_of_feed_and_listener(proxy, host, worker):
    feed = proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3()))
    worker.complete_next_job(60, [(20, 30)])
    proxy.request_audio(proxy.list_feed_episodes(feed)[0])
    [listener] = proxy.get("/listeners").json()["listeners"]
    for path in (f"/feeds/{feed['id']}", f"/listeners/{listener['id']}"):
        proxy.delete(path).raise_for_status()
        overview = proxy.get("/overview").json()
        assert (overview["seconds_saved"], overview["episodes_served"]) == (10, 1)
