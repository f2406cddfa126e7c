"""Computes the ad statistics of chapter 6 of Wolf's thesis. Self-promotion counts only in `kinds`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from skipcast.core.evidence import KINDS, PAID_KINDS, Kind
from skipcast.reporting.records import Programme

MAX_BREAK_GAP_SECONDS = 15.0  # The maximum gap between consecutive ads of one break.


class Spread(BaseModel):
    count: int
    mean: float | None
    quartiles: tuple[float, float, float] | None
    low: float = Field(description="The lower bound of the first bin.")
    step: float
    bins: list[int] = Field(description="The count per bin. The last bin includes all larger values.")


class OfKind(BaseModel):
    seconds: float
    length: Spread


class Analysis(BaseModel):
    episodes: int
    shows: int
    duration: float = Field(description="Total episode duration. Time fields are in seconds unless named otherwise.")
    ad_seconds: float
    break_gap: float = MAX_BREAK_GAP_SECONDS
    episode_minutes: Spread
    ad_percent: Spread = Field(description="Ad time as a percentage of episode duration.")
    ad_minutes: Spread
    ads_per_episode: Spread
    breaks_per_episode: Spread
    ads_per_break: Spread
    minutes_between_breaks: Spread
    ad_position: Spread = Field(description="Ad start time as a percentage of episode duration.")
    break_position: Spread
    ad_length: Spread
    break_length: Spread
    kinds: dict[Kind, OfKind]
    points: list[tuple[float, float]] = Field(description="Each episode's duration and ad time, in minutes.")
    correlation: float | None = Field(description="The Pearson correlation of `points`.")
    notes: list[str] = []


def compute_ad_statistics(programmes: Sequence[Programme]) -> Analysis:
    programmes = [programme for programme in programmes if programme.duration > 0]
    durations = np.array([programme.duration for programme in programmes])
    ads = [ad for programme in programmes for ad in programme.ads]
    episode_indices = np.array([i for i, programme in enumerate(programmes) for _ in programme.ads], int)
    start_times, end_times = np.array([ad.start for ad in ads]), np.array([ad.end for ad in ads])
    ad_kinds = np.array([ad.kind for ad in ads], str)
    durations_by_kind = {kind: (end_times - start_times)[ad_kinds == kind] for kind in KINDS}

    is_paid = np.isin(ad_kinds, PAID_KINDS)
    episode_indices, start_times, end_times = episode_indices[is_paid], start_times[is_paid], end_times[is_paid]
    gap_seconds, is_first_ad = start_times - np.roll(end_times, 1), np.diff(episode_indices, prepend=-1) > 0
    starts_break = is_first_ad | (gap_seconds > MAX_BREAK_GAP_SECONDS)
    start_percents = 100 * start_times / durations[episode_indices]
    ad_seconds = np.bincount(episode_indices, end_times - start_times, len(programmes))
    has_variance = len(programmes) > 2 and np.ptp(durations) and np.ptp(ad_seconds)
    return Analysis(
        episodes=len(programmes),
        shows=len({programme.show for programme in programmes}),
        duration=round(durations.sum(), 2),
        ad_seconds=round(ad_seconds.sum(), 2),
        episode_minutes=_build_distribution(durations / 60, 10, 19),
        ad_percent=_build_distribution(100 * ad_seconds / durations, 2, 16),
        ad_minutes=_build_distribution(ad_seconds / 60, 2, 11),
        ads_per_episode=_build_distribution(np.bincount(episode_indices, minlength=len(programmes)), 1, 16),
        breaks_per_episode=_build_distribution(
            np.bincount(episode_indices[starts_break], minlength=len(programmes)), 1, 11
        ),
        ads_per_break=_build_distribution(np.bincount(np.cumsum(starts_break))[1:], 1, 8, lower_bound=1),
        minutes_between_breaks=_build_distribution(gap_seconds[starts_break & ~is_first_ad] / 60, 5, 13),
        ad_position=_build_distribution(start_percents, 5, 20),
        break_position=_build_distribution(start_percents[starts_break], 5, 20),
        ad_length=_build_distribution(end_times - start_times, 10, 19),
        break_length=_build_distribution(end_times[np.roll(starts_break, -1)] - start_times[starts_break], 20, 19),
        kinds={
            kind: OfKind(seconds=round(values.sum(), 2), length=_build_distribution(values, 10, 19))
            for kind, values in durations_by_kind.items()
        },
        points=[(x, y) for x, y in (np.column_stack([durations, ad_seconds]) / 60).round(2).tolist()],
        correlation=round(np.corrcoef(durations, ad_seconds)[0, 1], 3) if has_variance else None,
    )


def _build_distribution(
    values: NDArray[np.floating | np.integer], bin_width: float, bin_count: int, lower_bound: float = 0
) -> Spread:
    return Spread(
        count=len(values),
        mean=round(values.mean(), 2) if len(values) else None,
        quartiles=np.percentile(values, [25, 50, 75]).round(2).tolist() if len(values) else None,
        low=lower_bound,
        step=bin_width,
        bins=np.bincount(
            ((values - lower_bound) // bin_width).clip(0, bin_count - 1).astype(int), minlength=bin_count
        ).tolist(),
    )
