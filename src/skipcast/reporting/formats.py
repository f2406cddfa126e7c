"""Renders a report as CSV, JSON or a self-contained HTML page."""

from collections.abc import Callable, Iterable, Iterator
from itertools import batched

from markupsafe import Markup

from skipcast.core.templating import create_template_environment
from skipcast.core.timestamps import format_timestamp
from skipcast.formats import csv_files
from skipcast.reporting import plots
from skipcast.reporting.airplay import Airing, Airplay
from skipcast.reporting.statistics import Analysis

templates = create_template_environment(__package__)
templates.globals["plots"] = plots
templates.filters |= {"timestamp": format_timestamp, "thousands": "{:,}".format}


def format_report(report: Airplay | Analysis, suffix: str) -> str:
    if suffix == ".html":
        return templates.get_template("page.html").render(title=type(report).__name__, body=render_report_body(report))
    if suffix == ".csv" and isinstance(report, Airplay):
        return "".join(stream_csv(report.airings))
    return report.model_dump_json()


def render_report_body(report: Airplay | Analysis, build_url: Callable[[str, str], str] | None = None) -> Markup:
    """Return an HTML fragment. `build_url(kind, key)` returns the URL of an "advertiser" or an "episode"."""
    template = templates.get_template(f"{type(report).__name__.lower()}.html")
    return Markup(template.render(report=report, link=build_url))


def stream_csv(airings: Iterable[Airing]) -> Iterator[str]:
    rows = (list(airing.model_dump(mode="json").values()) for airing in airings)
    return csv_files.iter_csv(list(Airing.model_fields), rows)


def stream_json(report: Airplay, airings: Iterable[Airing]) -> Iterator[str]:
    """Yield `report` as JSON, with `airings` replacing `report.airings`."""
    yield report.model_dump_json(exclude={"airings"}).removesuffix("}") + ',"airings":['
    for index, batch in enumerate(batched(airings, 1000, strict=False)):
        yield "," * bool(index) + ",".join(airing.model_dump_json() for airing in batch)
    yield "]}"
