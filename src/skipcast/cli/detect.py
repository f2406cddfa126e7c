"""The `detect` and `cut` commands, which process local files without a server."""

import sys
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skipcast.cli.options import Mtbfp, TaggerDirectory, load_settings
from skipcast.core.errors import SkipcastError

if TYPE_CHECKING:
    from skipcast.core.result import Result
    from skipcast.entities.mentions import Mentions

app = typer.Typer()

InputPaths = Annotated[list[Path], typer.Argument(metavar="FILE...")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON result per line, in input order.")]
LabelDirectory = Annotated[
    Path | None, typer.Option("--labels", help="Output directory for each file's Audacity labels.", metavar="DIR")
]
Thorough = Annotated[bool, typer.Option("--thorough", help="Transcribe all audio instead of skimming.")]
OtherLanguages = Annotated[bool, typer.Option("--other-languages", help="Also cut ads not in English.")]


@app.command("detect")
def detect_ads(
    input_paths: InputPaths,
    as_json: AsJson = False,
    label_directory: LabelDirectory = None,
    mtbfp: Mtbfp = None,
    thorough: Thorough = False,
    other_languages: OtherLanguages = False,
    tagger_directory: TaggerDirectory = None,
) -> None:
    """Find the ads in audio, or in a transcript (Whisper JSON, VTT or SRT)."""
    from skipcast.cli.detector import Detector

    detector = Detector(load_settings(mtbfp=mtbfp, tagger=tagger_directory), thorough, other_languages)
    _run_detection(input_paths, detector.detect_ads, label_directory, as_json)


@app.command("cut")
def cut_ads(
    input_paths: InputPaths,
    output_path: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="The output .mp3 file, or an output directory.")
    ],
    as_json: AsJson = False,
    label_directory: LabelDirectory = None,
    mtbfp: Mtbfp = None,
    thorough: Thorough = False,
    other_languages: OtherLanguages = False,
    tagger_directory: TaggerDirectory = None,
) -> None:
    """Write files without their ads, as MP3."""
    from skipcast.cli.detector import Detector

    output_paths = _resolve_output_paths(input_paths, output_path)
    check_output_paths(output_paths.values(), input_paths)
    detector = Detector(load_settings(mtbfp=mtbfp, tagger=tagger_directory), thorough, other_languages)
    _run_detection(
        input_paths, lambda path, title: detector.cut_ads(path, output_paths[path], title), label_directory, as_json
    )


def process_files[T: (Result, Mentions)](
    input_paths: list[Path], process_file: Callable[[Path, str], T], result_type: type[T], as_json: bool
) -> None:
    """Print `process_file(path, progress_title)` for each path. Continue after a failure, then exit with status 1."""
    from skipcast.cli.result_table import print_result

    has_failed = False
    for file_number, path in enumerate(input_paths, 1):
        try:
            result = process_file(path, f"{file_number}/{len(input_paths)} {path.name}")
        except (SkipcastError, OSError) as error:
            result, has_failed = result_type(status="failed", error=str(error)), True
            print(f"Error: {path}: {error}", file=sys.stderr)
        if as_json:
            print(result.model_dump_json(), flush=True)
        elif not result.error:
            print_result(path, result)
    raise typer.Exit(has_failed)


def check_output_paths(output_paths: Collection[Path], input_paths: list[Path]) -> None:
    """Raise if any of `output_paths` has no parent directory, or is the same file as one of `input_paths`."""
    input_file_ids = {_get_file_id(path) for path in input_paths if path.exists()}
    for output_path in output_paths:
        if not output_path.parent.is_dir():
            raise SkipcastError(f"The directory {output_path.parent} does not exist.")
        if output_path.exists() and _get_file_id(output_path) in input_file_ids:
            raise SkipcastError(f"The output {output_path} would replace the input. Pass a different --output.")


def _run_detection(
    input_paths: list[Path], detect_file: Callable[[Path, str], Result], label_directory: Path | None, as_json: bool
) -> None:
    from skipcast.core.result import Result
    from skipcast.formats.labels import format_audacity_labels

    label_paths = _map_paths_to_directory(input_paths, label_directory, ".txt") if label_directory else {}
    if existing_path := next(filter(Path.exists, label_paths.values()), None):
        raise SkipcastError(
            f"{existing_path} exists, and may contain manual edits. Remove it, or pass another --labels directory."
        )

    def process_file(path: Path, progress_title: str) -> Result:
        result = detect_file(path, progress_title)
        if path in label_paths:
            label_paths[path].write_text(format_audacity_labels(result.ads), encoding="utf-8")
        return result

    process_files(input_paths, process_file, Result, as_json)


def _resolve_output_paths(input_paths: list[Path], output_path: Path) -> dict[Path, Path]:
    if output_path.is_dir() or (len(input_paths) > 1 and output_path.suffix.lower() != ".mp3"):
        return _map_paths_to_directory(input_paths, output_path, ".mp3")
    if len(input_paths) > 1:
        raise SkipcastError(f"With multiple input files, --output must be a directory, not {output_path}.")
    if output_path.suffix.lower() != ".mp3":
        raise SkipcastError(f"--output {output_path} must end in .mp3, unless it is an existing directory.")
    return {input_paths[0]: output_path}


def _map_paths_to_directory(input_paths: list[Path], output_directory: Path, suffix: str) -> dict[Path, Path]:
    stem, max_stem_count = Counter(path.stem.casefold() for path in set(input_paths)).most_common(1)[0]
    if max_stem_count > 1:
        raise SkipcastError(f"Multiple inputs map to the same output path, {output_directory / (stem + suffix)}.")
    output_directory.mkdir(parents=True, exist_ok=True)
    return {path: output_directory / (path.stem + suffix) for path in input_paths}


def _get_file_id(path: Path) -> tuple[int, int]:
    return path.stat().st_dev, path.stat().st_ino
