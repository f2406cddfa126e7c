import numpy as np
import pytest

from skipcast.audio.media.decoding import SAMPLE_RATE
from skipcast.core.fingerprint import TICK_SECONDS, WORD_BYTES
from skipcast.models.fingerprints import FingerprintExtractor
from tests.audio_fixtures import make_modulated_tone
from tests.models.fingerprints.factories import extract_words

AUDIO_SAMPLES = make_modulated_tone(8, SAMPLE_RATE)


@pytest.mark.parametrize("sample_count", [0, 100, 512, 5000, len(AUDIO_SAMPLES)])
def test_extracts_one_word_per_whole_tick(sample_count):
    assert (
        len(extract_words(AUDIO_SAMPLES[:sample_count]))
        == sample_count // round(TICK_SECONDS * SAMPLE_RATE) * WORD_BYTES
    )


@pytest.mark.parametrize("start", [0, 0.01, 1.024, 3.3333])
@pytest.mark.parametrize("block_size", [97, 32000])
def test_words_are_independent_of_start_and_block_size(start, block_size):
    extractor, chunks = FingerprintExtractor(start), []
    for offset in range(round(start * SAMPLE_RATE), len(AUDIO_SAMPLES), block_size):
        extractor.add_samples(AUDIO_SAMPLES[offset : offset + block_size])
        chunks.append(extractor.pop_chunk())
    chunks.append(extractor.pop_chunk(is_final=True))
    first_tick = chunks[0].first_tick
    assert start <= first_tick * TICK_SECONDS < start + 0.25
    assert b"".join(chunk.words for chunk in chunks) == extract_words(AUDIO_SAMPLES)[first_tick * WORD_BYTES :]
    stop_ticks = [chunk.first_tick + len(chunk.words) // WORD_BYTES for chunk in chunks]
    assert [chunk.first_tick for chunk in chunks[1:]] == stop_ticks[:-1]


def test_words_are_centred_on_their_tick():
    impulse = np.zeros(4 * SAMPLE_RATE, np.float32)
    impulse[2 * SAMPLE_RATE : 2 * SAMPLE_RATE + 160] = np.random.default_rng(0).uniform(-1, 1, 160)
    ticks = np.flatnonzero(np.frombuffer(extract_words(impulse), np.uint32))
    assert (ticks.mean() + 0.5) * TICK_SECONDS == pytest.approx(2, abs=TICK_SECONDS)


@pytest.mark.parametrize("amplitude", [0, 0.5])
def test_silence_and_a_stationary_tone_yield_zero_words(amplitude):
    tone = amplitude * np.sin(2 * np.pi * 997 / SAMPLE_RATE * np.arange(4 * SAMPLE_RATE))
    assert not any(extract_words(tone.astype(np.float32))[8 * WORD_BYTES : -8 * WORD_BYTES])
