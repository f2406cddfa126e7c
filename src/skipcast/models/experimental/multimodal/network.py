"""NumPy inference for the local and superlocal networks and the SVM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skipcast.models.onnx_runtime import Array

Layers = Sequence[Array]  # Each layer's matrix, with its bias as the last row.


@dataclass(frozen=True)
class MultimodalNetwork:
    """The local layers score one segment. Any superlocal layers score a window of their hidden states."""

    local: Layers
    superlocal: Layers = ()
    kernel: Layers = ()  # An SVM's support vectors and feature scale. `local` contains their weights.

    @property
    def context_radius(self) -> int:
        """The number of segments on either side that affect a score."""
        return self.superlocal[-1].shape[1] - 1 if self.superlocal else 0

    def compute_hidden_states(self, vectors: Array) -> Array:
        return np.maximum(0, _apply_layers(self.local[:-1], vectors))

    def compute_log_odds(self, vectors: Array) -> Array:
        """Return the log odds of an ad for each consecutive segment, averaged over the windows that contain it."""
        if self.kernel:
            vectors = _compute_rbf_kernel(vectors, *self.kernel)
        if not self.superlocal:
            return _apply_layers(self.local, vectors)[:, 0]
        window_size = self.context_radius + 1
        scores = _apply_layers(self.superlocal, stack_windows(self.compute_hidden_states(vectors), window_size))
        aligned_scores = [scores[self.context_radius - index :, index][: len(vectors)] for index in range(window_size)]
        return np.asarray(np.mean(aligned_scores, axis=0))


def stack_windows(rows: Array, window_size: int) -> Array:
    """Concatenate each `window_size` consecutive rows, edge-padded so each row is in `window_size` windows."""
    padded_rows = np.pad(rows, ((window_size - 1, window_size - 1), (0, 0)), mode="edge")
    return sliding_window_view(padded_rows.ravel(), window_size * rows.shape[1])[:: rows.shape[1]]


def _compute_rbf_kernel(vectors: Array, support_vectors: Array, feature_scale: Array) -> Array:
    rows = vectors * feature_scale
    return np.asarray(
        np.exp(2 * rows @ support_vectors.T - (rows**2).sum(axis=1)[:, None] - (support_vectors**2).sum(axis=1))
    )


def _apply_layers(layers: Layers, rows: Array) -> Array:
    for layer_index, layer in enumerate(layers):
        rows = (np.maximum(0, rows) if layer_index else rows) @ layer[:-1] + layer[-1]
    return rows
