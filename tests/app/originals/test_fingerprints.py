"""Cuts from fingerprint matches. The fingerprints are real; the text scores are scripted."""

from itertools import count

import numpy as np
import pytest

from skipcast.app.originals import fingerprints
from skipcast.audio.media import SAMPLE_RATE
from tests.audio_fixtures import encode_joined_mp3, make_random_music
from tests.host import make_megaphone_headers
from tests.scripted_worker import FingerprintingWorker
from tests.voice import make_speech_samples

AD, THEME = make_random_music(18, seed=1), make_random_music(12, seed=2)
_seeds = count(100)


def make_unique_audio(duration_seconds):
    return make_random_music(duration_seconds, next(_seeds))


def make_approximate_cuts(*cuts, tolerance=0.2):
    return [
        (pytest.approx(start, abs=tolerance), pytest.approx(end, abs=tolerance), *evidence)
        for start, end, *evidence in cuts
    ]


@pytest.fixture(autouse=True)
def reset_seed_counter(monkeypatch):
    monkeypatch.setitem(globals(), "_seeds", count(100))


@pytest.fixture
def fingerprinting_worker(proxy):
    with FingerprintingWorker(proxy) as worker:
        yield worker


@pytest.fixture
def analyse_episode(proxy, host, fingerprinting_worker):
    def publish_and_analyse_episode(show_title, *audio_segments, text_ads=(), bitrate=64000, **options):
        episode = proxy.subscribe_and_get_newest(
            host.publish_show(show_title, encode_joined_mp3(*audio_segments, bitrate=bitrate), **options)
        )
        fingerprinting_worker.process_next_job(text_ads)
        proxy.wait_for_status(episode, "ready")
        return episode

    return publish_and_analyse_episode


def test_marked_ad_matches_at_different_loudness_and_bitrate(proxy, analyse_episode):
    analyse_episode("One", make_unique_audio(18), AD, make_unique_audio(4), headers=make_megaphone_headers((18, 36)))
    later_episode = analyse_episode("Two", make_unique_audio(7)[333:], AD * 0.4, make_unique_audio(5), bitrate=32000)
    assert proxy.list_episode_cuts(later_episode) == make_approximate_cuts((7, 25, "repeat"))


def test_partial_match_is_not_cut(proxy, analyse_episode):
    analyse_episode("One", make_unique_audio(18), AD, make_unique_audio(4), headers=make_megaphone_headers((18, 36)))
    assert (
        proxy.list_episode_cuts(analyse_episode("Two", make_unique_audio(7), AD[: len(AD) // 2], make_unique_audio(5)))
        == []
    )


def test_long_ad_is_cut_in_full(proxy, analyse_episode):
    long_ad_samples = make_unique_audio(140)
    analyse_episode(
        "One",
        make_unique_audio(18),
        long_ad_samples,
        make_unique_audio(4),
        headers=make_megaphone_headers((18, 158.004)),
    )
    assert proxy.list_episode_cuts(
        analyse_episode("Two", make_unique_audio(7), long_ad_samples, make_unique_audio(5))
    ) == make_approximate_cuts((7, 147, "repeat"))


@pytest.mark.parametrize("speech_ratio", [1, 0.3], ids=["continuous", "intermittent"])
@pytest.mark.parametrize("ad_has_speech", [True, False])
def test_music_shared_with_ad_does_not_cut_show(proxy, analyse_episode, speech_ratio, ad_has_speech):
    speech_samples = make_speech_samples(36) * AD.std() / make_speech_samples(36).std()
    ad_speech, show_speech = speech_samples.reshape(2, -1) * (np.arange(len(AD)) / SAMPLE_RATE % 6 < 6 * speech_ratio)
    ad_samples = (AD + ad_speech * ad_has_speech) / 2
    analyse_episode(
        "One", make_unique_audio(18), ad_samples, make_unique_audio(4), headers=make_megaphone_headers((18, 36))
    )
    show_segments = [AD + show_speech] + [AD] * ad_has_speech
    later_episode = analyse_episode(
        "Two", make_unique_audio(3), *(segment / 2 for segment in show_segments), make_unique_audio(4), ad_samples
    )
    ad_start = 7 + 18 * len(show_segments)
    assert proxy.list_episode_cuts(later_episode) == make_approximate_cuts((ad_start, ad_start + 18, "repeat"))


@pytest.mark.parametrize(("second_show_title", "is_propagated"), [("Two", True), ("One", False)])
def test_cut_propagates_only_after_two_shows(proxy, analyse_episode, second_show_title, is_propagated):
    analyse_episode("One", make_unique_audio(20), AD, THEME, text_ads=[(20, 50)])
    analyse_episode(second_show_title, make_unique_audio(24), AD, make_unique_audio(12), text_ads=[(24, 42)])
    assert (
        proxy.list_episode_cuts(analyse_episode("Three", THEME, AD, make_unique_audio(6)))
        == make_approximate_cuts((12, 30, "repeat")) * is_propagated
    )


def test_rerun_in_another_feed_does_not_confirm_ad(proxy, analyse_episode):
    audio_segments = make_unique_audio(20), AD, make_unique_audio(12)
    analyse_episode("One", *audio_segments, text_ads=[(20, 38)])
    assert proxy.list_episode_cuts(
        analyse_episode("Two", *audio_segments, text_ads=[(20, 38)])
    ) == make_approximate_cuts((20, 38, "text"))
    assert proxy.list_episode_cuts(analyse_episode("Three", make_unique_audio(4), AD, make_unique_audio(4))) == []


def test_theme_in_20_episodes_is_recurring_but_not_cut(proxy, analyse_episode):
    analyse_episode("One", THEME, make_unique_audio(4), text_ads=[(0, 12)])
    for _ in range(19):
        result = proxy.get_ad_result(analyse_episode("One", make_unique_audio(1), THEME, make_unique_audio(1)))
        assert result["ads"] == []
        # A match with a whole episode has no recording boundary, so it can overrun by up to 0.5 s.
        assert [(span["start"], span["end"]) for span in result["recurring"]] == make_approximate_cuts(
            (1, 13), tolerance=0.5
        )


def test_correction_propagates_until_deleted(proxy, analyse_episode):
    correction_url = proxy.post_correction(
        analyse_episode("One", make_unique_audio(6), AD, make_unique_audio(4)), "mark", 6.07, 24.07
    )
    later_episode = analyse_episode("Two", make_unique_audio(11), AD, make_unique_audio(4))
    assert proxy.list_episode_cuts(later_episode) == make_approximate_cuts((11, 29, "repeat", "correction"))
    cut_length = int(proxy.request_audio(later_episode, "HEAD").headers["Content-Length"])
    proxy.delete(correction_url)
    assert (
        proxy.list_episode_cuts(later_episode)
        == proxy.list_episode_cuts(analyse_episode("Three", make_unique_audio(2), AD, make_unique_audio(4)))
        == []
    )
    assert len(proxy.request_audio(later_episode).content) > 2 * cut_length


def test_unmark_correction_overrides_marker_in_later_episode(proxy, analyse_episode):
    proxy.post_correction(analyse_episode("One", THEME, make_unique_audio(12), text_ads=[(0, 12)]), "unmark", 0, 12)
    later_episode = analyse_episode(
        "One",
        make_unique_audio(9),
        THEME,
        make_unique_audio(6),
        AD,
        text_ads=[(8, 22)],
        headers=make_megaphone_headers((9, 18), (27, 45)),
    )
    assert proxy.list_episode_cuts(later_episode) == make_approximate_cuts((27, 45, "marker"))


def test_correction_transfers_to_download_with_different_ads(proxy, host, analyse_episode, fingerprinting_worker):
    show_samples = make_unique_audio(30)
    episode = analyse_episode("One", make_unique_audio(4), show_samples, path="/episode.mp3", text_ads=[(14, 30)])
    proxy.post_correction(episode, "move", 16, 26)
    host.set_response("/episode.mp3", encode_joined_mp3(make_unique_audio(10), show_samples))
    proxy.post(f"/episodes/{episode['id']}/analyse", params={"again": "download"})
    fingerprinting_worker.process_next_job([(20, 36)])
    assert proxy.list_episode_cuts(episode) == make_approximate_cuts((22, 32, "text", "correction"))


def test_evicts_least_recently_matched_spot_but_keeps_its_cuts(proxy, analyse_episode, monkeypatch):
    monkeypatch.setattr(fingerprints, "MAX_SPOTS", 1)
    analyse_episode("One", make_unique_audio(18), AD, make_unique_audio(4), headers=make_megaphone_headers((18, 36)))
    earlier_episode = analyse_episode("Two", make_unique_audio(2), AD, make_unique_audio(4))
    analyse_episode("Three", make_unique_audio(40), headers=make_megaphone_headers((18, 36)))
    assert proxy.list_episode_cuts(analyse_episode("Four", make_unique_audio(2), AD, make_unique_audio(4))) == []
    assert proxy.list_episode_cuts(earlier_episode) == make_approximate_cuts((2, 20, "repeat"))
