"""The `sponsorblock` command, which converts SponsorBlock's database export to labels for local audio."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from skipcast.core.errors import SkipcastError

app = typer.Typer()

ATTRIBUTION = "Uses SponsorBlock data from https://sponsor.ajay.app/, licensed under CC BY-NC-SA 4.0."


@app.command("sponsorblock")
def import_sponsorblock(
    csv_path: Annotated[Path, typer.Argument(metavar="CSV", help="SponsorBlock's sponsorTimes.csv.")],
    audio_directory: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="Audio files with video ids in their names.", exists=True, file_okay=False),
    ],
    allow_any_duration: Annotated[
        bool, typer.Option("--any-length", help="Also label audio with a duration outside 1 to 3 hours.")
    ] = False,
) -> None:
    """Write Audacity labels for `train` from SponsorBlock's export. Existing labels are not overwritten."""
    from skipcast.audio.media.source import open_source
    from skipcast.formats.labels import format_audacity_labels
    from skipcast.training.data import sponsorblock
    from skipcast.training.experiments.multimodal import dataset

    audio_paths = dataset.list_audio_files(audio_directory)
    video_ids_by_path = {path: sponsorblock.parse_video_ids(path) for path in audio_paths}
    if not (video_ids := set[str]().union(*video_ids_by_path.values())):
        raise SkipcastError(f"No audio filename in {audio_directory} contains a video id, as in `Title [ID].m4a`.")
    labelled_stems = {path.with_suffix("") for path in dataset.read_labels(audio_directory)}
    segments_by_id = sponsorblock.read_segments(csv_path, video_ids)
    written_count, has_failed = 0, False
    for path, candidate_ids in video_ids_by_path.items():
        segments = next((segments_by_id[video_id] for video_id in candidate_ids if video_id in segments_by_id), None)
        if path.with_suffix("") in labelled_stems:
            _print_skip_reason(path, "a label file already exists")
        elif not segments:
            _print_skip_reason(path, "the export has no sponsor segment for its video id")
        else:
            try:
                with open_source(path) as source:
                    ads = sponsorblock.build_ads(
                        segments, source.metadata_duration or source.measure_duration(), allow_any_duration
                    )
                if isinstance(ads, sponsorblock.Rejection):
                    _print_skip_reason(path, ads.reason)
                    continue
                with path.with_suffix(".txt").open("x", encoding="utf-8") as file:
                    file.write(format_audacity_labels(ads))
                labelled_stems.add(path.with_suffix(""))
                written_count += 1
            except (SkipcastError, OSError) as error:
                print(f"Error: {path}: {error}", file=sys.stderr)
                has_failed = True
    print(f"Files labelled: {written_count} of {len(audio_paths)}. {ATTRIBUTION}")
    raise typer.Exit(has_failed)


def _print_skip_reason(path: Path, reason: str) -> None:
    print(f"Skipped {path}: {reason}.", file=sys.stderr)
