"""Three audio levels per tick, in dBFS."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from skipcast.audio.media.decoding import SAMPLE_RATE, Samples

Curve = NDArray[np.float32]

LEVEL_TICK_SECONDS = 0.02
SILENCE_DBFS = -85.0  # The floor of every level: about one step of 16-bit audio.
HOP_SAMPLES = round(LEVEL_TICK_SECONDS * SAMPLE_RATE)

_FRAME_SAMPLES = 512
_WINDOW = (np.hanning(_FRAME_SAMPLES) * np.sqrt(16 / 3) / _FRAME_SAMPLES).astype(np.float32)
_MAIN_BINS = slice(2, 128)  # 60 to 4,000 Hz.
_TREBLE_BINS = slice(160, None)  # From 5,000 Hz, above the telephone band.
_SUSTAIN_TICKS = 9  # A musical note or hum has a constant pitch for this many ticks, unlike speech.
SUPPORT_SAMPLES = _FRAME_SAMPLES + (_SUSTAIN_TICKS - 1) * HOP_SAMPLES  # The input window, centred on a tick.


def compute_levels(samples: Samples) -> Curve:
    """Return three rows: the level of the main band, of its sustained component, and of the treble."""
    spectra = np.fft.rfft(sliding_window_view(samples, _FRAME_SAMPLES)[::HOP_SAMPLES] * _WINDOW, norm="forward")
    power = np.square(np.abs(spectra) * _FRAME_SAMPLES)
    sustained_power = compute_sliding_extreme(np.minimum, power[:, _MAIN_BINS], _SUSTAIN_TICKS)
    power = power[_SUSTAIN_TICKS // 2 : -(_SUSTAIN_TICKS // 2)]
    band_powers = np.array(
        [band.sum(axis=1) for band in (power[:, _MAIN_BINS], sustained_power, power[:, _TREBLE_BINS])]
    )
    levels: Curve = 10 * np.log10(np.maximum(band_powers, 10 ** (SILENCE_DBFS / 10)))
    return levels


def compute_sliding_extreme(reducer: np.ufunc, values: Curve, window_size: int) -> Curve:
    """Reduce each window of `window_size` rows with `reducer` (np.minimum or np.maximum), in O(log size) passes."""
    reduced_size = 1
    while reduced_size < window_size:
        shift = min(reduced_size, window_size - reduced_size)
        values, reduced_size = reducer(values[:-shift], values[shift:]), reduced_size + shift
    return values
