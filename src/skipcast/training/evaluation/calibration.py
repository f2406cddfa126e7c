"""Estimates the curve from threshold to MTBFP that ships with a tagger's weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from scipy.special import expit
from scipy.stats import chi2

from skipcast.core.errors import TranscriptError
from skipcast.core.evidence import Calibration, CalibrationPoint, Mode
from skipcast.models.evidence_stream import load_model
from skipcast.models.interfaces import CALIBRATION_FILENAME, CALIBRATIONS_ADAPTER
from skipcast.training.data import corpus
from skipcast.training.evaluation.metrics import EpisodeCounts
from skipcast.training.evaluation.runner import EvaluationRunner, make_fixed_calibration, select_episodes

CONFIDENCE_LEVEL = 0.9
TYPICAL_FALSE_CUT_SECONDS = 15.0  # A longer false cut counts as several.
THRESHOLDS = [round(float(expit(log_odds / 4)), 3) for log_odds in range(4, 21)]


def write_calibration(
    corpus_paths: Sequence[Path], extras_directory: Path | None, model_directory: Path
) -> dict[Mode, Calibration]:
    """Calibrate the model in `model_directory` on text with simulated ASR errors, from the held-out shows if listed."""
    episodes = select_episodes(
        corpus_paths,
        extras_directory,
        holdout_only=bool(corpus.read_holdout_shows(extras_directory)),
        add_asr_noise=True,
    )
    episodes = [episode for episode in episodes if episode.is_fully_reviewed]
    if not episodes:
        raise TranscriptError("The corpus has no fully reviewed episode, which calibration requires.")
    model, calibrations = load_model(model_directory), dict[Mode, Calibration]()
    modes: Sequence[Mode] = get_args(Mode) if model.supports_skim else ["thorough"]
    for mode in modes:
        runner = EvaluationRunner(model, episodes, mode, make_fixed_calibration(0.5))
        points = [
            CalibrationPoint(threshold, compute_mtbfp_bound(runner.evaluate_at_threshold(threshold)))
            for threshold in THRESHOLDS
        ]
        calibrations[mode] = build_monotonic_curve(points)
    (model_directory / CALIBRATION_FILENAME).write_bytes(CALIBRATIONS_ADAPTER.dump_json(calibrations) + b"\n")
    return calibrations


def compute_mtbfp_bound(episode_counts: Sequence[EpisodeCounts]) -> float:
    """Return the Poisson lower bound on MTBFP in minutes at CONFIDENCE_LEVEL. Long false cuts count as several."""
    poisson_count = (
        float(chi2.ppf(CONFIDENCE_LEVEL, 2 * sum(counts.false_cut_count for counts in episode_counts) + 2)) / 2
    )
    duration_equivalent_count = (
        sum(span.duration for counts in episode_counts for span in counts.false_cuts) / TYPICAL_FALSE_CUT_SECONDS
    )
    return round(
        sum(counts.duration for counts in episode_counts) / 60 / max(poisson_count, duration_equivalent_count), 1
    )


def build_monotonic_curve(points: Sequence[CalibrationPoint]) -> Calibration:
    """Cap each point's MTBFP at the minimum over higher thresholds, and keep strictly increasing points."""
    capped_points = [
        CalibrationPoint(threshold, min(p.mtbfp for p in points[i:])) for i, (threshold, _) in enumerate(points)
    ]
    return Calibration(curve=[p for i, p in enumerate(capped_points) if i == 0 or p.mtbfp > capped_points[i - 1].mtbfp])
