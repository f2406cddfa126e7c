"""Short episodes with one ad that has no speech, so that only audio features can detect it."""

from functools import cache

import numpy as np

from skipcast.audio.media import SAMPLE_RATE, decode_audio
from tests.audio_fixtures import make_modulated_tone, make_mp3
from tests.speech import EPISODE_PATH

JINGLE_SECONDS = 12
SPEECH_TIMES_SECONDS = [(22.3, 31.0, 39.9), (45.5, 55.7, 66.7), (101.0, 109.7, 122.4)]  # Start, pause, end.


@cache
def make_jingle_episode(index):
    """Return an MP3 and its ad's (start, end) in seconds. Each `index` has different speech and a different jingle."""
    speech_samples = np.concatenate(list(decode_audio([EPISODE_PATH.read_bytes()])))
    start_sample, insertion_sample, end_sample = (round(time * SAMPLE_RATE) for time in SPEECH_TIMES_SECONDS[index])
    samples = np.concatenate(
        [
            speech_samples[start_sample:insertion_sample],
            make_modulated_tone(JINGLE_SECONDS, SAMPLE_RATE, index),
            speech_samples[insertion_sample:end_sample],
        ]
    )
    ad_start = (insertion_sample - start_sample) / SAMPLE_RATE
    return make_mp3(rate=SAMPLE_RATE, samples=samples), (ad_start, ad_start + JINGLE_SECONDS)


def write_labelled_dataset(output_directory):
    for index in range(2):
        mp3_bytes, (start, end) = make_jingle_episode(index)
        (show_directory := output_directory / f"show-{index}").mkdir(parents=True)
        (show_directory / "episode.mp3").write_bytes(mp3_bytes)
        (show_directory / "episode.txt").write_text(f"{start}\t{end}\tad\n")
    return output_directory
