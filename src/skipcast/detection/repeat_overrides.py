"""Transfers an override from a stored recording to the audio that matches its fingerprint."""

from collections import defaultdict
from collections.abc import Iterable

from skipcast.core.evidence import FingerprintMatch
from skipcast.core.spans import Span, clip_spans, measure_coverage, merge_spans
from skipcast.detection.overrides import Override

MIN_RECORDING_SECONDS = 10.0  # The minimum spot duration. A shorter correction is stored with the surrounding audio.
MIN_COVERAGE_RATIO = 0.8  # The fraction of an ad that must match. A lower ratio may be shared music.
SUFFICIENT_MATCH_SECONDS = 60.0  # A match of this duration is sufficient for an ad of any length.
EDGE_MARGIN_SECONDS = 1.0  # Allows for silence at a recording's edge, which has no fingerprint.


def merge_matches(matches: Iterable[FingerprintMatch]) -> list[FingerprintMatch]:
    """Merge the segments of each long match, which workers send separately to keep latency low."""
    spans_by_alignment = defaultdict[tuple[int, float], list[Span]](list)
    for start, end, recording_id, offset in matches:
        spans_by_alignment[recording_id, offset].append(Span(start, end))
    return sorted(
        FingerprintMatch(*span, *key) for key, spans in spans_by_alignment.items() for span in merge_spans(spans)
    )


def transfer_override(override: Override, recording_span: Span, match: FingerprintMatch) -> list[Override]:
    """Shift `override` from `recording_span` to `match`. A cut requires MIN_COVERAGE_RATIO."""
    ad_span, offset, match_span = override.ad, match.offset - recording_span.start, Span(match.start, match.end)
    overlap_seconds = measure_coverage(clip_spans([ad_span.add_offset(offset)], match_span)) if ad_span else 0
    if ad_span and overlap_seconds < min(SUFFICIENT_MATCH_SECONDS, MIN_COVERAGE_RATIO * ad_span.duration):
        return []
    edge_pairs = zip(recording_span.add_offset(offset), match_span, strict=True)
    start, end = (
        expected if abs(expected - actual) <= EDGE_MARGIN_SECONDS else actual for expected, actual in edge_pairs
    )
    shifted_override = override.shift_spans(offset, Span(max(0, start), end))
    return [shifted_override] if shifted_override else []
