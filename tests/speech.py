"""The speech episode in fixtures/, and assertions about its expected cuts."""

import json

import pytest

from tests.audio_fixtures import assert_cuts_applied
from tests.paths import FIXTURES

EPISODE_PATH = FIXTURES / "episode.mp3"
SCRIPT = json.loads(EPISODE_PATH.with_suffix(".json").read_bytes())
EPISODE_SAMPLE_RATE = 44100


def verify_detected_cuts(result):
    """Assert that the cuts in `result` are the two ads, with edges in the adjacent pauses, and return them."""
    cuts = [(ad["start"], ad["end"]) for ad in result["ads"] if ad["cut"]]
    assert result["duration"] == pytest.approx(SCRIPT["duration"], abs=0.2)
    assert len(cuts) == len(SCRIPT["ads"])
    segments = SCRIPT["segments"]
    for (start, end), ad in zip(cuts, SCRIPT["ads"], strict=True):
        assert (segments[ad["first"] - 1]["end"] if ad["first"] else 0) <= start <= ad["start"] + 0.05
        assert ad["end"] <= end <= segments[ad["last"] + 1]["start"] + 0.05
    return cuts


def assert_ads_are_removed(proxy, host, prefetch):
    episode = proxy.subscribe_and_get_newest(
        host.publish_feed(EPISODE_PATH.read_bytes(), path=f"/{prefetch}.xml"), prefetch=prefetch
    )
    if prefetch:
        proxy.wait_for_status(episode, "ready", 120)
    edition = proxy.request_audio(episode).content
    assert_cuts_applied(
        edition,
        EPISODE_PATH.read_bytes(),
        verify_detected_cuts(proxy.wait_for_status(episode, "ready")),
        EPISODE_SAMPLE_RATE,
    )
