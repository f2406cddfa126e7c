"""Prints results as terminal tables."""

from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from skipcast.core.result import Result, get_cut_spans
from skipcast.core.spans import measure_coverage
from skipcast.core.text import strip_unprintable
from skipcast.core.timestamps import format_timestamp
from skipcast.entities.mentions import Mentions


def print_result(path: Path, result: Result | Mentions) -> None:
    summary, table = _build_ad_table(result) if isinstance(result, Result) else _build_mention_table(result)
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(strip_unprintable(f"{path}: {summary}"), style="bold", soft_wrap=True)
    if table.row_count:
        console.print(table)
    for note in result.notes:
        console.print(note)


def _build_ad_table(result: Result) -> tuple[str, Table]:
    numeric_columns = (Column(title, justify="right") for title in ("Start", "End", "Length", "Sure"))
    table = Table(*numeric_columns, "Kind", "Sponsor", "Evidence", "Verdict", box=None)
    for ad in result.ads:
        time_cells = map(format_timestamp, (ad.start, ad.end, ad.span.duration))
        detail_cells = f"{ad.confidence:.0%}", ad.kind, strip_unprintable(ad.sponsor or ""), ", ".join(ad.evidence)
        table.add_row(
            *time_cells, *detail_cells, "cut" if ad.cut else f"kept: {ad.reason}", style=None if ad.cut else "dim"
        )
    cut_seconds = measure_coverage(get_cut_spans(result.ads))
    return f"{format_timestamp(cut_seconds)} of ads to cut in {format_timestamp(result.duration or 0)}", table


def _build_mention_table(result: Mentions) -> tuple[str, Table]:
    table = Table(Column("Time", justify="right"), Column("Sure", justify="right"), "Name", "Heard", box=None)
    for mention in result.mentions:
        display_name = f"{mention.name} ({mention.year})" if mention.year else mention.name
        table.add_row(
            format_timestamp(mention.start),
            f"{mention.confidence:.0%}",
            strip_unprintable(display_name),
            strip_unprintable(mention.heard),
        )
    return f"{table.row_count} mention{'s' * (table.row_count != 1)}", table
