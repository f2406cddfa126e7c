"""Trains a multimodal classifier on labelled audio."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from skipcast.core.errors import TranscriptError
from skipcast.core.settings import Settings
from skipcast.models.experimental.multimodal.classifier import MultimodalClassifier, MultimodalMetadata, score_segments
from skipcast.models.experimental.multimodal.embedding import Embedding, Modality, create_embedder
from skipcast.models.experimental.multimodal.network import MultimodalNetwork
from skipcast.models.speech import Recogniser
from skipcast.training.evaluation.metrics import compute_metrics
from skipcast.training.experiments.multimodal import dataset
from skipcast.training.experiments.multimodal.examples import MultimodalExample, build_example, load_transcript
from skipcast.training.experiments.multimodal.fitting import fit_networks, fit_svm
from skipcast.training.experiments.multimodal.validation import ThresholdRule, ValidationScores, assign_folds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MultimodalConfig:
    embedding: Embedding = "whisper"
    base_model: str | None = None
    modality: Modality = "both"
    context_size: int = 1  # Segments in a window: 1 for the local network.
    ad_share: float | None = None
    threshold_rule: ThresholdRule = "mtbfp"
    beta: float = 0.5

    def fit_network(self, examples: Sequence[MultimodalExample]) -> MultimodalNetwork:
        if self.embedding == "spectral":
            return fit_svm(examples, self.ad_share)
        return fit_networks(examples, self.context_size, self.ad_share)


def train_classifier(
    dataset_directories: Sequence[Path],
    output_directory: Path,
    config: MultimodalConfig,
    settings: Settings,
    test_directory: Path | None = None,
) -> str:
    """Write a classifier trained on every show to `output_directory`, and return the cross-validation report.

    `test_directory` is a dataset from another source, which is scored and not trained on.
    """
    training_set, test_set = (
        dataset.find_recordings(dataset_directories),
        dataset.find_recordings([test_directory]) if test_directory else [],
    )
    if shared_paths := {r.path.resolve() for r in training_set} & {r.path.resolve() for r in test_set}:
        raise TranscriptError(f"{min(shared_paths)} is in both the test set and the training set.")
    if test_directory and not any(label.category == "ad" for r in test_set for label in r.labels):
        raise TranscriptError(f"{test_directory} contains no labelled ad, which a test set requires.")
    fold_indices = assign_folds(training_set)
    recogniser = Recogniser(settings.whisper, settings.cache, settings.device)
    embedder, cache_directory, examples = (
        create_embedder(config.embedding, config.base_model, recogniser),
        output_directory / "cache",
        [],
    )
    for recording_number, recording in enumerate(training_set + test_set, 1):
        log.info(
            "Transcribing and embedding %s (%d of %d)", recording.path, recording_number, len(training_set + test_set)
        )
        transcript = load_transcript(recording.path, recogniser, cache_directory)
        examples.append(build_example(recording, transcript, embedder, config.modality, cache_directory))
    examples, test_examples = examples[: len(training_set)], examples[len(training_set) :]

    log.info("Running %d-fold cross-validation", len(set(fold_indices)))
    validation_scores = cross_validate(examples, fold_indices, config)
    metadata = MultimodalMetadata(
        embedding=config.embedding,
        base=embedder.name,
        modality=config.modality,
        threshold=validation_scores.choose_threshold(config.threshold_rule, config.beta),
        calibration=validation_scores.estimate_calibration() if config.threshold_rule == "mtbfp" else None,
    )
    network = config.fit_network(examples)
    MultimodalClassifier(metadata, network).save_weights(output_directory)
    false_positive_rates, true_positive_rates, thresholds = validation_scores.roc_curve
    rows, header = (
        np.c_[expit(thresholds), false_positive_rates, true_positive_rates],
        "threshold,false_positive_rate,true_positive_rate",
    )
    np.savetxt(output_directory / "roc.csv", rows, "%.6g", ",", header=header, comments="")
    lines = _format_report(validation_scores, metadata, settings.mtbfp)
    if test_examples:
        log_odds = [score_segments(network, config.modality, e.segments, e.vectors) for e in test_examples]
        lines += _format_metrics(
            f"Sentences of {test_directory}", ValidationScores(test_examples, log_odds), metadata.threshold
        )
    return "\n".join(lines)


def cross_validate(
    examples: Sequence[MultimodalExample], fold_indices: Sequence[int], config: MultimodalConfig
) -> ValidationScores:
    networks_by_fold = {}
    for fold_index in set(fold_indices):
        training_examples = [
            e for e, example_fold in zip(examples, fold_indices, strict=True) if example_fold != fold_index
        ]
        if not {0, 1} <= set(np.concatenate([e.targets for e in training_examples])):
            raise TranscriptError(
                "With one show held out, the training fold has no ad sentences or no show sentences. "
                "Label more episodes. For ads without speech, use --modality audio or both."
            )
        networks_by_fold[fold_index] = config.fit_network(training_examples)
    example_folds = zip(examples, fold_indices, strict=True)
    return ValidationScores(
        examples,
        [score_segments(networks_by_fold[f], config.modality, e.segments, e.vectors) for e, f in example_folds],
    )


def _format_metrics(title: str, validation_scores: ValidationScores, threshold: float) -> list[str]:
    return [
        f"{title}, in {validation_scores.duration_minutes:.0f} minutes, at threshold {expit(threshold):.3f}:",
        *(f"  {name}: {value:.3f}" for name, value in validation_scores.compute_metrics(threshold).items()),
    ]


def _format_report(validation_scores: ValidationScores, metadata: MultimodalMetadata, mtbfp: float) -> list[str]:
    lines = _format_metrics("Held-out sentences", validation_scores, metadata.threshold)
    for min_confidence, mtbfp_bound in metadata.calibration.curve if metadata.calibration else [(0.0, None)]:
        cut_metrics = compute_metrics(validation_scores.evaluate_cuts(metadata.threshold, min_confidence))
        title = (
            f"Cuts at confidence {min_confidence:.3f}, MTBFP at least {mtbfp_bound:g} min" if mtbfp_bound else "Cuts"
        )
        lines.append(
            f"{title}: {cut_metrics['recall']:.0%} of ad time, and {cut_metrics['show lost (s/h)']:.0f} s/h of show"
        )
    if metadata.calibration and (max_mtbfp := metadata.calibration.curve[-1].mtbfp) < mtbfp:
        lines.append(
            f"The model cuts nothing at an MTBFP of {mtbfp:g} minutes: its calibrated maximum is {max_mtbfp:g}. "
            "Label more audio, lower the MTBFP, or choose a fixed --threshold."
        )
    return lines
