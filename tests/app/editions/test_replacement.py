"""Which requests replace a listener's pinned edition."""

import pytest

from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3
from tests.listener import StreamingDownload

ADS = [(30, 44)]


@pytest.fixture
def episode(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
    worker.complete_next_job(60, ADS)
    return episode


@pytest.mark.parametrize("headers", [{}, {"range": "bytes=0-"}, {"range": "bytes=9-", "if_range": '"other"'}])
def test_new_download_replaces_delivered_live_edition(proxy, host, worker, headers):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()), prefetch=0)
    with StreamingDownload(proxy, episode) as download:
        worker.complete_next_job(60, ADS)
        live_audio = download.wait_for_body()
    for start, stop in [(0, 2), (0, 65536), (0, len(live_audio)), (5000, len(live_audio))]:
        assert proxy.request_audio(episode, range=f"bytes={start}-{stop - 1}").content == live_audio[start:stop]

    exact_audio = proxy.request_audio(episode, **headers).content
    assert_cuts_applied(exact_audio, make_episode_mp3(), ADS)
    assert len(exact_audio) - len(exact_audio.rstrip(b"\0")) < 2000
    assert proxy.request_audio(episode, range="bytes=5000-").content == exact_audio[5000:]
    assert f'length="{len(exact_audio)}"' in proxy.listener.get(proxy.get("/feeds").json()["feeds"][0]["feed_url"]).text


def test_undelivered_live_edition_stays_pinned(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
    live_etag = proxy.request_audio(episode, range="bytes=-100").headers["ETag"]
    worker.complete_next_job(60, ADS)
    assert proxy.request_audio(episode).headers["ETag"] == live_etag


def test_corrections_reach_new_downloads_at_the_first_url(proxy, episode):
    audio, expected_cuts = proxy.request_audio(episode).content, ADS
    for span in [(15, 20), (5, 10)]:
        proxy.post_correction(episode, "mark", *span)
        assert proxy.request_audio(episode, range="bytes=0-1023").content == audio[:1024]
        assert proxy.request_audio(episode, range="bytes=1024-").content == audio[1024:]
        audio, expected_cuts = proxy.request_audio(episode).content, [span, *expected_cuts]
        assert_cuts_applied(audio, make_episode_mp3(), expected_cuts)


def test_resume_at_new_url_is_rejected_until_a_download_starts(proxy, episode):
    proxy.request_audio(episode, range="bytes=0-999")
    proxy.post_correction(episode, "mark", 5, 15)
    corrected_episode = proxy.reload_episode(episode)
    total_bytes = int(proxy.request_audio(corrected_episode, range="bytes=0-1").headers["Content-Range"].split("/")[1])
    assert proxy.request_audio(corrected_episode, range="bytes=1000-").status_code == 416
    audio = proxy.request_audio(corrected_episode, range=f"bytes=0-{total_bytes - 1}").content
    assert_cuts_applied(audio, make_episode_mp3(), [(5, 15), *ADS])
    assert proxy.request_audio(corrected_episode, range="bytes=1000-").content == audio[1000:]
