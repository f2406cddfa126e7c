from pathlib import Path

import numpy as np
import pytest

from skipcast.core.errors import TranscriptError
from skipcast.core.sentences import TimedText
from skipcast.formats.labels import AudioLabel
from skipcast.training.experiments.multimodal.dataset import LabelledRecording
from skipcast.training.experiments.multimodal.examples import MultimodalExample
from skipcast.training.experiments.multimodal.training import MultimodalConfig, cross_validate
from skipcast.training.experiments.multimodal.validation import ValidationScores, assign_folds
from skipcast.training.experiments.undersampling import undersample_show


def make_example(targets, vectors=None, show="a", file_name="1"):
    """Return an example with segments of 10 s."""
    segments = [TimedText(10 * i, 10 * i + 10, "Words.") for i in range(len(targets))]
    labels = [AudioLabel(*s[:2], "ad" if t == 1 else "neither") for s, t in zip(segments, targets, strict=True) if t]
    recording = LabelledRecording(Path(show, file_name), Path(show), labels)
    return MultimodalExample(recording, 10 * len(segments), segments, vectors, np.array(targets, np.float32))


def test_folds_group_by_show_and_separate_shows_with_ads():
    recordings = [
        make_example([show in "af"], show=show, file_name=file_name).recording
        for show in "abcdefg"
        for file_name in "12"
    ]
    fold_indices = assign_folds(recordings)
    assert fold_indices[::2] == fold_indices[1::2]
    assert (len(set(fold_indices)), fold_indices[0] != fold_indices[10]) == (5, True)


def test_single_show_is_split_by_episode_with_warning(caplog):
    assert assign_folds([make_example([1], file_name=file_name).recording for file_name in "12"]) == [0, 1]
    assert "Only one show" in caplog.text
    with pytest.raises(TranscriptError, match="two episodes"):
        assign_folds([make_example([1]).recording, make_example([0], show="b").recording])


def test_undersampling_drops_only_show_targets():
    targets = np.array([1] * 10 + [0] * 90 + [np.nan], np.float32)
    sampled_targets = undersample_show(targets, 0.2)
    assert ((sampled_targets == 1).sum(), (sampled_targets == 0).sum()) == (10, 40)
    np.testing.assert_array_equal(undersample_show(targets, 0.05), targets)


@pytest.mark.parametrize(
    ("rule", "beta", "positive_count"), [("youden", 1, 3), ("roc", 1, 6), ("fbeta", 0.5, 3), ("fbeta", 3, 12)]
)
def test_threshold_rule_selects_expected_cutoff(rule, beta, positive_count):
    targets = [1, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0]  # In descending order of score.
    validation_scores = ValidationScores([make_example(targets)], [-np.arange(13.0)])
    assert validation_scores.choose_threshold(rule, beta) == 0.5 - positive_count


def test_calibration_counts_false_cuts_but_not_unlabelled_ads():
    log_odds = np.full(360, -5.0)
    log_odds[:3], log_odds[100:103], log_odds[200:203] = 7, 2, 7
    targets = [1] * 3 + [0] * 197 + [np.nan] * 3 + [0] * 157
    validation_scores = ValidationScores([make_example(targets)], [log_odds])
    # The 90% Poisson bounds for 1 and 0 false cuts are 3.89 and 2.30.
    assert validation_scores.estimate_calibration().curve == [(0.5, 15.4), (0.8808, 26.1)]
    assert validation_scores.compute_metrics(0.0)["precision"] == 0.5


def test_context_improves_auc_on_noisy_segments():
    targets, rng = np.tile([0] * 40 + [1] * 20, 3), np.random.default_rng(0)
    vectors = [(targets[:, None] * 0.6 + rng.normal(size=(180, 4))).astype(np.float32) for _ in "ab"]
    examples = [make_example(targets, matrix) for matrix in vectors]
    local_auc, superlocal_auc = (
        cross_validate(examples, [0, 1], MultimodalConfig(context_size=n)).compute_metrics(0.0)["AUC"] for n in (1, 8)
    )
    assert 0.65 < local_auc < superlocal_auc - 0.1


def test_cross_validation_excludes_scored_show_from_training():
    targets = np.tile([0, 1], 16)
    contradictory_examples = [make_example(targets, (sign * targets[:, None]).astype(np.float32)) for sign in (1, -1)]
    assert cross_validate(contradictory_examples, [0, 1], MultimodalConfig()).compute_metrics(0.0)["AUC"] <= 0.5
