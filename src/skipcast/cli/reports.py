"""The `airplay` and `report` commands."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

import typer

from skipcast.cli.client import call_api
from skipcast.cli.detect import InputPaths, check_output_paths
from skipcast.cli.options import AppUrl, DataDirectory, Mtbfp, TaggerDirectory, Token, load_settings
from skipcast.core.errors import SkipcastError

if TYPE_CHECKING:
    from skipcast.reporting.airplay import Airplay
    from skipcast.reporting.statistics import Analysis

app = typer.Typer()

OutputPaths = Annotated[
    list[Path] | None,
    typer.Option("--output", "-o", metavar="OUT", help="Output path; its suffix selects the format. Repeatable."),
]


@app.command("airplay")
def report_airplay(
    input_paths: InputPaths,
    output_paths: OutputPaths = None,
    raw_start_times: Annotated[
        list[str] | None,
        typer.Option(
            "--start",
            metavar="TIME",
            help="Start time, such as 2025-03-30T06:00. Pass one per file, or one for contiguous recordings.",
        ),
    ] = None,
    zone_name: Annotated[
        str | None, typer.Option("--zone", metavar="NAME", help="IANA time zone; the default is the local zone.")
    ] = None,
    skim: Annotated[
        bool, typer.Option("--skim", help="Skim the audio, which is faster but misses some short ads.")
    ] = False,
    mtbfp: Mtbfp = None,
    tagger_directory: TaggerDirectory = None,
) -> None:
    """Report each advertiser's air times in radio recordings or transcripts, as .html, .csv or JSON."""
    from skipcast.cli.detector import Detector
    from skipcast.cli.time_parsing import parse_times
    from skipcast.reporting import airplay
    from skipcast.reporting.records import Programme, select_aired_ads

    _validate_output_paths(output_paths or [], input_paths, [".html", ".json", ".csv"])
    start_times, time_zone = parse_times(raw_start_times or [], zone_name)
    if len(start_times) not in (0, 1, len(input_paths)):
        raise SkipcastError(f"Pass --start once, or once for each file, not {len(start_times)} times.")
    detector = Detector(load_settings(mtbfp=mtbfp, tagger=tagger_directory), not skim, other_languages=True)
    programmes, notes, start_time = [], [], None
    for index, path in enumerate(input_paths):
        start_time = start_times[index] if index < len(start_times) else start_time
        try:
            result = detector.detect_ads(path, f"{index + 1}/{len(input_paths)} {path.name}")
        except (SkipcastError, OSError) as error:
            notes.append(f"{path} was skipped: {error}")
            if start_time is not None and max(len(start_times), index + 1) < len(input_paths):
                notes[-1] += " Subsequent files have no start time. Pass --start for each file."
            print(f"Error: {notes[-1]}", file=sys.stderr)
            start_time = None
            continue
        duration, station = result.duration or 0, path.absolute().parent.name
        programmes.append(
            Programme(str(path), station, path.name, duration, select_aired_ads(result.ads), start_time, True)
        )
        start_time = None if start_time is None else start_time + duration
    if programmes:
        _write_report(
            airplay.build_airplay_report(programmes, time_zone).model_copy(update={"notes": notes}), output_paths
        )
    raise typer.Exit(bool(notes))


@app.command("report")
def report_statistics(
    corpus_paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[CORPUS]...", help="Labelled episodes as JSON Lines. The default is the library."),
    ] = None,
    output_paths: OutputPaths = None,
    feed_id: Annotated[str | None, typer.Option("--feed", metavar="ID", help="Filter the library by feed id.")] = None,
    data_directory: DataDirectory = None,
    app_url: AppUrl = None,
    token: Token = None,
) -> None:
    """Plot the share, number, position, length and kind of ads, as .html or JSON."""
    from skipcast.reporting.statistics import Analysis
    from skipcast.training.data.statistics import analyse_corpus

    _validate_output_paths(output_paths or [], corpus_paths or [], [".html", ".json"])
    if corpus_paths and feed_id:
        raise SkipcastError("--feed filters the library, so it cannot be combined with a CORPUS argument.")
    if corpus_paths:
        analysis = analyse_corpus(corpus_paths)
    else:
        settings = load_settings(data=data_directory, app_url=app_url, token=token)
        analysis = Analysis(**call_api(settings, "GET", f"/reports/analysis?{urlencode({'feed': feed_id or ''})}"))
    if not analysis.episodes:
        raise SkipcastError("There are no analysed or labelled episodes to report on.")
    _write_report(analysis, output_paths)


def _validate_output_paths(output_paths: list[Path], input_paths: list[Path], allowed_suffixes: list[str]) -> None:
    """Validate `output_paths` before the analysis, which can take hours."""
    for output_path in output_paths:
        if output_path.suffix.lower() not in allowed_suffixes or output_path.is_dir():
            raise SkipcastError(f"{output_path} must be a file with a suffix in {', '.join(allowed_suffixes)}.")
    check_output_paths(output_paths, input_paths)


def _write_report(report: Airplay | Analysis, output_paths: list[Path] | None) -> None:
    from skipcast.reporting.formats import format_report

    if not output_paths:
        print(format_report(report, ".json"))
    for output_path in output_paths or []:
        output_path.write_text(format_report(report, output_path.suffix.lower()), encoding="utf-8", newline="")
