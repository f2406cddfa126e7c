import numpy as np
import pytest

from skipcast.audio.media import SAMPLE_RATE, decode_audio
from skipcast.audio.mp3.frame_parser import iter_frames
from tests.audio_fixtures import index_mp3, make_id3_tag, make_modulated_tone, make_mp3

CODEC_DELAY_SAMPLES = 1105  # The sum of the encoder and decoder delays.
SHOW_MP3 = make_mp3(10)


def decode_chunked_mp3(data, start=0.0, chunk_size=4096):
    chunks = (data[offset : offset + chunk_size] for offset in range(0, len(data), chunk_size))
    return np.concatenate([np.empty(0, np.float32), *decode_audio(chunks, start)])


@pytest.mark.parametrize(("sample_rate", "channels"), [(44100, 1), (48000, 2), (16000, 2), (8000, 1)])
def test_preserves_frequency_amplitude_and_timing(sample_rate, channels):
    def make_tone(times):
        return (0.5 * np.sin(2 * np.pi * 440 * times)).astype(np.float32)

    samples = decode_chunked_mp3(
        make_mp3(rate=sample_rate, channels=channels, samples=make_tone(np.arange(6 * sample_rate) / sample_rate))
    )
    sample_indices = np.arange(SAMPLE_RATE, 5 * SAMPLE_RATE)
    assert samples.dtype == np.float32
    np.testing.assert_allclose(
        samples[sample_indices], make_tone(sample_indices / SAMPLE_RATE - CODEC_DELAY_SAMPLES / sample_rate), atol=0.04
    )


@pytest.mark.parametrize("start", [0.01, 0.9, 4.321, 9.9, 99])
def test_decoding_from_start_time_matches_full_decode(start):
    np.testing.assert_allclose(
        decode_chunked_mp3(SHOW_MP3, start), decode_chunked_mp3(SHOW_MP3)[round(start * SAMPLE_RATE) :], atol=1e-6
    )


def test_stitched_file_stays_aligned_with_frame_index(tmp_path):
    mp3_segments = [
        make_mp3(0.3, sample_rate, 1 + sample_rate % 2, xing=True) for sample_rate in (44100, 11025, 48000, 22050)
    ]
    prefix = (make_id3_tag(bytes(99)) + b"junk").join(mp3_segments * 10)
    join_time = index_mp3(tmp_path, prefix).duration
    samples = decode_chunked_mp3(prefix + SHOW_MP3)
    assert len(samples) == round(index_mp3(tmp_path, prefix + SHOW_MP3).duration * SAMPLE_RATE)
    expected = decode_chunked_mp3(SHOW_MP3)[: 2 * SAMPLE_RATE]
    for actual in samples[round(join_time * SAMPLE_RATE) :], decode_chunked_mp3(prefix + SHOW_MP3, join_time):
        assert np.corrcoef(actual[: len(expected)], expected)[0, 1] > 0.97


def test_corrupt_frame_decodes_as_silence_without_shifting_timeline():
    frame = list(iter_frames([SHOW_MP3]))[200]
    corrupt_mp3 = bytearray(SHOW_MP3)
    corrupt_mp3[frame.offset + 6 : frame.offset + 21] = b"\xff" * 15
    samples, reference_samples = decode_chunked_mp3(bytes(corrupt_mp3)), decode_chunked_mp3(SHOW_MP3)
    start_sample = round(200 * 1152 / 44100 * SAMPLE_RATE)
    assert abs(samples[start_sample + 50 : start_sample + 350]).max() == 0
    np.testing.assert_allclose(samples[: start_sample - 50], reference_samples[: start_sample - 50], atol=1e-6)
    np.testing.assert_allclose(
        samples[start_sample + SAMPLE_RATE // 4 :], reference_samples[start_sample + SAMPLE_RATE // 4 :], atol=1e-6
    )


def test_yields_blocks_before_input_is_exhausted():
    chunks = iter([make_mp3(samples=make_modulated_tone(1))] * 60)
    assert len(next(decode_audio(chunks))) < 5 * SAMPLE_RATE
    assert len(list(chunks)) > 50


def test_input_without_frames_yields_no_samples():
    assert len(decode_chunked_mp3(b"<html></html>")) == 0


@pytest.mark.parametrize("inverted_seconds", [6, 3], ids=["throughout", "first half"])
def test_downmix_does_not_cancel_phase_inverted_channels(inverted_seconds):
    left_samples = make_modulated_tone(6, 16000)
    right_samples = np.where(np.arange(len(left_samples)) < inverted_seconds * 16000, -left_samples, left_samples)
    expected = decode_chunked_mp3(make_mp3(rate=16000, channels=2, samples=left_samples))
    actual = decode_chunked_mp3(make_mp3(rate=16000, channels=2, samples=np.stack([left_samples, right_samples])))
    assert np.corrcoef(expected, actual)[0, 1] > 0.98


def test_downmix_averages_uncorrelated_channels():
    left_samples, right_samples = make_modulated_tone(6, 16000), make_modulated_tone(6, 16000, seed=3)
    expected = decode_chunked_mp3(make_mp3(rate=16000, samples=(left_samples + right_samples) / 2))
    actual = decode_chunked_mp3(make_mp3(rate=16000, channels=2, samples=np.stack([left_samples, right_samples])))
    assert np.corrcoef(expected, actual)[0, 1] > 0.98
