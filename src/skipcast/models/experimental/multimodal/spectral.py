"""The features of Wolf's audio baseline: MFCCs, chroma, spectral contrast and zero crossings."""

from itertools import pairwise

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from numpy.lib.stride_tricks import sliding_window_view

from skipcast.audio.media import SAMPLE_RATE
from skipcast.models.onnx_runtime import Array
from skipcast.models.speech.audio_buffer import Samples

FRAME_SAMPLES, HOP_SAMPLES = 2048, 512
MEL_COUNT, MFCC_COUNT = 40, 13
BAND_EDGES_HZ = (0, 200, 400, 800, 1600, 3200, SAMPLE_RATE)  # The bands of spectral contrast.
MIN_POWER = 1e-10

_BIN_HZ = np.fft.rfftfreq(FRAME_SAMPLES, 1 / SAMPLE_RATE)
_MEL_FILTERS = FeatureExtractor.get_mel_filters(SAMPLE_RATE, FRAME_SAMPLES, MEL_COUNT).T
_DCT_BASIS = np.cos(np.pi / MEL_COUNT * np.outer(np.arange(MEL_COUNT) + 0.5, np.arange(MFCC_COUNT)))
# Below 130 Hz a bin is wider than a semitone.
_CHROMA = np.eye(12)[np.rint(12 * np.log2(np.maximum(_BIN_HZ, 1) / 440)).astype(int) % 12] * (_BIN_HZ > 130)[:, None]


class SpectralEmbedder:
    name = "spectral"

    def embed_text(self, text: str) -> Array:
        """Return an empty vector: the baseline uses only audio."""
        return np.zeros(0, np.float32)

    def embed_audio(self, samples: Samples) -> Array:
        """Return the mean and standard deviation of each feature over the frames."""
        frames = sliding_window_view(samples, FRAME_SAMPLES)[::HOP_SAMPLES]
        power = np.abs(np.fft.rfft(frames * np.hanning(FRAME_SAMPLES))) ** 2 + MIN_POWER
        chroma = power @ _CHROMA
        bands = [
            np.log(power[:, (low_hz <= _BIN_HZ) & (high_hz > _BIN_HZ)]) for low_hz, high_hz in pairwise(BAND_EDGES_HZ)
        ]
        contrasts = [np.ptp(np.quantile(band, [0.02, 0.98], axis=1), axis=0) for band in bands]
        mfccs = np.log(power @ _MEL_FILTERS) @ _DCT_BASIS
        zero_crossings = np.diff(np.signbit(frames)).mean(axis=1)
        features = np.column_stack([mfccs, chroma / chroma.max(axis=1, keepdims=True), *contrasts, zero_crossings])
        return np.concatenate([features.mean(axis=0), features.std(axis=0)], dtype=np.float32)
