import math

import numpy as np
import pytest

from skipcast.audio.cutting import TAIL_BYTES, LiveCut, edit_audio
from skipcast.audio.edition import Edition
from skipcast.audio.mp3.frame_parser import iter_frames
from skipcast.audio.mp3.header import SAMPLE_RATES
from skipcast.audio.mp3.tone import TONE_SECONDS
from skipcast.core.spans import Span
from skipcast.core.time_mapping import TimeMapping
from tests.audio_fixtures import decode_mp3, index_mp3, make_mp3, probe_mp3, render_edition


def render_tone_edition(directory, mp3_bytes, *cuts) -> tuple[bytes, Edition, TimeMapping]:
    index = index_mp3(directory, mp3_bytes)
    edition, removed_spans = edit_audio(index, TimeMapping(index.duration, cuts), add_tone=True)
    return render_edition(edition, index.path), edition, TimeMapping(index.duration, cuts, removed_spans)


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("sample_rate", sorted(SAMPLE_RATES))
def test_tone_is_low_amplitude_sine_in_original_format(tmp_path, sample_rate, channels):
    mp3_bytes = make_mp3(4, sample_rate, channels, bitrate=32000 * channels)
    edited_mp3, edition, time_mapping = render_tone_edition(tmp_path, mp3_bytes, Span(1, 3))
    samples, original_samples = decode_mp3(edited_mp3), decode_mp3(mp3_bytes)
    assert {(frame.header.sample_rate, frame.header.channels) for frame in iter_frames([edited_mp3])} == {
        (sample_rate, channels)
    }
    assert len(samples) / sample_rate == pytest.approx(edition.duration)
    assert probe_mp3(edited_mp3)["duration"] == pytest.approx(edition.duration, abs=0.001)

    tone_samples = samples[round(1.15 * sample_rate) : round(1.33 * sample_rate)]
    power_spectrum = abs(np.fft.rfft(tone_samples * np.hanning(len(tone_samples)))) ** 2
    frequencies = np.fft.rfftfreq(len(tone_samples), 1 / sample_rate)
    peak_frequency = frequencies[power_spectrum.argmax()]
    assert 400 < peak_frequency < 700
    assert power_spectrum[abs(frequencies - peak_frequency) < 30].sum() > 0.99 * power_spectrum.sum()
    assert 0.02 < abs(tone_samples).max() < 0.1

    resume_sample = round(time_mapping.map_time_to_edition(3.3) * sample_rate)
    np.testing.assert_allclose(samples[resume_sample:], original_samples[round(3.3 * sample_rate) :], atol=1e-6)


@pytest.mark.parametrize("vbr", [False, True])
def test_live_edition_has_same_tones_as_exact_edition(tmp_path, vbr):
    mp3_bytes, cuts = make_mp3(10, vbr=vbr), [Span(0, 2), Span(4, 6), Span(7, 7.1), Span(8, math.inf)]
    exact_mp3, edition, time_mapping = render_tone_edition(tmp_path, mp3_bytes, *cuts)
    assert edition.duration == pytest.approx(4 + 3 * TONE_SECONDS, abs=0.25)
    index = index_mp3(tmp_path, mp3_bytes)
    live_cut = LiveCut.from_index(index, len(mp3_bytes))
    while not live_cut.is_finished:
        live_cut = LiveCut.loads(live_cut.dumps())
        live_cut.append_audio(index, live_cut.position_seconds + 0.3, cuts, add_tone=True)
    served_bytes = render_edition(live_cut.edition, index.path)
    assert (len(served_bytes), served_bytes[-TAIL_BYTES:], live_cut.removed_spans) == (
        live_cut.total_bytes,
        bytes(TAIL_BYTES),
        time_mapping.removed,
    )
    assert [frame.data for frame in iter_frames([served_bytes])] == [frame.data for frame in iter_frames([exact_mp3])]


def test_tones_do_not_increase_size(tmp_path):
    mp3_bytes = make_mp3(5, vbr=True)
    edited_mp3, _, _ = render_tone_edition(
        tmp_path, mp3_bytes, *(Span(cut_index / 5, cut_index / 5 + 0.1) for cut_index in range(25))
    )
    assert sum(len(frame.data) for frame in iter_frames([edited_mp3])) <= len(mp3_bytes)
    assert len(decode_mp3(edited_mp3)) == len(decode_mp3(mp3_bytes))


def test_tone_is_silent_if_frames_are_too_small(tmp_path):
    edited_mp3, edition, _ = render_tone_edition(tmp_path, make_mp3(4, 24000, 2, bitrate=8000), Span(1, 3))
    samples = decode_mp3(edited_mp3)
    assert len(samples) / 24000 == pytest.approx(edition.duration)
    assert not samples[26_400:31_200].any()
