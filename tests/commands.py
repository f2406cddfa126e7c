"""Invokes CLI commands in the test process, which avoids the start-up and import time of a subprocess."""

from typer.testing import CliRunner

from skipcast.cli.main import app


def invoke_command(*arguments):
    """Invoke `skipcast` with `arguments`. Errors that `main` would print are raised."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
