"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from skipcast.core.settings import Settings

DataDirectory = Annotated[Path | None, Option("--data", help="The server's data directory.", metavar="DIR")]
Token = Annotated[str | None, Option(help="The admin token.")]
AppUrl = Annotated[str | None, Option(help="The server's URL.", metavar="URL")]
RedisUrl = Annotated[str | None, Option(help="The Redis URL for the RQ job queue.", metavar="URL")]
WorkerToken = Annotated[str | None, Option(help="The bearer token that authenticates workers.")]
Mtbfp = Annotated[
    float | None, Option(help="Mean minutes between false cuts; a higher value cuts less.", metavar="MINUTES")
]
TaggerDirectory = Annotated[
    Path | None, Option("--tagger", help="Model directory from `skipcast train`.", metavar="DIR")
]


def load_settings(**overrides: object) -> Settings:
    from skipcast.core.settings import Settings

    return Settings.from_environment(**overrides)
