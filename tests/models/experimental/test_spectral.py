from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skipcast.audio.media import SAMPLE_RATE
from skipcast.models.experimental.multimodal.spectral import MFCC_COUNT, SpectralEmbedder
from skipcast.training.experiments.multimodal.fitting import fit_svm


def test_features_distinguish_a_tone_from_noise_and_silence():
    tone_samples = np.sin(2 * np.pi * 523.25 * np.arange(SAMPLE_RATE) / SAMPLE_RATE)  # C5, three semitones above A4.
    signals = (tone_samples, np.random.default_rng(0).normal(size=SAMPLE_RATE), np.zeros(SAMPLE_RATE))
    tone_features, noise_features, silence_features = (
        np.split(SpectralEmbedder().embed_audio(signal), [MFCC_COUNT, MFCC_COUNT + 12, 31, 32]) for signal in signals
    )
    assert tone_features[1].argmax() == 3
    assert tone_features[2][2] > 2 * noise_features[2][2]
    assert (tone_features[3][0], noise_features[3][0]) == pytest.approx((2 * 523.25 / SAMPLE_RATE, 0.5), rel=0.02)
    assert np.isfinite(np.concatenate(silence_features)).all()


def test_svm_inference_matches_scikit_learn():
    vectors = np.random.default_rng(0).normal([300, 0, 1], [20, 1, 0.01], (80, 3)).astype(np.float32)
    targets = (vectors[:, 1] ** 2 > 1).astype(np.float32)
    expected_log_odds = make_pipeline(StandardScaler(), SVC()).fit(vectors, targets).decision_function(vectors)
    network = fit_svm([SimpleNamespace(vectors=vectors, targets=targets)], None)
    np.testing.assert_allclose(network.compute_log_odds(vectors), expected_log_odds, atol=0.01)
