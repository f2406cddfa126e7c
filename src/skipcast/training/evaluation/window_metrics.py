"""RadIA's metrics: one prediction for each window, compared with the labels second by second."""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np

from skipcast.core.evidence import KINDS, PAID_KINDS, Sentence
from skipcast.core.sentences import TimedText
from skipcast.core.spans import Span
from skipcast.detection.viterbi import combine_log_odds
from skipcast.models.experimental.windowed.windows import Segmentation, Times, WindowLayout, compute_covered_seconds
from skipcast.training.data.corpus import CorpusEpisode

WINDOW_LAYOUTS = [
    WindowLayout(seconds, segmentation) for segmentation in get_args(Segmentation) for seconds in (10, 20, 40)
]
METRIC_NAMES = [f"{name}, {layout}" for layout in WINDOW_LAYOUTS for name in ("F1-macro", "ceiling")]


def count_labelled_seconds(boundaries: Times, episode: CorpusEpisode) -> tuple[Times, Times]:
    """Return the labelled seconds of ad and of show in each window. Time labelled `self` is neither."""
    ad_seconds = compute_covered_seconds(boundaries, episode.get_ad_spans(PAID_KINDS))
    show_seconds = np.diff(boundaries) - compute_covered_seconds(boundaries, episode.get_ad_spans(KINDS))
    return ad_seconds, show_seconds


def compute_confusions(episode: CorpusEpisode, sentences: Sequence[Sentence]) -> dict[str, Times]:
    """Return the true positive, true negative and misclassified seconds for each of METRIC_NAMES.

    A window is predicted to be an ad if most of its speech has positive log odds.
    The `ceiling` metric is an upper bound that predicts each window's majority label.
    """
    timed_texts = [TimedText(s.start, s.end, s.text) for s in sentences]
    speech_spans = [Span(s.start, s.end) for s in sentences]
    ad_speech_spans = [Span(s.start, s.end) for s in sentences if combine_log_odds(s.log_odds[: len(PAID_KINDS)]) > 0]
    confusions = []
    for layout in WINDOW_LAYOUTS:
        boundaries = layout.compute_boundaries(timed_texts, episode.duration)
        ad_seconds, show_seconds = count_labelled_seconds(boundaries, episode)
        for is_ad in (
            compute_covered_seconds(boundaries, ad_speech_spans)
            > compute_covered_seconds(boundaries, speech_spans) / 2,
            ad_seconds > show_seconds,
        ):
            confusions.append(
                np.array([ad_seconds @ is_ad, show_seconds @ ~is_ad, np.where(is_ad, show_seconds, ad_seconds).sum()])
            )
    return dict(zip(METRIC_NAMES, confusions, strict=True))


def compute_f1_macro(confusions: Sequence[Times]) -> float:
    """Return the mean of the ad F1 and the show F1, pooled over `confusions`, or NaN if a class has no time."""
    *correct_seconds_by_class, error_seconds = sum(confusions, np.zeros(3)).tolist()
    return (
        sum(
            2 * correct_seconds / (2 * correct_seconds + error_seconds) if correct_seconds + error_seconds else math.nan
            for correct_seconds in correct_seconds_by_class
        )
        / 2
    )
