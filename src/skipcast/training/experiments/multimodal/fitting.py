"""Trains the networks as Wolf did: two hidden layers, ReLU, dropout and binary cross-entropy."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from sklearn.svm import SVC
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from skipcast.models.experimental.multimodal.network import Layers, MultimodalNetwork, stack_windows
from skipcast.models.onnx_runtime import Array
from skipcast.training.experiments.multimodal.examples import MultimodalExample
from skipcast.training.experiments.undersampling import undersample_show

HIDDEN_SIZES = (512, 128)
DROPOUT = 0.3
BATCH_SIZE = 32
EPOCHS = 10
MIN_STEPS = 100  # Raises the epoch count above EPOCHS for small datasets.


def fit_networks(examples: Sequence[MultimodalExample], context_size: int, ad_share: float | None) -> MultimodalNetwork:
    """Fit the local layers and, if `context_size` > 1, the superlocal layers on windows of `context_size` segments."""
    targets = undersample_show(np.concatenate([example.targets for example in examples]), ad_share)[:, None]
    local_network = MultimodalNetwork(_train_layers(np.vstack([example.vectors for example in examples]), targets))
    if context_size == 1:
        return local_network
    targets_by_episode = np.split(targets, np.cumsum([len(example.targets) for example in examples])[:-1])
    hidden_states = np.vstack(
        [stack_windows(local_network.compute_hidden_states(example.vectors), context_size) for example in examples]
    )
    return MultimodalNetwork(
        local_network.local,
        _train_layers(
            hidden_states,
            np.vstack([stack_windows(episode_targets, context_size) for episode_targets in targets_by_episode]),
        ),
    )


def fit_svm(examples: Sequence[MultimodalExample], ad_share: float | None) -> MultimodalNetwork:
    """Fit Wolf's audio baseline. The SVM margin is used as log odds, which calibration maps to an MTBFP."""
    targets = undersample_show(np.concatenate([example.targets for example in examples]), ad_share)
    is_labelled = ~np.isnan(targets)
    vectors = np.vstack([example.vectors for example in examples])[is_labelled].astype(np.float64)
    # Equivalent to scikit-learn's default kernel width on standardised features.
    scale = 1 / (np.maximum(vectors.std(axis=0), 1e-3) * math.sqrt(vectors.shape[1]))
    svm = SVC(gamma=1).fit(vectors * scale, targets[is_labelled])
    return MultimodalNetwork([np.vstack([svm.dual_coef_.T, svm.intercept_])], kernel=[svm.support_vectors_, scale])


def _train_layers(inputs: Array, targets: Array) -> Layers:
    torch.manual_seed(0)
    mean, std = inputs.mean(axis=0), inputs.std(axis=0)
    # Clamp `std`, so that a low-variance feature does not dominate on unseen audio.
    std = np.maximum(std, 0.1 * np.median(std[std > 0]))
    linear_layers = [
        nn.Linear(*layer_sizes) for layer_sizes in pairwise((inputs.shape[1], *HIDDEN_SIZES, targets.shape[1]))
    ]
    model = nn.Sequential(
        *[module for layer in linear_layers for module in (layer, nn.ReLU(), nn.Dropout(DROPOUT))][:-2]
    )
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True)
    row_indices, rng = np.flatnonzero(~np.isnan(targets).all(axis=1)), np.random.default_rng(0)
    batch_count = math.ceil(len(row_indices) / BATCH_SIZE)
    for _ in range(max(EPOCHS, MIN_STEPS // batch_count)):
        for batch_indices in np.array_split(rng.permutation(row_indices), batch_count):
            logits, batch_targets = (
                model(torch.tensor((inputs[batch_indices] - mean) / std)),
                torch.tensor(targets[batch_indices]),
            )
            is_labelled = ~batch_targets.isnan()
            optimiser.zero_grad()
            torch.autograd.backward(binary_cross_entropy_with_logits(logits[is_labelled], batch_targets[is_labelled]))
            optimiser.step()
    first_layer, *remaining_layers = [
        torch.vstack([layer.weight.T, layer.bias]).detach().numpy() for layer in linear_layers
    ]
    # Fold the input standardisation into the first layer.
    first_layer[:-1] /= std[:, None]
    first_layer[-1] -= mean @ first_layer[:-1]
    return [first_layer, *remaining_layers]
