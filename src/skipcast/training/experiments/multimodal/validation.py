"""Cross-validation by show: folds, and the thresholds and metrics of the held-out scores."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.special import expit
from sklearn.metrics import precision_recall_curve, precision_recall_fscore_support, roc_auc_score, roc_curve

from skipcast.core.errors import TranscriptError
from skipcast.core.evidence import Calibration, CalibrationPoint
from skipcast.core.result import Ad
from skipcast.core.sentences import TimedText
from skipcast.core.spans import Span, subtract_spans
from skipcast.models.experimental.multimodal.detections import MAX_LOG_ODDS, DetectionBuilder
from skipcast.models.onnx_runtime import Array
from skipcast.training.data.corpus import CorpusEpisode, CorpusLabel
from skipcast.training.evaluation.calibration import build_monotonic_curve, compute_mtbfp_bound
from skipcast.training.evaluation.metrics import EpisodeCounts, evaluate_episode
from skipcast.training.experiments.multimodal.dataset import LabelledRecording
from skipcast.training.experiments.multimodal.examples import MultimodalExample

log = logging.getLogger(__name__)

ThresholdRule = Literal["mtbfp", "youden", "fbeta", "roc"]

FOLD_COUNT = 5
CONFIDENCES = [round(float(expit(log_odds)), 4) for log_odds in np.arange(0, MAX_LOG_ODDS, 0.5)]


def assign_folds(recordings: Sequence[LabelledRecording]) -> list[int]:
    """Return each recording's fold index. A show stays in one fold, unless no other show has ads."""
    ad_counts = [sum(label.category == "ad" for label in recording.labels) for recording in recordings]
    group_keys = [recording.show for recording in recordings]
    if sum(map(bool, ad_counts)) < 2:
        raise TranscriptError("Cross-validation requires labelled ads in at least two episodes.")
    if len({show for show, ad_count in zip(group_keys, ad_counts, strict=True) if ad_count}) == 1:
        log.warning("Only one show has ads, so folds are split by episode. Use one subdirectory per show.")
        group_keys = [recording.path for recording in recordings]
    group_ad_counts = Counter[Path]()
    for group, ad_count in zip(group_keys, ad_counts, strict=True):
        group_ad_counts[group] += ad_count
    fold_by_group = {group: rank % FOLD_COUNT for rank, (group, _) in enumerate(group_ad_counts.most_common())}
    return [fold_by_group[group] for group in group_keys]


class ValidationScores:
    """The held-out `log_odds` of each example's segments."""

    def __init__(self, examples: Sequence[MultimodalExample], log_odds: Sequence[Array]) -> None:
        self._scored_examples = list(zip(examples, log_odds, strict=True))
        targets = np.concatenate([example.targets for example in examples])
        is_labelled = ~np.isnan(targets)
        self._targets, self._log_odds = targets[is_labelled], np.concatenate(log_odds)[is_labelled]
        self.duration_minutes = sum(example.duration for example in examples) / 60
        # False and true positive rates, and their thresholds.
        self.roc_curve = roc_curve(self._targets, self._log_odds, drop_intermediate=False)

    def choose_threshold(self, rule: ThresholdRule, beta: float) -> float:
        """Return the threshold in log odds. For `rule="mtbfp"`, return 0: the calibration selects the cuts."""
        false_positive_rates, true_positive_rates, thresholds = (column[1:] for column in self.roc_curve)
        match rule:
            case "mtbfp":
                return 0.0
            case "youden":
                objective = true_positive_rates - false_positive_rates
            case "roc":
                objective = -np.hypot(false_positive_rates, 1 - true_positive_rates)
            case "fbeta":
                precision, recall, thresholds = precision_recall_curve(self._targets, self._log_odds)
                objective = (precision * recall / np.maximum(beta**2 * precision + recall, 1e-9))[:-1]
        # Use the midpoint to the next lower score, which maximises the margin if the classes are separable.
        best_threshold = thresholds[objective.argmax()]
        lower_scores = self._log_odds[self._log_odds < best_threshold]
        return float((best_threshold + lower_scores.max()) / 2 if len(lower_scores) else best_threshold)

    def estimate_calibration(self) -> Calibration:
        points = [
            CalibrationPoint(confidence, compute_mtbfp_bound(self.evaluate_cuts(0.0, confidence)))
            for confidence in CONFIDENCES
        ]
        return build_monotonic_curve(points)

    def evaluate_cuts(self, threshold: float, min_confidence: float = 0.0) -> list[EpisodeCounts]:
        """Return each episode's counts if every detection of at least `min_confidence` is cut."""
        episode_counts = []
        for example, log_odds in self._scored_examples:
            detections = DetectionBuilder(threshold).add_scores(
                zip(example.segments, log_odds.tolist(), strict=True), is_final=True
            )
            ads = [
                Ad(start=start, end=end, kind="spot", confidence=confidence, cut=confidence >= min_confidence)
                for start, end, confidence, _ in detections
            ]
            episode_counts.append(evaluate_episode(_build_episode(example), ads))
        return episode_counts

    def compute_metrics(self, threshold: float) -> dict[str, float]:
        """Return Wolf's segment-level metrics at `threshold`."""
        precision, recall, f1, _ = precision_recall_fscore_support(
            self._targets, self._log_odds >= threshold, average="binary", zero_division=0
        )
        false_positive_rates, true_positive_rates, _ = self.roc_curve
        false_positive_counts = np.rint(false_positive_rates * (self._targets == 0).sum())
        return {
            "AUC": roc_auc_score(self._targets, self._log_odds),
            "precision": precision,
            "recall": recall,
            "F1": f1,
            "F0.5": 1.25 * precision * recall / (0.25 * precision + recall) if f1 else 0.0,
            **{
                f"recall at MTBFP {mtbfp}": true_positive_rates[
                    false_positive_counts <= self.duration_minutes / mtbfp
                ].max()
                for mtbfp in (30, 60, 120)
            },
        }


def _build_episode(example: MultimodalExample) -> CorpusEpisode:
    """Convert the labels of `example` to a corpus episode. `neither` becomes `self`, which the metrics ignore."""
    labels = example.recording.labels
    show_spans = [Span(start, end) for start, end, category in labels if category == "show"]
    labelled_spans = [
        (span, category) for start, end, category in labels for span in subtract_spans(Span(start, end), show_spans)
    ]
    ads = [CorpusLabel(i, i, "spot" if category == "ad" else "self") for i, (_, category) in enumerate(labelled_spans)]
    sentences = [TimedText(*span, "") for span, _ in labelled_spans]
    return CorpusEpisode(
        example.recording.path.stem, example.recording.show.name, "", example.duration, sentences, ads, []
    )
