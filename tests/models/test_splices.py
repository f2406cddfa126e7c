import math
import tracemalloc

import numpy as np
import pytest

from skipcast.audio.media import SAMPLE_RATE, decode_audio
from skipcast.models.audio_stream import AudioStream
from skipcast.models.splices import SplicePointDetector
from tests.audio_fixtures import make_id3_tag, make_mp3
from tests.paths import SHARED
from tests.scripted_worker import make_evidence_batch
from tests.voice import make_silence, make_speech_samples


def make_noise(seconds, level_dbfs, seed=0):
    samples = np.random.default_rng(seed).standard_normal(round(seconds * SAMPLE_RATE))
    return (10 ** (level_dbfs / 20) * samples).astype(np.float32)


def make_chord_sequence(seconds, level_dbfs=-30):
    sample_times = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    root_hz = 220 * 2 ** (sample_times // 0.7 % 4 / 6)
    chord = sum(np.sin(2 * np.pi * np.cumsum(root_hz * ratio) / SAMPLE_RATE) for ratio in (1, 1.25, 1.5, 2))
    return (10 ** (level_dbfs / 20) / 1.4 * chord).astype(np.float32)


def apply_low_pass(samples):
    spectrum = np.fft.rfft(samples)
    spectrum[np.fft.rfftfreq(len(samples), 1 / SAMPLE_RATE) > 3400] = 0
    return np.fft.irfft(spectrum, len(samples)).astype(np.float32)


def detect_splice_points(*audio_segments, start=0.0, block_size=2 * SAMPLE_RATE):
    samples, detector, splice_points = np.concatenate(audio_segments), SplicePointDetector(start), []
    for offset in range(0, len(samples), block_size):
        detector.add_samples(samples[offset : offset + block_size])
        splice_points += detector.pop_splice_points(detector.finalised_end_time)
    return splice_points + detector.pop_splice_points(math.inf)


def detect_splice_times(*audio_segments):
    return [splice_point.time for splice_point in detect_splice_points(*audio_segments)]


def detect_mp3_splice_times(mp3, start=0.0):
    detector = SplicePointDetector(start)
    for _ in detector.decode_mp3([mp3]):
        pass
    return [splice_point.time for splice_point in detector.pop_splice_points(math.inf)]


def make_noise_mp3(seconds=4, **encoder_options):
    """Return an MP3 of stationary noise, in which only the frames can produce a splice point."""
    sample_rate = encoder_options.get("rate", 44100)
    samples = np.random.default_rng(0).normal(0, 0.05, seconds * sample_rate).astype(np.float32)
    return make_mp3(samples=samples, **encoder_options)


@pytest.mark.parametrize("noise_dbfs", [-120, -55])
def test_abrupt_music_yields_splice_points_at_boundaries_but_not_at_speech_onset(noise_dbfs):
    ad_samples = make_chord_sequence(12) + np.concatenate([make_silence(2), make_speech_samples(8), make_silence(2)])
    audio = np.concatenate(
        [make_speech_samples(6), make_silence(0.4), ad_samples, make_silence(0.4), make_speech_samples(6)]
    )
    assert detect_splice_times(audio + make_noise(24.8, noise_dbfs)) == pytest.approx([6.4, 18.4], abs=0.15)


def test_detects_the_gap_between_a_fade_out_and_the_next_music():
    fade_out_music = make_chord_sequence(4, -23) * np.linspace(4, 0, 4 * SAMPLE_RATE, dtype=np.float32).clip(max=1)
    assert detect_splice_times(fade_out_music, make_silence(0.5), make_chord_sequence(4)) == pytest.approx(
        [4, 4.5], abs=0.15
    )


def test_digital_silence_is_a_splice_point_only_if_infrequent():
    noisy_speech = make_speech_samples(20) + make_noise(20, -70)
    assert detect_splice_times(noisy_speech, make_silence(0.3), noisy_speech) == pytest.approx([20], abs=0.15)
    assert detect_splice_times(make_speech_samples(40)) == []


def test_detects_a_change_of_noise_floor():
    audio_segments = [
        make_speech_samples(6) + make_noise(6, -70),
        make_noise(0.3, -70),
        make_speech_samples(6) + make_noise(6, -38),
    ]
    assert detect_splice_times(*audio_segments) == pytest.approx([6.3], abs=0.15)


def test_detects_a_step_in_loudness():
    speech_samples, silence = make_speech_samples(4), make_silence(0.2)
    assert detect_splice_times(
        speech_samples / 8, silence, speech_samples, silence, speech_samples / 8
    ) == pytest.approx([4.2, 8.2], abs=0.15)
    assert detect_splice_times(speech_samples / 1.4, silence, speech_samples) == []


def test_detects_a_change_of_bandwidth():
    assert detect_splice_times(apply_low_pass(make_noise(5, -25)), make_noise(5, -25)) == pytest.approx([5], abs=0.15)


@pytest.mark.parametrize("audio", [make_silence(0), make_silence(0.05), make_silence(30), make_noise(30, -20)], ids=len)
def test_stationary_audio_has_no_splice_points(audio):
    assert detect_splice_times(audio) == []


def test_splice_points_are_independent_of_block_size_and_offset_by_start():
    audio_segments = [
        make_speech_samples(20) + make_noise(20, -70),
        make_silence(0.4),
        make_chord_sequence(45),
        make_silence(1),
        make_chord_sequence(3),
    ]
    expected_points = detect_splice_points(*audio_segments, block_size=100 * SAMPLE_RATE)
    assert len(expected_points) == 4
    assert (
        detect_splice_points(*audio_segments, block_size=7001)
        == detect_splice_points(*audio_segments)
        == expected_points
    )
    assert [
        splice_point.time - 100 for splice_point in detect_splice_points(*audio_segments, start=100)
    ] == pytest.approx([splice_point.time for splice_point in expected_points])


def test_latency_and_memory_are_bounded():
    detector, block = SplicePointDetector(), make_noise(2, -30)
    tracemalloc.start()
    for block_count in range(1, 601):
        detector.add_samples(block)
        assert 2 * block_count - 3 <= detector.finalised_end_time <= 2 * block_count
    allocated_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert allocated_bytes < 400_000


def test_block_is_yielded_only_after_its_splice_points_are_finalised():
    audio_segments = [
        make_silence(1),
        make_chord_sequence(2.9),
        make_silence(4),
        make_chord_sequence(3),
        make_silence(0.5),
    ]
    mp3, detector, blocks, splice_points = (
        make_mp3(rate=SAMPLE_RATE, samples=np.concatenate(audio_segments)),
        SplicePointDetector(),
        [],
        [],
    )
    for block in detector.decode_mp3([mp3]):
        block_start = sum(map(len, blocks)) / SAMPLE_RATE
        blocks.append(block)
        popped_points = detector.pop_splice_points(block_start + len(block) / SAMPLE_RATE)
        assert all(splice_point.time >= block_start for splice_point in popped_points)
        splice_points += popped_points
    assert [splice_point.time for splice_point in splice_points] == pytest.approx([1, 3.9, 7.9, 10.9], abs=0.2)
    assert np.array_equal(np.concatenate(blocks), np.concatenate(list(decode_audio([mp3]))))


@pytest.mark.parametrize(
    "encoder_options", [{"rate": 48000}, {"channels": 2}, {"bitrate": 96000}, {"xing": True}], ids=str
)
def test_detects_an_encoder_change(encoder_options):
    assert detect_mp3_splice_times(make_noise_mp3() + make_noise_mp3(**encoder_options)) == pytest.approx([4], abs=0.1)


def test_tag_between_frames_is_a_splice_point_unless_before_start_or_frequent():
    id3_tag = make_id3_tag(bytes(20))
    assert detect_mp3_splice_times(id3_tag + make_noise_mp3() + id3_tag + make_noise_mp3()) == pytest.approx(
        [4], abs=0.1
    )
    assert detect_mp3_splice_times(make_noise_mp3() + id3_tag + make_noise_mp3(), start=5) == []
    assert detect_mp3_splice_times((make_noise_mp3(1) + id3_tag) * 10) == []


def test_single_encoder_yields_no_splice_point_at_constant_or_variable_bitrate():
    assert (
        detect_mp3_splice_times(make_noise_mp3() + make_noise_mp3())
        == detect_mp3_splice_times(make_noise_mp3(8, vbr=True))
        == []
    )


@pytest.mark.skipif(not SHARED.exists(), reason="no shared/ directory beside the repository")
def test_real_radio_has_few_splice_points_per_minute_and_one_at_the_promo_end():
    point_times = detect_mp3_splice_times((SHARED / "audio/talk-radio.mp3").read_bytes())
    assert len(point_times) < 6.5 * 7
    assert any(29 < point_time < 31 for point_time in point_times)


def test_each_batch_contains_the_splice_points_of_its_time_range():
    mp3 = make_mp3(
        rate=SAMPLE_RATE,
        samples=np.concatenate(
            [make_silence(1), make_chord_sequence(3), make_silence(4), make_chord_sequence(3), make_silence(1)]
        ),
    )
    stream = AudioStream([mp3], 0, [], retain_samples=False)
    list(stream.iter_blocks())
    batches = stream.annotate_batches([make_evidence_batch(0, 6), make_evidence_batch(6, 12, is_final=True)])
    assert [[round(splice_point.time) for splice_point in batch.splice_points] for batch in batches] == [
        [1, 4],
        [8, 11],
    ]
