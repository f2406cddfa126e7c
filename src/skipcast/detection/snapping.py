"""Snaps text-derived ad edges to splice points in the audio.

An edge moves to the first splice point outwards from the ad's speech: audio beyond it may be the show's theme.
"""

from collections.abc import Iterable

from skipcast.core.evidence import SplicePoint
from skipcast.core.spans import Span

MAX_SNAP_SECONDS = 4.0  # The maximum distance from the ad's speech at strength 1. Ad music is rarely longer.
WORD_TIME_TOLERANCE_SECONDS = 0.3  # A splice point this far inside the ad's speech still counts as its edge.


def find_end_splice(splice_points: Iterable[SplicePoint], gap: Span) -> float | None:
    """Return the time of the splice that ends an ad, given the non-speech `gap` after it."""
    candidates = [point for point in splice_points if gap.start - WORD_TIME_TOLERANCE_SECONDS <= point.time <= gap.end]
    first_point = min(candidates, key=lambda point: (point.time, -point.strength), default=None)
    if (
        first_point is None
        or gap.duration <= 0
        or first_point.time - gap.start > MAX_SNAP_SECONDS * first_point.strength
    ):
        return None
    return max(first_point.time, gap.start)


def find_start_splice(splice_points: Iterable[SplicePoint], gap: Span) -> float | None:
    """Return the time of the splice that starts an ad, given the non-speech `gap` before it."""
    mirrored_time = find_end_splice(
        (SplicePoint(-time, strength) for time, strength in splice_points), Span(-gap.end, -gap.start)
    )
    return None if mirrored_time is None else -mirrored_time


def has_clear_splice(splice_points: Iterable[SplicePoint], gap: Span) -> bool:
    """Return whether a splice point of strength 1 lies in `gap`, within the tolerance of word times."""
    return any(
        strength >= 1 and gap.start - WORD_TIME_TOLERANCE_SECONDS <= time <= gap.end + WORD_TIME_TOLERANCE_SECONDS
        for time, strength in splice_points
    )


def find_splice_between(splice_points: Iterable[SplicePoint], gap: Span) -> float | None:
    """Return the time of the strongest of `splice_points` in `gap`. Ties are broken by distance to the midpoint."""
    candidates = [point for point in splice_points if gap.start <= point.time <= gap.end]
    best_point = max(candidates, key=lambda point: (point.strength, -abs(2 * point.time - sum(gap))), default=None)
    return best_point.time if best_point else None
