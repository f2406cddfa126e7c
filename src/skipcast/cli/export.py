"""The `export` command, which writes the server's corrections and host markers as a dataset for `train`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skipcast.cli.client import call_api, create_client
from skipcast.cli.options import AppUrl, DataDirectory, Token, load_settings
from skipcast.core.errors import SkipcastError
from skipcast.core.files import replace_atomically

if TYPE_CHECKING:
    from skipcast.core.settings import Settings

app = typer.Typer()

CONFIRMING_EVIDENCE = {"correction", "marker"}


@app.command("export")
def export_labels(
    output_directory: Annotated[Path, typer.Argument(metavar="DIR")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Overwrite existing episodes, including edited labels.")
    ] = False,
    data_directory: DataDirectory = None,
    app_url: AppUrl = None,
    token: Token = None,
) -> None:
    """Write the episodes that have corrections or host markers, as audio and Audacity labels for `train`."""
    from skipcast.core.result import Ad
    from skipcast.formats.labels import format_audacity_labels

    settings, written_count, skipped_count = load_settings(data=data_directory, app_url=app_url, token=token), 0, 0
    episodes = call_api(settings, "GET", "/labels")["episodes"]
    if not episodes:
        raise SkipcastError("No episode has a correction or a host marker, so there is nothing to export.")
    for episode in episodes:
        file_stem = f"{_make_slug(episode['title'])}-{_make_slug(episode['id'])}"
        label_path = output_directory / _make_slug(episode["feed_id"]) / f"{file_stem}.txt"
        if label_path.exists() and not overwrite:
            skipped_count += 1
        elif _download_original(settings, episode["id"], label_path.with_suffix(".mp3")):
            # Unconfirmed detections are labelled with "?", so that training does not learn the model's errors.
            ads = [Ad(**ad) for ad in episode["ads"]]
            ads = [ad if CONFIRMING_EVIDENCE & {*ad.evidence} else ad.model_copy(update={"cut": False}) for ad in ads]
            label_path.write_text(format_audacity_labels(ads), encoding="utf-8")
            written_count += 1
        else:
            print(f"Skipped {file_stem}: its audio is missing from the server.", file=sys.stderr)
    skipped_note = f" Existing episodes skipped: {skipped_count}." if skipped_count else ""
    print(f"Episodes written to {output_directory}: {written_count}.{skipped_note}")


def _download_original(settings: Settings, episode_id: str, output_path: Path) -> bool:
    import httpx2

    try:
        with (
            create_client(settings.get_server_url(), settings.get_secret("token")) as client,
            client.stream("GET", f"/episodes/{episode_id}/original") as response,
        ):
            if response.status_code in (httpx2.codes.NOT_FOUND, httpx2.codes.GONE):
                return False
            response.raise_for_status()
            output_path.parent.mkdir(parents=True, exist_ok=True)
            with replace_atomically(output_path) as temporary_path, temporary_path.open("wb") as file:
                file.writelines(response.iter_bytes())
    except httpx2.HTTPError as error:
        raise SkipcastError(f"The download of {output_path.name} failed. Run the export again.") from error
    return True


def _make_slug(text: str) -> str:
    """Return `text` as a file name of at most 40 word characters and hyphens."""
    return "-".join(re.findall(r"\w+", text))[:40].rstrip("-") or "episode"
