"""Speech samples from the fixture episode, to mix with other audio."""

from functools import cache

import numpy as np

from skipcast.audio.media import SAMPLE_RATE, decode_audio
from tests.speech import EPISODE_PATH, SCRIPT


def make_silence(seconds):
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


def make_speech_samples(seconds):
    """Return `seconds` of the show's sentences, each followed by a 0.2 s pause."""
    segments = SCRIPT["segments"][SCRIPT["ads"][0]["last"] + 1 : SCRIPT["ads"][1]["first"]]
    padded_segments = [
        [
            _decode_episode()[round(segment["start"] * SAMPLE_RATE) : round(segment["end"] * SAMPLE_RATE)],
            make_silence(0.2),
        ]
        for segment in segments
    ]
    return np.resize(
        np.concatenate([block for blocks in padded_segments for block in blocks]), round(seconds * SAMPLE_RATE)
    )


@cache
def _decode_episode():
    return np.concatenate(list(decode_audio([EPISODE_PATH.read_bytes()])))
