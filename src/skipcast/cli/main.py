"""The CLI entry point. Commands import their dependencies lazily, so that `--help` stays fast."""

import sys
from typing import Annotated

import typer

from skipcast.cli import detect, export, feeds, maintenance, mentions, reports, serve, sponsorblock, training
from skipcast.core.errors import SkipcastError
from skipcast.core.log_config import start_logging

app = typer.Typer(
    help="A podcast proxy that serves episodes without their ads. Settings are SKIPCAST_* variables.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (serve, feeds, maintenance, detect, mentions, reports, export, sponsorblock, training):
    app.add_typer(module.app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"skipcast {version('skipcast')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    show_version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    start_logging()
    try:
        app(prog_name="skipcast")
    except (SkipcastError, OSError) as error:
        sys.exit(f"Error: {error}")
