"""Audio fingerprints, after Haitsma and Kalker.

Each bit of a word encodes which of two adjacent bands gains energy faster, which is invariant to gain and
equalisation. Word 0 marks uninformative audio: silence or a stationary sound.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from skipcast.audio.media.decoding import SAMPLE_RATE, Samples
from skipcast.core.evidence import FingerprintChunk
from skipcast.core.fingerprint import TICK_SECONDS, WORD_BYTES

Words = NDArray[np.uint32]

_HOP_SAMPLES = round(TICK_SECONDS * SAMPLE_RATE)
_FRAME_SAMPLES = 2048
_WINDOW = (np.hanning(_FRAME_SAMPLES) / _FRAME_SAMPLES).astype(np.float32)
_BAND_EDGES_HZ = np.geomspace(450, 3600, 8 * WORD_BYTES + 2) - 200  # 250 to 3,400 Hz.
_BAND_EDGE_BINS = np.round(_BAND_EDGES_HZ * _FRAME_SAMPLES / SAMPLE_RATE).astype(int)
# A word compares two groups of frames. Smoothing keeps the word stable when a copy is offset by a fraction of a tick.
_SMOOTHING_KERNEL = np.array([1, 2, 3, 2, 1], np.float32) / 9
_LAG_FRAMES = 5
_SUPPORT_SAMPLES = _FRAME_SAMPLES + (len(_SMOOTHING_KERNEL) - 1 + _LAG_FRAMES) * _HOP_SAMPLES
_PADDING_SAMPLES = (_SUPPORT_SAMPLES - _HOP_SAMPLES) // 2
_MIN_ENERGY = 1e-8  # The energy of a tone at -70 dBFS.
_MIN_ENERGY_CHANGE_RATIO = 0.02


class FingerprintExtractor:
    """Consumes consecutive blocks of an original's samples, from `start` seconds onward."""

    def __init__(self, start: float = 0.0) -> None:
        start_sample = round(start * SAMPLE_RATE)
        # Words that depend on audio before `start` are skipped, so the output matches an extraction from time 0.
        self._first_tick = -(-(start_sample + _PADDING_SAMPLES) // _HOP_SAMPLES) if start_sample else 0
        self._samples = np.zeros(0 if start_sample else _PADDING_SAMPLES, np.float32)
        self._skip_sample_count = (
            self._first_tick * _HOP_SAMPLES - _PADDING_SAMPLES - start_sample if start_sample else 0
        )
        self._words = bytearray()

    def add_samples(self, block: Samples) -> None:
        self._samples = np.concatenate([self._samples, block[self._skip_sample_count :]])
        self._skip_sample_count = max(0, self._skip_sample_count - len(block))
        if len(self._samples) >= _SUPPORT_SAMPLES:
            words = _compute_subfingerprints(self._samples)
            self._words += words.tobytes()
            self._samples = self._samples[len(words) * _HOP_SAMPLES :]

    def pop_chunk(self, is_final: bool = False) -> FingerprintChunk:
        """Return the words extracted since the previous call. If `is_final`, flush up to the last whole tick."""
        if is_final:
            self.add_samples(np.zeros(_PADDING_SAMPLES, np.float32))
        chunk = FingerprintChunk(first_tick=self._first_tick, words=bytes(self._words))
        self._first_tick += len(self._words) // WORD_BYTES
        self._words.clear()
        return chunk


def unpack_words(packed_words: bytes) -> Words:
    return np.frombuffer(packed_words, "<u4", len(packed_words) // WORD_BYTES)


def _compute_subfingerprints(samples: Samples) -> Words:
    frames = sliding_window_view(samples, _FRAME_SAMPLES)[::_HOP_SAMPLES]
    spectra = np.fft.rfft(frames * _WINDOW)[:, : _BAND_EDGE_BINS[-1]]
    band_energies = np.add.reduceat(spectra.real**2 + spectra.imag**2, _BAND_EDGE_BINS[:-1], axis=1)
    frame_groups = sliding_window_view(band_energies, len(_SMOOTHING_KERNEL), axis=0)
    energy = (frame_groups * _SMOOTHING_KERNEL).sum(axis=2) + _MIN_ENERGY / 1e4
    energy_before, energy_after = energy[:-_LAG_FRAMES], energy[_LAG_FRAMES:]
    energy_ratios = energy_after / energy_before
    words: Words = np.packbits(energy_ratios[:, 1:] > energy_ratios[:, :-1], axis=1).view("<u4")[:, 0]
    total_energy = (energy_before + energy_after).sum(axis=1) / 2
    words[
        (total_energy < _MIN_ENERGY)
        | (np.abs(energy_after - energy_before).sum(axis=1) < _MIN_ENERGY_CHANGE_RATIO * total_energy)
    ] = 0
    return words
