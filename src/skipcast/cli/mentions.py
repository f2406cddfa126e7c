"""The `mentions` command, which processes local files without a server."""

from pathlib import Path
from typing import Annotated

import typer

from skipcast.cli.detect import AsJson, InputPaths, process_files
from skipcast.cli.options import load_settings

app = typer.Typer()


@app.command("mentions")
def list_mentions(
    input_paths: InputPaths,
    gazetteer_path: Annotated[
        Path, typer.Option("--gazetteer", "-g", metavar="CSV", help="A CSV file with a `name` column.")
    ],
    context_words: Annotated[
        str | None,
        typer.Option(
            "--cues",
            metavar="WORDS",
            help="Comma-separated context words that occur near the gazetteer's names. The default is for films.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find timestamped mentions of a gazetteer's names in audio or a transcript."""
    from skipcast.cli.detector import Detector
    from skipcast.entities import gazetteer
    from skipcast.entities.mentions import Mentions, find_mentions
    from skipcast.entities.titles import FILM_CONTEXT_WORDS

    gazetteer.load_index(gazetteer_path)  # Validate the gazetteer before the transcription, which can take an hour.
    detector = Detector(load_settings(), thorough=True, other_languages=False)

    def search_file(path: Path, progress_title: str) -> Mentions:
        sentences = detector.transcribe_file(path, progress_title)
        return Mentions(
            status="ready",
            complete=True,
            mentions=find_mentions(sentences, gazetteer_path, context_words or FILM_CONTEXT_WORDS),
        )

    process_files(input_paths, search_file, Mentions, as_json)
