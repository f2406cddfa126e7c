from itertools import pairwise

import numpy as np
import pytest

from skipcast.audio.media import SAMPLE_RATE
from skipcast.models.speech.audio_buffer import AudioBuffer
from skipcast.models.speech.clips import MAX_CLIP_SECONDS, iter_clips


def test_clips_cover_audio_and_end_in_pauses(speech_samples):
    clips = list(iter_clips(AudioBuffer([speech_samples], 10), 10))
    assert np.array_equal(np.concatenate([clip.samples for clip in clips]), speech_samples)
    for clip, next_clip in pairwise(clips):
        assert 2 * MAX_CLIP_SECONDS / 3 <= clip.end - clip.start + 0.1 <= MAX_CLIP_SECONDS
        assert next_clip.start == pytest.approx(clip.end)
        assert np.abs(next_clip.samples[: SAMPLE_RATE // 100]).max() < 0.03


def test_detects_speech_under_loud_music(speech_samples, radio_samples):
    mixed_samples = (
        speech_samples[: 25 * SAMPLE_RATE]
        + radio_samples[35 * SAMPLE_RATE : 60 * SAMPLE_RATE] * speech_samples.std() / radio_samples.std()
    )
    assert all(clip.has_speech for clip in iter_clips(AudioBuffer([mixed_samples]), 0))


def test_buffer_seeks_forward_and_rejects_backward_read():
    samples = np.arange(10 * SAMPLE_RATE, dtype=np.float32)
    buffer = AudioBuffer(np.array_split(samples, 7), start=100)
    assert np.array_equal(buffer.read_samples(101, 2), samples[SAMPLE_RATE : 3 * SAMPLE_RATE])
    assert np.array_equal(buffer.read_samples(109, 2), samples[9 * SAMPLE_RATE :])
    assert len(buffer.read_samples(120, 2)) == 0
    with pytest.raises(ValueError, match="start=105 is before the buffer's offset"):
        buffer.read_samples(105, 1)
