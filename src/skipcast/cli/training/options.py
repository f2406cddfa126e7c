"""Options and validation shared by the `train`, `calibrate` and `evaluate` commands."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from skipcast.core.errors import SkipcastError

ExtrasOption = Annotated[
    Path | None,
    typer.Option("--extras", help="A directory with labels/, written/ and holdout.txt.", metavar="DIR", exists=True),
]
SourcesOption = Annotated[
    list[str] | None, typer.Option("--source", help="Only episodes from this source. Repeatable.", metavar="NAME")
]
Segmentation = Literal["exact", "non-exact"]


def reject_options(typer_context: typer.Context, parameter_names: Iterable[str], requirement: str) -> None:
    """Raise SkipcastError if any option in `parameter_names` was passed. The message names `requirement`."""
    for parameter_name in parameter_names:
        if (value_source := typer_context.get_parameter_source(parameter_name)) and value_source.name != "DEFAULT":
            raise SkipcastError(f"--{parameter_name.replace('_', '-')} applies only with {requirement}.")


@contextmanager
def require_extra(extra_name: str) -> Iterator[None]:
    """Convert a ModuleNotFoundError to a SkipcastError that names the package extra `extra_name` to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SkipcastError(
            f"The module {error.name} is not installed. In the repository, run: pip install '.[{extra_name}]'"
        ) from error
