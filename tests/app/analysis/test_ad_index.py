import csv
import json
import os
from unittest.mock import ANY

from tests.audio_fixtures import make_episode_mp3
from tests.proxy import TOKEN, run_app_in_thread, run_skipcast, wait_until
from tests.scripted_worker import ScriptedWorker, make_evidence_batch

AD_TEXT = "This episode is brought to you by Squarespace, so go to Squarespace today."


def analyse_episode(proxy, worker, url, ad_text=AD_TEXT, log_odds=8.0, **options):
    """Subscribe to `url`, and return its newest episode, analysed with ads at 10 s and 40 s."""
    episode, job = proxy.subscribe_and_get_newest(url, **options), worker.wait_for_job()
    worker.download_job_audio(job)
    batch = make_evidence_batch(0, 60, [(10, 20), (40, 52)], is_final=True, log_odds=log_odds)
    batch.sentences = [
        sentence._replace(text=ad_text) if 10 <= sentence.start < 20 else sentence for sentence in batch.sentences
    ]
    worker.http.post(f"/{job['lease']}/reports", json=batch.model_dump(mode="json")).raise_for_status()
    proxy.wait_for_status(episode, "ready")
    return episode


def list_airings(proxy, **params):
    def get_complete_report():
        report = proxy.get("/reports/airplay", params=params).raise_for_status().json()
        return not report["notes"] and report

    return [(airing["advertiser"], airing["start"]) for airing in wait_until(get_complete_report)["airings"]]


def test_airplay_reflects_corrections_and_counts_uncut_ads(proxy, worker, host):
    episode = analyse_episode(proxy, worker, host.publish_feed(make_episode_mp3()), kinds=[])
    assert list_airings(proxy) == [("Squarespace", 10), (ANY, 40)]
    correction_url = proxy.post_correction(episode, "unmark", 10, 20)
    assert list_airings(proxy) == [(ANY, 40)]
    proxy.delete(correction_url).raise_for_status()
    assert list_airings(proxy, advertiser="squarespace") == [("Squarespace", 10)]


def test_airplay_reflects_mtbfp_change_and_feed_deletion(proxy, worker, host):
    url = host.publish_feed(make_episode_mp3())
    analyse_episode(proxy, worker, url, log_odds=4.0)
    assert len(list_airings(proxy)) == 2
    feed = proxy.subscribe_to_feed(url, mtbfp=600)
    assert list_airings(proxy) == []
    proxy.delete(f"/feeds/{feed['id']}").raise_for_status()
    assert proxy.get("/reports/airplay").json()["totals"]["programmes"] == 0


def test_airplay_reflects_advertisers_file_and_survives_audio_deletion(host, tmp_path):
    advertisers_path, data_directory = tmp_path / "names.csv", tmp_path / "data"
    advertisers_path.write_text("name\nOther\n")
    with run_app_in_thread(data_directory, advertisers=advertisers_path) as proxy, ScriptedWorker(proxy) as worker:
        episode = analyse_episode(
            proxy, worker, host.publish_feed(make_episode_mp3()), AD_TEXT.replace("Squarespace", "Zorblax")
        )
        assert list_airings(proxy)[0] != ("Zorblaxx", 10)
    advertisers_path.write_text("name,aliases\nZorblaxx,Zorblax\n")
    os.utime(advertisers_path, (1, 1))
    with run_app_in_thread(data_directory, advertisers=advertisers_path) as proxy:
        assert list_airings(proxy)[0] == ("Zorblaxx", 10)
        next(data_directory.glob("audio/*.mp3")).unlink()
        assert (proxy.get_ad_result(episode)["ads"], len(list_airings(proxy))) == ([], 2)


def test_reports_filter_by_feed_and_date(proxy, worker, host):
    analyse_episode(proxy, worker, host.publish_show("Other", make_episode_mp3(seed=1)))
    url = host.publish_show("=Show", make_episode_mp3())
    analyse_episode(proxy, worker, url)
    feed_id = proxy.subscribe_to_feed(url)["id"]
    publish_date = "2023-11-14"  # Both episodes were published at 22:13 UTC.
    assert len(list_airings(proxy, since=publish_date, until=publish_date, feed="")) == 4
    assert list_airings(proxy, since="2023-11-15") == list_airings(proxy, until="2023-11-13") == []
    assert proxy.get("/reports/airplay", params={"since": "14/11/2023"}).status_code == 422
    assert proxy.get("/reports/analysis", params={"feed": "none"}).status_code == 404

    csv_text = proxy.get("/reports/airplay.csv", params={"feed": feed_id}).content.decode("utf-8-sig")
    rows = [(row["time"], row["show"], row["seconds"]) for row in csv.DictReader(csv_text.splitlines())]
    assert rows == [(f"{publish_date}T22:13:20Z", "'=Show", "10.0"), (f"{publish_date}T22:13:20Z", "'=Show", "12.0")]

    analysis_report = json.loads(
        run_skipcast("report", "--feed", feed_id, "--app-url", proxy.url, "--token", TOKEN).stdout
    )
    assert (analysis_report["episodes"], analysis_report["ad_seconds"], analysis_report["break_length"]["count"]) == (
        1,
        22,
        2,
    )
