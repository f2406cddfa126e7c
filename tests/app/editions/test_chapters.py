"""The audio and chapters that a podcast app receives for each ad treatment."""

import pytest

from skipcast.audio.mp3.tone import TONE_SECONDS
from tests.app.chapter_fixtures import (
    AD_SPAN,
    CHAPTERS,
    RETIMED_CHAPTERS,
    PodcastClient,
    build_psc_xml,
    build_timestamp_notes,
    make_tagged_mp3,
    publish_episode,
    publish_json_chapters,
)
from tests.audio_fixtures import assert_cuts_applied, decode_edition, make_episode_mp3, probe_mp3
from tests.host import make_megaphone_headers
from tests.listener import StreamingDownload

SKIPPABLE_CHAPTERS = [(0, "Hello"), (20, "Ad break"), (50, "Hello"), *CHAPTERS[1:]]
SPONSORED_CHAPTERS = [(0, "Hello"), (20, "Sponsor: Acme"), (50, "Tomatoes")]


def read_id3_chapters(audio):
    return [(round(start), title) for title, start, _ in probe_mp3(audio)["chapters"]]


def download_edition(proxy, worker, url, is_live, **options) -> tuple[PodcastClient, bytes]:
    """Return the client and its audio, downloaded during analysis if `is_live` and after analysis otherwise."""
    subscription = proxy.subscribe_to_feed(url, prefetch=int(not is_live), **options)
    client = PodcastClient(proxy, subscription)
    if not is_live:
        worker.complete_next_job(120, [AD_SPAN])
        return client, client.fetch_audio()
    with StreamingDownload(proxy, proxy.list_feed_episodes(subscription)[0]) as download:
        worker.complete_next_job(120, [AD_SPAN])
        return client, download.wait_for_body()


parametrize_exact_and_live = pytest.mark.parametrize("is_live", [False, True], ids=["exact", "live"])


@parametrize_exact_and_live
def test_retimes_every_chapter_format(proxy, host, worker, is_live):
    url = publish_episode(
        host, publish_json_chapters(host) + build_psc_xml() + build_timestamp_notes(), make_tagged_mp3()
    )
    client, audio = download_edition(proxy, worker, url, is_live)
    assert client.fetch_json_chapters() == client.fetch_psc_chapters() == RETIMED_CHAPTERS
    assert read_id3_chapters(audio) == ([] if is_live else RETIMED_CHAPTERS)
    assert client.fetch_notes().startswith("0:00 Hello\n0:30 Tomatoes\n1:00 Beans\n\n")
    assert "Skipcast removed 1 ad break (30 s), at 0:20." in client.fetch_notes()


@pytest.mark.parametrize("chapter_format", ["json", "psc"])
def test_feed_chapters_are_embedded_if_file_has_none(proxy, host, worker, chapter_format):
    chapters_xml = (
        publish_json_chapters(host, SPONSORED_CHAPTERS)
        if chapter_format == "json"
        else build_psc_xml(SPONSORED_CHAPTERS)
    )
    _, audio = download_edition(proxy, worker, publish_episode(host, chapters_xml), is_live=False)
    chapters = [(title, round(start), round(end)) for title, start, end in probe_mp3(audio)["chapters"]]
    assert chapters == [("Hello", 0, 20), ("Tomatoes", 20, 90)]


def test_feed_provides_id3_chapters_of_live_edition(proxy, host, worker):
    client, _ = download_edition(proxy, worker, publish_episode(host, audio=make_tagged_mp3()), is_live=True)
    assert client.fetch_json_chapters() == RETIMED_CHAPTERS


@parametrize_exact_and_live
def test_tone_treatment_inserts_tone_at_cut(proxy, host, worker, is_live):
    client, audio = download_edition(proxy, worker, publish_episode(host, build_psc_xml()), is_live, treatment="tone")
    samples = decode_edition(audio)
    tone_samples = samples[round(20.15 * 16000) : round(20.3 * 16000)]
    zero_crossing_count = ((tone_samples[:-1] < 0) & (tone_samples[1:] >= 0)).sum()
    assert (zero_crossing_count / 0.15, abs(tone_samples).max()) == (
        pytest.approx(520, abs=100),
        pytest.approx(0.06, abs=0.04),
    )
    assert len(samples) / 16000 == pytest.approx(90 + TONE_SECONDS, abs=0.2)
    assert client.select_xpath("//psc:chapter/@start")[1].startswith("00:00:30.4")


@parametrize_exact_and_live
def test_chapters_treatment_keeps_ads_as_skippable_chapters(proxy, host, worker, is_live):
    client, audio = download_edition(
        proxy, worker, publish_episode(host, build_psc_xml(), make_tagged_mp3()), is_live, treatment="chapters"
    )
    assert_cuts_applied(audio, make_episode_mp3(120), [])
    assert client.fetch_json_chapters() == client.fetch_psc_chapters() == SKIPPABLE_CHAPTERS
    assert read_id3_chapters(audio) == (CHAPTERS if is_live else SKIPPABLE_CHAPTERS)
    assert "chapters to skip of 1 ad break" in client.fetch_notes()
    assert read_id3_chapters(client.fetch_audio()) == SKIPPABLE_CHAPTERS


def test_chapters_treatment_generates_chapters_if_episode_has_none(proxy, host, worker):
    client, audio = download_edition(proxy, worker, publish_episode(host), is_live=False, treatment="chapters")
    assert client.fetch_json_chapters() == read_id3_chapters(audio) == [(0, "Show"), (20, "Ad break"), (50, "Show")]


def test_treatment_change_preserves_served_edition(proxy, host, worker):
    client, audio = download_edition(proxy, worker, url := publish_episode(host, build_psc_xml()), is_live=False)
    other_client = PodcastClient(proxy, proxy.subscribe_to_feed(url, listener="other", treatment="chapters"))
    assert_cuts_applied(other_client.fetch_audio(), make_episode_mp3(120), [])
    assert (client.fetch_audio(), client.fetch_psc_chapters(), other_client.fetch_psc_chapters()) == (
        audio,
        RETIMED_CHAPTERS,
        SKIPPABLE_CHAPTERS,
    )


def test_chapters_are_retimed_per_listener(proxy, host, worker):
    proxy.post("/listeners", json={"name": "other", "kinds": ["spot"]})
    other_client = PodcastClient(
        proxy, proxy.subscribe_to_feed(url := publish_episode(host, publish_json_chapters(host)), listener="other")
    )
    previous_urls = other_client.select_xpath("//podcast:chapters/@url")
    client, _ = download_edition(proxy, worker, url, is_live=False)
    assert (client.fetch_json_chapters(), other_client.fetch_json_chapters()) == (RETIMED_CHAPTERS, CHAPTERS)
    assert "removed nothing" in other_client.fetch_notes()
    assert other_client.select_xpath("//podcast:chapters/@url") != previous_urls


@pytest.mark.parametrize(
    ("id3_chapters", "end_seconds"), [(RETIMED_CHAPTERS, 90), (CHAPTERS, 120)], ids=["unshifted", "shifted"]
)
def test_timestamps_that_exclude_inserted_ads_are_not_shifted_twice(proxy, host, worker, id3_chapters, end_seconds):
    url = publish_episode(
        host, build_psc_xml(RETIMED_CHAPTERS), make_tagged_mp3(id3_chapters, end_seconds), duration=90
    )
    subscription = proxy.subscribe_to_feed(url)
    job = worker.wait_for_job()
    worker.post_scripted_batch(job, 120, is_final=True)
    proxy.post_correction(proxy.list_feed_episodes(subscription)[0], "mark", *AD_SPAN)
    client = PodcastClient(proxy, subscription)
    assert read_id3_chapters(client.fetch_audio()) == client.fetch_psc_chapters() == RETIMED_CHAPTERS


def test_serves_stored_chapters_when_host_fails(proxy, host, worker):
    client, _ = download_edition(proxy, worker, publish_episode(host, publish_json_chapters(host)), is_live=False)
    host.set_response("/chapters.json", status=503)
    assert client.fetch_json_chapters() == RETIMED_CHAPTERS


@pytest.mark.parametrize("chapter_format", ["json", "psc", "notes"])
@pytest.mark.parametrize(
    ("declared_duration", "is_cut"), [(120, True), (100, False)], ids=["matching duration", "different duration"]
)
def test_feed_sponsor_chapter_is_cut_if_duration_matches(
    proxy, host, worker, chapter_format, declared_duration, is_cut
):
    xml_by_format = {
        "json": publish_json_chapters(host, SPONSORED_CHAPTERS),
        "psc": build_psc_xml(SPONSORED_CHAPTERS),
        "notes": build_timestamp_notes(SPONSORED_CHAPTERS),
    }
    episode = proxy.subscribe_and_get_newest(
        publish_episode(host, xml_by_format[chapter_format], duration=declared_duration)
    )
    worker.complete_next_job(120)
    assert proxy.list_episode_cuts(episode) == [(*AD_SPAN, "chapter")] * is_cut


def test_sponsor_chapter_after_inserted_ad_is_cut_and_unlisted(proxy, host, worker):
    subscription = proxy.subscribe_to_feed(
        publish_episode(host, build_psc_xml(SPONSORED_CHAPTERS), duration=111, headers=make_megaphone_headers((0, 9)))
    )
    worker.complete_next_job(120)
    assert proxy.list_episode_cuts(proxy.list_feed_episodes(subscription)[0]) == [(0, 9, "marker"), (29, 59, "chapter")]
    assert PodcastClient(proxy, subscription).fetch_psc_chapters() == [(0, "Hello"), (20, "Tomatoes")]
