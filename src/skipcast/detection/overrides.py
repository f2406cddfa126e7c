"""Overrides: classifications from sources other than the transcript, which take precedence over it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from skipcast.core.evidence import Kind
from skipcast.core.result import Ad, EvidenceSource
from skipcast.core.spans import Span, clip_spans, subtract_spans

MIN_REMAINDER_SECONDS = 3.0  # A shorter remainder beside an exact edge is transcript error, not another ad.
MAX_ADJACENT_GAP_SECONDS = 0.25
RESTORED_REASON = "A listener restored it."


class Override(NamedTuple):
    """Within `span`, `ad` is the only ad. If `ad` is None, all of `span` is show."""

    span: Span
    ad: Span | None
    kind: Kind | None  # If None, the kind comes from the transcript.
    evidence: tuple[EvidenceSource, ...]
    confidence: float = 1.0

    @classmethod
    def from_ad(cls, ad_span: Span, kind: Kind | None, source: EvidenceSource, confidence: float = 1.0) -> Override:
        return cls(ad_span, ad_span, kind, (source,), confidence)

    def shift_spans(self, offset_seconds: float, window: Span) -> Override | None:
        """Return a copy shifted by `offset_seconds` and clipped to `window`, or None if the result is empty."""
        clipped_spans, ad_spans = (
            clip_spans([span.add_offset(offset_seconds)] if span else [], window) for span in (self.span, self.ad)
        )
        return self._replace(span=clipped_spans[0], ad=ad_spans[0] if ad_spans else None) if clipped_spans else None


class MoveOverride(Override):
    """Changes an ad's edges, but not whether the kind filter applies to it."""


class MarkedAd(Ad):
    """An ad that a user marked for cutting, which exempts it from the kind filter."""


def apply_overrides(ads: Sequence[Ad], overrides: Sequence[Override]) -> list[Ad]:
    """Return `ads` in time order with `overrides` applied. Later overrides take precedence."""
    for override in overrides:
        ads = sorted(_apply_override(ads, override), key=lambda ad: ad.start)
    return [ad for index, ad in enumerate(ads) if not _is_droppable_remainder(ads, index, overrides)]


def _apply_override(ads: Sequence[Ad], override: Override) -> Iterator[Ad]:
    overridden_ads = []
    for ad in ads:
        if not (overlap := clip_spans([ad.span], override.span)):
            yield ad
            continue
        yield from (_resize_ad(ad, remainder) for remainder in subtract_spans(ad.span, [override.span]))
        if overlap[0].duration >= min(MIN_REMAINDER_SECONDS, ad.span.duration / 2):
            overridden_ads.append(_resize_ad(ad, overlap[0]))
    if override.ad is None:
        for ad in overridden_ads:
            evidence = _merge_sources(ad.evidence, override.evidence)
            yield ad.model_copy(update={"cut": False, "reason": RESTORED_REASON, "evidence": evidence})
    else:
        supporting_ads = [ad for ad in overridden_ads if ad.reason != RESTORED_REASON]
        kind = override.kind or next((ad.kind for ad in supporting_ads), "spot")
        is_marked = "correction" in override.evidence and not isinstance(override, MoveOverride)
        was_marked = any(isinstance(ad, MarkedAd) and ad.kind == kind for ad in supporting_ads)
        ad_type = MarkedAd if is_marked or was_marked else Ad
        yield ad_type(
            start=round(override.ad.start, 3),
            end=round(override.ad.end, 3),
            kind=kind,
            sponsor=next((ad.sponsor for ad in supporting_ads if ad.sponsor), None),
            confidence=max([override.confidence, *(ad.confidence for ad in supporting_ads)]),
            evidence=_merge_sources(*(ad.evidence for ad in supporting_ads), override.evidence),
            cut=True,
        )


def _is_droppable_remainder(ads: Sequence[Ad], index: int, overrides: Sequence[Override]) -> bool:
    """Return whether `ads[index]` is a short remainder to drop. A remainder between two cuts is retained."""
    span, neighbours = ads[index].span, [*ads[max(0, index - 1) : index], *ads[index + 1 : index + 2]]
    if span.duration >= MIN_REMAINDER_SECONDS or {"marker", "correction"} & set(ads[index].evidence):
        return False
    if cut_flags := [neighbour.cut for neighbour in neighbours if _is_adjacent(span, neighbour.span)]:
        return cut_flags != [True, True]
    return any(_is_adjacent(span, override.span) for override in overrides)


def _is_adjacent(span: Span, other_span: Span) -> bool:
    return max(span.start - other_span.end, other_span.start - span.end) < MAX_ADJACENT_GAP_SECONDS


def _resize_ad(ad: Ad, span: Span) -> Ad:
    return ad.model_copy(update={"start": round(span.start, 3), "end": round(span.end, 3)})


def _merge_sources(*source_lists: Iterable[EvidenceSource]) -> list[EvidenceSource]:
    return list(dict.fromkeys(source for sources in source_lists for source in sources))
