"""Computes Whisper's log-mel input.

faster-whisper's own extractor multiplies matrices, which leaves BLAS threads busy-waiting in contention with
the model's threads.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from skipcast.models.speech.audio_buffer import Samples

HOP_SAMPLES = 160
MAX_FRAMES = 3000
_HANN_WINDOW = np.hanning(401)[:-1].astype(np.float32)


def compute_log_mel(
    samples: Samples, mel_filters: NDArray[np.float32], frame_count: int = MAX_FRAMES
) -> NDArray[np.float32]:
    """Return one row per filter and one column per 10 ms, padded with silence to `frame_count` columns."""
    padded_samples = np.pad(samples, (len(_HANN_WINDOW) // 2, len(_HANN_WINDOW)))
    spectrum = np.fft.rfft(
        sliding_window_view(padded_samples, len(_HANN_WINDOW))[::HOP_SAMPLES][:frame_count] * _HANN_WINDOW
    )
    power = np.ascontiguousarray((spectrum.real**2 + spectrum.imag**2).T)
    mel_spectrogram = np.zeros((len(mel_filters), frame_count), np.float32)
    for row, filter_weights in zip(mel_spectrogram, mel_filters, strict=True):
        bin_indices = np.flatnonzero(filter_weights)
        row[: power.shape[1]] = (filter_weights[bin_indices, None] * power[bin_indices]).sum(axis=0)
    log_mel = np.log10(np.maximum(mel_spectrogram, 1e-10))
    return np.asarray((np.maximum(log_mel, log_mel.max() - 8) + 4) / 4)
