"""Decodes evidence into ads. It is pure, so a new setting or a correction needs no worker."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from skipcast.core.evidence import ENGLISH, PAID_KINDS, EvidenceBatch, FingerprintMatch, Kind, SplicePoint
from skipcast.core.result import Ad, Result, get_cut_spans
from skipcast.core.spans import Span, clip_spans, measure_coverage
from skipcast.detection.classification import classify_break
from skipcast.detection.overrides import MarkedAd, Override, apply_overrides
from skipcast.detection.viterbi import BreakDetector

MAX_BREAK_SECONDS = 600.0  # A longer break is more likely an error, or an episode about a product.
MAX_CUT_RATIO = 0.4  # The fraction of analysed audio that may be cut, in addition to MAX_BREAK_SECONDS.
MAX_UNCONFIRMED_CHAPTER_SECONDS = 120.0  # Sponsor chapters often lack an end, so any excess needs text evidence.
MAX_SNAP_MATCH_SECONDS = 100.0  # A longer match may be one segment of a rerun, whose edges are arbitrary.
MIN_LANGUAGE_NOTE_SECONDS = 15.0


@dataclass(frozen=True)
class Policy:
    mtbfp: float
    other_languages: bool = False
    kinds: tuple[Kind, ...] = PAID_KINDS


class Decoder:
    """An incremental decoder. Later batches do not change the cuts before `finalised_end_time`."""

    def __init__(self, policy: Policy, batches: Iterable[EvidenceBatch] = ()) -> None:
        self.policy = policy
        self.analysed_until = 0.0
        self.is_final = False
        self.matches: list[FingerprintMatch] = []
        self._break_detector = BreakDetector()
        self._calibrated_mtbfp = math.inf
        self._non_english_seconds: Counter[str] = Counter()
        self._text_ads: list[Ad] = []
        self._detection_overrides: list[Override] = []
        for batch in batches:
            self._decode_batch(batch)
        self.set_overrides(())

    @property
    def finalised_end_time(self) -> float:
        return self._break_detector.finalised_end_time

    @property
    def ads(self) -> list[Ad]:
        return self.select_ads(self.policy.kinds)

    def select_ads(self, kinds: Collection[Kind], listener_id: str | None = None) -> list[Ad]:
        """Return the ads of `listener_id`, or the shared ads, with `cut` cleared where `kinds` excludes them."""
        return [_apply_kind_filter(ad, kinds) for ad in self._listener_ads.get(listener_id, self._shared_ads)]

    def add_batch(self, batch: EvidenceBatch) -> None:
        self._decode_batch(batch)
        self.set_overrides(self._overrides, self._listener_overrides)

    def set_overrides(
        self, overrides: Sequence[Override], listener_overrides: Mapping[str, Sequence[Override]] | None = None
    ) -> None:
        """Replace the overrides that apply to the models' output. Later overrides take precedence.

        For a listener id in `listener_overrides`, its value applies instead of `overrides`.
        """
        self._overrides, self._listener_overrides = overrides, listener_overrides or {}
        self._shared_ads = self._build_ads(overrides)
        self._listener_ads: dict[str | None, list[Ad]] = {
            listener_id: self._build_ads(own_overrides)
            for listener_id, own_overrides in self._listener_overrides.items()
        }

    def _build_ads(self, overrides: Sequence[Override]) -> list[Ad]:
        return apply_overrides(
            self._text_ads, [*self._detection_overrides, *filter(self._is_override_plausible, overrides)]
        )

    def get_result(self) -> Result:
        notes = [
            f"{seconds} s of speech in another language ({language}) is left uncut: "
            "the model is proven on English only."
            for language, seconds in self._non_english_seconds.most_common()
            if seconds >= MIN_LANGUAGE_NOTE_SECONDS and not self.policy.other_languages
        ]
        if self._calibrated_mtbfp < self.policy.mtbfp:
            notes.append(
                f"An MTBFP of {self.policy.mtbfp:g} minutes is beyond what the calibration data supports, "
                f"so it is clamped to {self._calibrated_mtbfp:.0f}."
            )
        if not self.is_final:
            return Result(status="analysing", ads=self.ads, notes=notes)
        return Result(status="ready", duration=round(self.analysed_until, 2), ads=self.ads, notes=notes)

    def _decode_batch(self, batch: EvidenceBatch) -> None:
        self.analysed_until, self.is_final = batch.until, batch.is_final
        self.matches += batch.matches + batch.private_matches
        threshold, self._calibrated_mtbfp = batch.calibration.select_point(self.policy.mtbfp)
        for sentence in batch.sentences:
            if sentence.language != ENGLISH:
                self._non_english_seconds[sentence.language] += round(sentence.end - sentence.start)
        short_matches = (match for match in batch.matches if match.end - match.start < MAX_SNAP_MATCH_SECONDS)
        splice_points = sorted(
            batch.splice_points + [SplicePoint(edge, 1) for match in short_matches for edge in match[:2]]
        )
        for ad_break in self._break_detector.add_batch(batch, splice_points, threshold):
            reason = self._get_rejection_reason(Span(ad_break.start, ad_break.end))
            ads = classify_break(ad_break, threshold, self.policy.other_languages)
            self._text_ads += [_mark_uncut(ad, reason) if reason else ad for ad in ads]
        for start, end, confidence, mtbfp in batch.detections:
            if (mtbfp is None or mtbfp >= self.policy.mtbfp) and not self._get_rejection_reason(Span(start, end)):
                self._detection_overrides.append(Override.from_ad(Span(start, end), None, "multimodal", confidence))

    def _get_rejection_reason(self, span: Span) -> str | None:
        if span.duration > MAX_BREAK_SECONDS:
            return "The break is implausibly long."
        paid_spans = get_cut_spans(ad for ad in self._text_ads if ad.kind in PAID_KINDS)
        cut_seconds = measure_coverage(
            [span, *paid_spans, *(detection.span for detection in self._detection_overrides)]
        )
        is_whole_episode = self.is_final and span.duration > 0.9 * self.analysed_until
        if is_whole_episode or cut_seconds > MAX_BREAK_SECONDS + MAX_CUT_RATIO * span.end:
            return "Too much of the episode would be cut."
        return None

    def _is_override_plausible(self, override: Override) -> bool:
        if "chapter" not in override.evidence:
            return True
        confirmed_seconds = measure_coverage(clip_spans(get_cut_spans(self._text_ads), override.span))
        return override.span.duration - confirmed_seconds <= MAX_UNCONFIRMED_CHAPTER_SECONDS


def _apply_kind_filter(ad: Ad, kinds: Collection[Kind]) -> Ad:
    if not ad.cut or ad.kind in kinds or (kinds and isinstance(ad, MarkedAd)):
        return ad
    return _mark_uncut(ad, "The show's own plugs are kept." if ad.kind == "self" else "Ads of this kind are kept.")


def _mark_uncut(ad: Ad, reason: str) -> Ad:
    return ad.model_copy(update={"cut": False, "reason": reason})
