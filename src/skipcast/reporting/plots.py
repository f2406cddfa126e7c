"""Computes the SVG geometry of the analysis report's plots."""

import math
from collections.abc import Callable
from typing import NamedTuple

from skipcast.reporting.statistics import Spread

LEFT, RIGHT, TOP, BOTTOM = 38, 324, 8, 138  # The plot area, in a 340 by 160 viewBox.


class PlotGeometry(NamedTuple):
    x_ticks: list[tuple[float, str]]  # Coordinate and label.
    y_ticks: list[tuple[float, str]]
    bars: list[tuple[float, float, float, float, str]]  # x, y, width, height and tooltip.
    points: list[tuple[float, float]]


def build_histogram(distribution: Spread) -> PlotGeometry:
    """Return the bar geometry of `distribution`. Bins of width 1 contain integers, so their ticks are centred."""
    bin_count, is_discrete = len(distribution.bins), distribution.step == 1
    has_overflow = bin_count * distribution.step != 100  # Positions end at 100%.
    y_max, bar_width = _compute_axis_max(max(distribution.bins)), (RIGHT - LEFT) / bin_count
    bin_edges = [f"{distribution.low + i * distribution.step:g}" for i in range(bin_count + 1)]
    bin_labels = [edge + "+" * (has_overflow and i == bin_count - 1) for i, edge in enumerate(bin_edges)]
    bars = []
    for i, count in enumerate(distribution.bins):
        label = bin_labels[i] if is_discrete or bin_labels[i].endswith("+") else f"{bin_edges[i]} to {bin_edges[i + 1]}"
        x, y = round(LEFT + i * bar_width + 1, 1), _scale_y_coordinate(count / y_max)
        bars.append((x, y, round(bar_width - 2, 1), round(BOTTOM - y, 1), f"{label}: {count:,}"))
    tick_stride = 1 if bin_count <= 11 else 3 if has_overflow else 5
    tick_indices = range(0, bin_count + (not has_overflow), tick_stride)
    x_ticks = [(_scale_x_coordinate((i + is_discrete / 2) / bin_count), bin_labels[i]) for i in tick_indices]
    return PlotGeometry(x_ticks, _build_ticks(y_max, _scale_y_coordinate), bars, [])


def build_scatter_plot(points: list[tuple[float, float]]) -> PlotGeometry:
    x_max, y_max = (_compute_axis_max(max(values)) for values in zip(*points, strict=True))
    scaled_points = [(_scale_x_coordinate(x / x_max), _scale_y_coordinate(y / y_max)) for x, y in points]
    return PlotGeometry(
        _build_ticks(x_max, _scale_x_coordinate), _build_ticks(y_max, _scale_y_coordinate), [], scaled_points
    )


def _compute_axis_max(max_value: float) -> int:
    """Return an axis limit of at least `max_value` whose quarters are round integers."""
    magnitude: int = 10 ** math.floor(math.log10(max(1, max_value / 4)))
    tick_intervals = (interval * magnitude // 2 for interval in (2, 3, 4, 5, 6, 8, 10, 12, 16, 20))
    return next(4 * interval for interval in tick_intervals if 4 * interval >= max_value)


def _build_ticks(axis_max: int, scale: Callable[[float], float]) -> list[tuple[float, str]]:
    return [(scale(i / 4), f"{axis_max * i // 4:,}") for i in range(5)]


def _scale_x_coordinate(fraction: float) -> float:
    return round(LEFT + fraction * (RIGHT - LEFT), 1)


def _scale_y_coordinate(fraction: float) -> float:
    return round(BOTTOM - fraction * (BOTTOM - TOP), 1)
