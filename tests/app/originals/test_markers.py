import json

import pytest

from skipcast.audio.mp3.tags import Chapter, build_tag
from skipcast.core.spans import Span
from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3
from tests.host import make_megaphone_headers
from tests.listener import StreamingDownload
from tests.proxy import wait_until

ADS = [(0, 9), (27, 45)]


def test_megaphone_ads_are_cut_at_frame_boundaries_and_sent_to_worker(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(
        host.publish_feed(make_episode_mp3(), headers=make_megaphone_headers(*ADS))
    )
    job = worker.wait_for_job()
    assert job["inserted_spans"] == [list(ad) for ad in ADS]
    worker.post_scripted_batch(job, 60, is_final=True)
    assert proxy.list_episode_cuts(episode) == [(*ad, "marker") for ad in ADS]
    assert_cuts_applied(proxy.request_audio(episode).content, make_episode_mp3(), ADS)


def test_marked_ads_are_cut_if_analysis_fails(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(
        host.publish_feed(make_episode_mp3(), headers=make_megaphone_headers(*ADS))
    )
    for _ in range(3):
        worker.fail_next_job("Out of memory.")
    assert_cuts_applied(proxy.request_audio(episode).content, make_episode_mp3(), ADS)


def test_live_edition_blocks_at_partly_downloaded_marked_ad(proxy, host, worker):
    url = host.publish_feed(make_episode_mp3(), headers=make_megaphone_headers((18, 54)), pause_at=400_000)
    download = StreamingDownload(proxy, episode := proxy.subscribe_and_get_newest(url, prefetch=0))
    job = worker.wait_for_job()
    wait_until(lambda: proxy.get_ad_result(episode)["status"] == "analysing")
    worker.post_scripted_batch(job, 40)
    wait_until(lambda: len(download.body) > 100_000)
    host.responses["/0.mp3"].resume.set()
    worker.download_job_audio(job)
    worker.post_scripted_batch(job, 60, is_final=True)
    assert_cuts_applied(download.wait_for_body(), make_episode_mp3(), [(18, 54)])


def test_ignores_header_with_mismatched_byte_offsets(proxy, host, worker):
    tagged_mp3 = build_tag({b"TIT2": "Tomatoes"}, b"", []) + make_episode_mp3()
    episode = proxy.subscribe_and_get_newest(host.publish_feed(tagged_mp3, headers=make_megaphone_headers(*ADS)))
    worker.complete_next_job(60)
    assert proxy.list_episode_cuts(episode) == []


@pytest.mark.parametrize(("extra_byte_count", "status", "is_cut"), [(0, 200, True), (1, 200, False), (0, 404, False)])
def test_acast_manifest_applies_only_if_content_length_matches(proxy, host, worker, extra_byte_count, status, is_cut):
    manifest_entries = [("source", 0, 20), ("ad", 20, 35), ("source", 35, 60)]
    manifest = {
        "contentLength": len(make_episode_mp3()) + extra_byte_count,
        "sourceList": [{"type": kind, "start": start, "end": end} for kind, start, end in manifest_entries],
    }
    host.set_response("/a/livestitches/abc.json", json.dumps(manifest).encode(), status=status)
    redirect_url = host.set_response("/a/livestitches/abc.mp3", make_episode_mp3())
    episode = proxy.subscribe_and_get_newest(
        host.publish_feed(b"", status=302, headers={"Location": redirect_url + "?key=1"})
    )
    worker.complete_next_job(60)
    assert proxy.list_episode_cuts(episode) == [(20, 35, "marker")] * is_cut
    assert "/a/livestitches/abc.json?key=1" in dict(host.requests)


@pytest.mark.parametrize(
    ("last_chapter_end", "is_cut"), [(60, True), (50, False)], ids=["matching", "before ad insertion"]
)
def test_sponsor_chapter_applies_only_if_duration_matches(proxy, host, worker, last_chapter_end, is_cut):
    chapters = [(0, 20, "Hello"), (20, 35, "Sponsor: Acme"), (35, last_chapter_end, "Ads in gardening magazines")]
    id3_tag = build_tag({}, b"", [Chapter(Span(start, end), title) for start, end, title in chapters])
    episode = proxy.subscribe_and_get_newest(host.publish_feed(id3_tag + make_episode_mp3()))
    worker.complete_next_job(60)
    assert proxy.list_episode_cuts(episode) == [(20, 35, "chapter")] * is_cut
