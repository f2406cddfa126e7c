"""Splits a break into ads, and computes the kind and confidence of each from its sentences."""

import math
from collections.abc import Iterator
from itertools import groupby, pairwise

from skipcast.core.evidence import ENGLISH, KINDS, PAID_KINDS, Kind, Sentence
from skipcast.core.result import Ad
from skipcast.core.spans import Span
from skipcast.detection.snapping import find_splice_between
from skipcast.detection.viterbi import MAX_LOG_ODDS, Break, combine_log_odds, compute_weight

MIN_AD_SECONDS = 8.0  # A break is not split into shorter ads.
PRIOR_WEIGHT = 1.0  # The weight of a prior with log odds 0, so that a short run of ads needs higher scores.
NON_ENGLISH_REASON = "It is not in English, and the model is proven on English only."


def classify_break(ad_break: Break, threshold: float, cut_other_languages: bool) -> Iterator[Ad]:
    """Yield the ads whose confidence reaches `threshold`. Consecutive ads of one category share a confidence."""
    ads = _split_break(ad_break)
    ad_runs = groupby(ads, key=lambda ad: (_infer_kind(ad) in PAID_KINDS, ad.sentences[0].language == ENGLISH))
    for (is_paid, is_english), group in ad_runs:
        ad_run = list(group)
        confidence = _compute_confidence([sentence for ad in ad_run for sentence in ad.sentences], is_paid)
        reason = None if is_english or cut_other_languages else NON_ENGLISH_REASON
        for ad in ad_run if confidence >= threshold else []:
            yield Ad(
                start=round(ad.start, 2),
                end=round(ad.end, 2),
                kind=_infer_kind(ad),
                confidence=confidence,
                evidence=["text", "splice"] if any(ad.snapped_edges) else ["text"],
                cut=not reason,
                reason=reason,
            )


def _split_break(ad_break: Break) -> Iterator[Break]:
    """Yield one `Break` per ad. Adjacent ads share an edge in the pause between them."""
    start, is_start_snapped, sentences = ad_break.start, ad_break.snapped_edges[0], [ad_break.sentences[0]]
    for previous_sentence, sentence in pairwise(ad_break.sentences):
        midpoint = (previous_sentence.end + sentence.start) / 2
        is_opening = (
            sentence.opening_probability > 0.5 and min(midpoint - start, ad_break.end - midpoint) >= MIN_AD_SECONDS
        )
        if is_opening or sentence.language != previous_sentence.language:
            splice_time = find_splice_between(ad_break.splice_points, Span(previous_sentence.end, sentence.start))
            end, is_end_snapped = (midpoint, False) if splice_time is None else (splice_time, True)
            yield Break(start, end, sentences, snapped_edges=(is_start_snapped, is_end_snapped))
            start, is_start_snapped, sentences = end, is_end_snapped, []
        sentences.append(sentence)
    yield Break(start, ad_break.end, sentences, snapped_edges=(is_start_snapped, ad_break.snapped_edges[1]))


def _infer_kind(ad: Break) -> Kind:
    kind_weights = dict.fromkeys(KINDS, 0.0)
    for sentence in ad.sentences:
        for kind, log_odds in zip(KINDS, sentence.log_odds, strict=True):
            kind_weights[kind] += compute_weight(sentence) * math.exp(
                log_odds - combine_log_odds((0, *sentence.log_odds))
            )
    return (
        "self"
        if kind_weights.pop("self") > sum(kind_weights.values())
        else max(kind_weights, key=kind_weights.__getitem__)
    )


def _compute_confidence(sentences: list[Sentence], is_paid: bool) -> float:
    kind_count = len(PAID_KINDS if is_paid else KINDS)
    clamped_log_odds = [
        max(-MAX_LOG_ODDS, min(2 * MAX_LOG_ODDS, combine_log_odds(sentence.log_odds[:kind_count])))
        for sentence in sentences
    ]
    weights = list(map(compute_weight, sentences))
    return round(1 / (1 + math.exp(-math.sumprod(weights, clamped_log_odds) / (PRIOR_WEIGHT + sum(weights)))), 4)
