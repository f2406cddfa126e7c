"""Undersamples the show class in datasets with few ads."""

import math

import numpy as np

from skipcast.models.onnx_runtime import Array


def undersample_show(targets: Array, ad_share: float | None) -> Array:
    """Return `targets` with random show entries set to NaN, until ads are `ad_share` of the non-NaN entries."""
    show_indices, sampled_targets = np.flatnonzero(targets == 0), targets.copy()
    if ad_share:
        show_count = max(1, round((targets == 1).sum() * (1 - ad_share) / ad_share))
        sampled_targets[np.random.default_rng(0).permutation(show_indices)[show_count:]] = math.nan
    return sampled_targets
