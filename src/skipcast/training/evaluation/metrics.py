"""Detection metrics. Time labelled `self` is neither ad nor show, and is ignored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from skipcast.core.evidence import KINDS, PAID_KINDS, Kind, Sentence
from skipcast.core.result import Ad, get_cut_spans
from skipcast.core.spans import Span, clip_spans, measure_coverage, merge_spans, subtract_spans
from skipcast.detection.viterbi import combine_log_odds
from skipcast.reporting.statistics import MAX_BREAK_GAP_SECONDS
from skipcast.training.data.corpus import CorpusEpisode
from skipcast.training.evaluation import window_metrics

MIN_FALSE_CUT_SECONDS = 5.0  # The minimum duration of removed show that counts as a false cut.


@dataclass(frozen=True)
class EpisodeCounts:
    """One episode's evaluation totals. Durations and boundary errors are in seconds."""

    show: str
    duration: float
    labelled_seconds: dict[Kind, float]
    detected_seconds: dict[Kind, float]
    classified_seconds: dict[Kind, float]  # Labelled time that was predicted with the correct kind.
    false_cuts: list[Span]  # Includes spans shorter than MIN_FALSE_CUT_SECONDS.
    break_score: float | None  # F0.5; None for an episode without ads.
    boundary_errors: list[float]
    ad_scores: NDArray[np.float64]  # The tagger's log odds for each ad sentence.
    show_scores: NDArray[np.float64]  # The tagger's log odds for each show sentence.
    window_confusions: dict[str, NDArray[np.float64]]  # Keyed by `window_metrics.METRIC_NAMES`.

    @property
    def false_cut_count(self) -> int:
        return sum(span.duration >= MIN_FALSE_CUT_SECONDS for span in self.false_cuts)


def evaluate_episode(episode: CorpusEpisode, ads: list[Ad], sentences: Sequence[Sentence] = ()) -> EpisodeCounts:
    spans_by_kind = {kind: episode.get_ad_spans([kind]) for kind in KINDS}
    paid_spans = merge_spans(span for kind in PAID_KINDS for span in spans_by_kind[kind])
    removed_spans = [
        span for cut in merge_spans(get_cut_spans(ads)) for span in subtract_spans(cut, spans_by_kind["self"])
    ]
    true_breaks, predicted_breaks = (
        merge_spans(paid_spans, MAX_BREAK_GAP_SECONDS),
        merge_spans(removed_spans, MAX_BREAK_GAP_SECONDS),
    )
    matched_breaks = [pair for pair in product(true_breaks, predicted_breaks) if _compute_iou(*pair) >= 0.5]
    scores_by_is_ad: dict[bool, list[float]] = {True: [], False: []}
    for sentence in sentences:
        midpoint = (sentence.start + sentence.end) / 2
        if not _contains_time(spans_by_kind["self"], midpoint):
            scores_by_is_ad[_contains_time(paid_spans, midpoint)].append(
                combine_log_odds(sentence.log_odds[: len(PAID_KINDS)])
            )
    return EpisodeCounts(
        show=episode.show,
        duration=episode.duration,
        labelled_seconds={kind: measure_coverage(spans_by_kind[kind]) for kind in KINDS},
        detected_seconds={kind: _compute_overlap(spans_by_kind[kind], get_cut_spans(ads)) for kind in KINDS},
        classified_seconds={
            k: _compute_overlap(spans_by_kind[k], [ad.span for ad in ads if ad.kind == k]) for k in KINDS
        },
        false_cuts=[span for cut in removed_spans for span in subtract_spans(cut, paid_spans)],
        break_score=1.25 * len(matched_breaks) / (0.25 * len(true_breaks) + len(predicted_breaks))
        if true_breaks
        else None,
        boundary_errors=[
            abs(true_time - predicted_time)
            for pair in matched_breaks
            for true_time, predicted_time in zip(*pair, strict=True)
        ],
        ad_scores=np.array(scores_by_is_ad[True]),
        show_scores=np.array(scores_by_is_ad[False]),
        window_confusions=window_metrics.compute_confusions(episode, sentences) if sentences else {},
    )


def compute_metrics(episode_counts: Sequence[EpisodeCounts]) -> dict[str, float]:
    """Return the metrics pooled over `episode_counts`. An undefined metric is NaN."""
    total_hours = sum(counts.duration for counts in episode_counts) / 3600
    labelled_seconds = sum(counts.labelled_seconds[kind] for counts in episode_counts for kind in PAID_KINDS)
    detected_seconds = sum(counts.detected_seconds[kind] for counts in episode_counts for kind in PAID_KINDS)
    false_cut_seconds = sum(span.duration for counts in episode_counts for span in counts.false_cuts)
    break_scores = [counts.break_score for counts in episode_counts if counts.break_score is not None]
    boundary_errors = [error for counts in episode_counts for error in counts.boundary_errors]
    return {
        "F1": _divide_or_nan(2 * detected_seconds, labelled_seconds + detected_seconds + false_cut_seconds),
        "precision": _divide_or_nan(detected_seconds, detected_seconds + false_cut_seconds),
        "recall": _divide_or_nan(detected_seconds, labelled_seconds),
        "break F0.5": _divide_or_nan(sum(break_scores), len(break_scores)),
        "show lost (s/h)": _divide_or_nan(false_cut_seconds, total_hours),
        "ads left (s/h)": _divide_or_nan(labelled_seconds - detected_seconds, total_hours),
        "MTBFP (min)": compute_mtbfp(episode_counts),
        "MTBFP, ad-free episodes (min)": compute_mtbfp(
            [counts for counts in episode_counts if counts.break_score is None]
        ),
        "median edge error (s)": float(np.median(boundary_errors)) if boundary_errors else math.nan,
        **{
            f"sentence recall at MTBFP {mtbfp}": compute_sentence_recall(episode_counts, mtbfp)
            for mtbfp in (30, 60, 120)
        },
        **{
            f"recall of {kind}": _compute_kind_recall(episode_counts, kind, require_correct_kind=False)
            for kind in PAID_KINDS
        },
        **{
            f"{kind} named rightly": _compute_kind_recall(episode_counts, kind, require_correct_kind=True)
            for kind in KINDS
        },
        **{
            name: window_metrics.compute_f1_macro(
                [counts.window_confusions[name] for counts in episode_counts if counts.window_confusions]
            )
            for name in window_metrics.METRIC_NAMES
        },
    }


def compute_mtbfp(episode_counts: Sequence[EpisodeCounts]) -> float:
    total_minutes, false_cut_count = (
        sum(counts.duration for counts in episode_counts) / 60,
        sum(counts.false_cut_count for counts in episode_counts),
    )
    return total_minutes / false_cut_count if false_cut_count else math.inf if total_minutes else math.nan


def compute_sentence_recall(episode_counts: Sequence[EpisodeCounts], mtbfp_minutes: float) -> float:
    """Return Wolf's metric: the recall at the threshold that gives one false positive sentence per `mtbfp_minutes`."""
    ad_scores = np.concatenate([counts.ad_scores for counts in episode_counts])
    show_scores = np.sort(np.concatenate([counts.show_scores for counts in episode_counts]))[::-1]
    error_budget = int(sum(counts.duration for counts in episode_counts) / 60 / mtbfp_minutes)
    threshold = show_scores[error_budget] if error_budget < len(show_scores) else -math.inf
    return _divide_or_nan(float((ad_scores > threshold).sum()), len(ad_scores))


def _compute_kind_recall(episode_counts: Sequence[EpisodeCounts], kind: Kind, require_correct_kind: bool) -> float:
    recalled_seconds = sum(
        (counts.classified_seconds if require_correct_kind else counts.detected_seconds)[kind]
        for counts in episode_counts
    )
    return _divide_or_nan(recalled_seconds, sum(counts.labelled_seconds[kind] for counts in episode_counts))


def _divide_or_nan(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.nan


def _compute_overlap(spans: list[Span], other_spans: list[Span]) -> float:
    return sum(measure_coverage(clip_spans(other_spans, span)) for span in merge_spans(spans))


def _compute_iou(span: Span, other_span: Span) -> float:
    return _divide_or_nan(_compute_overlap([span], [other_span]), measure_coverage([span, other_span]))


def _contains_time(spans: list[Span], time: float) -> bool:
    return any(span.start <= time < span.end for span in spans)
