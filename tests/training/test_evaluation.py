import math

import pytest

from skipcast.core.evidence import CalibrationPoint
from skipcast.core.result import Ad
from skipcast.core.sentences import TimedText
from skipcast.training.data.corpus import CorpusEpisode, CorpusLabel
from skipcast.training.evaluation.calibration import build_monotonic_curve, compute_mtbfp_bound
from skipcast.training.evaluation.metrics import compute_metrics, compute_sentence_recall, evaluate_episode
from skipcast.training.evaluation.report import bootstrap_intervals
from tests.scripted_worker import make_scored_sentence


def make_episode(*labels):
    """Return an episode of one hour, in sentences of 10 s."""
    return CorpusEpisode(
        "e", "show", "en", 3600, [TimedText(t, t + 10, "") for t in range(0, 3600, 10)], list(labels), []
    )


def make_cut(start, end):
    return Ad(start=start, end=end, kind="host", confidence=1, cut=True)


def test_computes_metrics_of_worked_example():
    labels = [
        CorpusLabel(0, 2, "host"),
        CorpusLabel(4, 5, "spot"),
        CorpusLabel(100, 103, "promo"),
        CorpusLabel(200, 209, "self"),
    ]
    metrics = compute_metrics(
        [
            evaluate_episode(
                make_episode(*labels), [make_cut(0, 30), make_cut(40, 64), make_cut(500, 510), make_cut(2000, 2100)]
            )
        ]
    )
    assert (metrics["precision"], metrics["recall"]) == (50 / 64, 50 / 90)
    assert metrics["F1"] == pytest.approx(100 / 154)
    assert (metrics["show lost (s/h)"], metrics["ads left (s/h)"], metrics["MTBFP (min)"]) == (14, 40, 60)
    assert (metrics["break F0.5"], metrics["median edge error (s)"]) == (0.5, 2)
    assert (metrics["recall of spot"], metrics["spot named rightly"], metrics["host named rightly"]) == (1, 0, 1)
    assert math.isnan(metrics["MTBFP, ad-free episodes (min)"])


def test_ad_free_episodes_count_for_false_cuts_but_not_for_breaks():
    metrics = compute_metrics(
        [
            evaluate_episode(make_episode(), [make_cut(0, 5)]),
            evaluate_episode(make_episode(CorpusLabel(0, 2, "host")), [make_cut(0, 30)]),
        ]
    )
    assert (metrics["break F0.5"], metrics["MTBFP (min)"], metrics["MTBFP, ad-free episodes (min)"]) == (1, 120, 60)


def test_sentence_recall_allows_one_false_positive_per_period():
    scores = [9, 5, 3, 1, 6, 4, 2, 0]
    counts = evaluate_episode(
        make_episode(CorpusLabel(0, 3, "host")),
        [],
        [make_scored_sentence(10 * i, 10 * i + 10, s) for i, s in enumerate(scores)],
    )
    assert [compute_sentence_recall([counts], minutes) for minutes in (120, 60, 30)] == [0.25, 0.5, 0.75]


def test_bootstrap_resamples_by_show():
    detected_counts, missed_counts = (
        evaluate_episode(make_episode(CorpusLabel(0, 2, "host")), ads) for ads in ([make_cut(0, 30)], [])
    )
    assert bootstrap_intervals([[detected_counts] * 20, [missed_counts] * 20])["recall"] == (0, 1)
    assert bootstrap_intervals([[detected_counts, missed_counts]] * 20)["recall"] == (0.5, 0.5)


def test_mtbfp_bound_is_finite_without_false_cuts():
    assert compute_mtbfp_bound([evaluate_episode(make_episode(), [])] * 10) == pytest.approx(
        600 / math.log(10), abs=0.1
    )


def test_long_false_cut_counts_as_multiple_false_positives():
    false_cut = Ad(start=0, end=300, kind="host", confidence=1, evidence=["text"], cut=True)
    assert compute_mtbfp_bound([evaluate_episode(make_episode(), [false_cut])]) == 60 / 20


def test_curve_caps_mtbfp_at_minimum_over_higher_thresholds():
    points = [
        CalibrationPoint(0.5, 40),
        CalibrationPoint(0.6, 130),
        CalibrationPoint(0.7, 100),
        CalibrationPoint(0.8, 200),
        CalibrationPoint(0.9, 200),
    ]
    assert build_monotonic_curve(points).curve == [
        CalibrationPoint(0.5, 40),
        CalibrationPoint(0.6, 100),
        CalibrationPoint(0.8, 200),
    ]


def test_computes_f1_macro_and_ceiling_of_worked_example():
    """The labels are `host` at 10-60 s and `self` at 200-300 s. Log odds are positive at 0-30 s and 250-260 s."""
    scored_sentences = [make_scored_sentence(t, t + 10, 5 if t < 30 or t == 250 else -5) for t in range(0, 3600, 10)]
    metrics = compute_metrics(
        [evaluate_episode(make_episode(CorpusLabel(1, 5, "host"), CorpusLabel(20, 29, "self")), [], scored_sentences)]
    )
    assert metrics["ceiling, 10 s exact"] == metrics["ceiling, 10 s non-exact"] == 1
    assert metrics["F1-macro, 10 s exact"] == pytest.approx((40 / 80 + 6880 / 6920) / 2)
    assert metrics["F1-macro, 40 s exact"] == pytest.approx((60 / 90 + 6880 / 6910) / 2)
    assert metrics["ceiling, 20 s exact"] == pytest.approx((80 / 90 + 6900 / 6910) / 2)
