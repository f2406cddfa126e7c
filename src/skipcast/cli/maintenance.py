"""The `doctor`, `backup` and `restore` commands."""

from pathlib import Path
from typing import Annotated

import typer

from skipcast.cli.options import AppUrl, DataDirectory, RedisUrl, Token, load_settings
from skipcast.core.text import strip_unprintable

app = typer.Typer()


@app.command("doctor")
def run_doctor(
    data_directory: DataDirectory = None, app_url: AppUrl = None, token: Token = None, redis_url: RedisUrl = None
) -> None:
    """Check the disk, the database, the models, the GPU, Redis, the server and its base URL."""
    from skipcast.cli.diagnostics import run_checks

    settings, has_failed = load_settings(data=data_directory, app_url=app_url, token=token, redis_url=redis_url), False
    for check_name, status, message in run_checks(settings):
        print(f"{status:<5} {check_name:<9} {strip_unprintable(message)}", flush=True)
        has_failed |= status == "FAIL"
    raise typer.Exit(has_failed)


@app.command("backup")
def create_backup(
    backup_path: Annotated[Path, typer.Argument(metavar="FILE.zip")], data_directory: DataDirectory = None
) -> None:
    """Write the database, the tokens and the gazetteers to one file. The server may be running."""
    from skipcast.app.operations import backup

    backup.create_backup(load_settings(data=data_directory).data, backup_path)
    print(f"Wrote {backup_path}. It contains tokens and private feed URLs, so keep it secret.")


@app.command("restore")
def restore_backup(
    backup_path: Annotated[Path, typer.Argument(metavar="FILE.zip")], data_directory: DataDirectory = None
) -> None:
    """Restore a backup into the data directory. The server must be stopped."""
    from skipcast.app.operations import backup

    target_directory = load_settings(data=data_directory).data
    previous_path = backup.restore_backup(backup_path, target_directory)
    print(
        f"Restored into {target_directory}."
        + (f" The previous data was moved to {previous_path}." if previous_path else "")
    )
