"""The tables and the plot of `skipcast evaluate`."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
from matplotlib.figure import Figure

from skipcast.training.evaluation.calibration import THRESHOLDS
from skipcast.training.evaluation.metrics import EpisodeCounts, compute_metrics
from skipcast.training.evaluation.runner import EvaluationRunner

RESAMPLE_COUNT = 300
PER_SHOW_METRICS = ("F1", "precision", "recall", "break F0.5", "show lost (s/h)", "ads left (s/h)", "MTBFP (min)")


def format_report(episode_counts: Sequence[EpisodeCounts]) -> str:
    """Return Markdown tables of the metrics, overall and by show."""
    counts_by_show = defaultdict[str, list[EpisodeCounts]](list)
    for counts in episode_counts:
        counts_by_show[counts.show].append(counts)
    intervals = bootstrap_intervals(list(counts_by_show.values()))
    total_hours = sum(counts.duration for counts in episode_counts) / 3600
    overall_rows, show_rows = [["measure", "value", "95% interval"]], [["show", *PER_SHOW_METRICS]]
    for name, value in compute_metrics(episode_counts).items():
        overall_rows.append([name, _format_number(value), " to ".join(map(_format_number, intervals[name]))])
    for show in sorted(counts_by_show):
        metrics = compute_metrics(counts_by_show[show])
        show_rows.append([show, *(_format_number(metrics[name]) for name in PER_SHOW_METRICS)])
    summary = f"{len(episode_counts)} episodes of {len(counts_by_show)} shows, {total_hours:.1f} hours"
    return "\n\n".join([summary, _format_table(overall_rows), _format_table(show_rows)])


def bootstrap_intervals(counts_by_show: Sequence[Sequence[EpisodeCounts]]) -> dict[str, tuple[float, float]]:
    """Return each metric's 95% interval. Resample by show, because a show's episodes are correlated."""
    rng = Random(0)
    resamples = [
        compute_metrics(
            [
                counts
                for episode_counts in rng.choices(counts_by_show, k=len(counts_by_show))
                for counts in episode_counts
            ]
        )
        for _ in range(RESAMPLE_COUNT)
    ]
    intervals = {}
    for name in resamples[0]:
        values = [resample[name] for resample in resamples if not math.isnan(resample[name])] or [math.nan]
        lower_bound, upper_bound = np.quantile(values, [0.025, 0.975], method="inverted_cdf")
        intervals[name] = (float(lower_bound), float(upper_bound))
    return intervals


def plot_recall(runner: EvaluationRunner, output_path: Path) -> None:
    points = [compute_metrics(runner.evaluate_at_threshold(threshold)) for threshold in THRESHOLDS]
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot([point["MTBFP (min)"] for point in points], [point["recall"] for point in points], "o-")
    axes.set(xscale="log", xlabel="Minutes between false cuts (MTBFP)", ylabel="Share of ad time cut")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(which="both", alpha=0.3)
    figure.savefig(output_path, dpi=120)


def _format_number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.3f}" if value <= 1 else f"{value:.1f}" if value < 100 else f"{value:.0f}"


def _format_table(rows: list[list[str]]) -> str:
    column_widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table_rows = [rows[0], ["-" * width for width in column_widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, column_widths)) + " |" for row in table_rows)
