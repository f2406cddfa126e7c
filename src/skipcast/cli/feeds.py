"""The `add`, `list` and `remove` commands. They call the running server, which is the database's only writer."""

from typing import Annotated

import typer

from skipcast.cli.client import call_api
from skipcast.cli.options import AppUrl, DataDirectory, Mtbfp, Token, load_settings
from skipcast.core.errors import SkipcastError
from skipcast.core.text import strip_unprintable

app = typer.Typer()


@app.command("add")
def add_feed(
    url: str,
    prefetch: Annotated[int | None, typer.Option(help="Number of newest episodes to analyse; default 1.")] = None,
    mtbfp: Mtbfp = None,
    listener_name: Annotated[
        str | None, typer.Option("--listener", help="Listener name, for a per-listener feed URL.")
    ] = None,
    ready_only: Annotated[bool | None, typer.Option(help="List episodes only once they are ready.")] = None,
    other_languages: Annotated[bool | None, typer.Option(help="Also cut ads that are not in English.")] = None,
    treatment: Annotated[str | None, typer.Option(metavar="cut|tone|chapters", help="The treatment of ads.")] = None,
    user_agent: Annotated[
        str | None, typer.Option(help="User-Agent header, for hosts that reject the default.")
    ] = None,
    data_directory: DataDirectory = None,
    app_url: AppUrl = None,
    token: Token = None,
) -> None:
    """Subscribe, and print the feed URL for the podcast app. Add a feed again to change its options."""
    feed_options = {
        "url": url,
        "prefetch": prefetch,
        "mtbfp": mtbfp,
        "listener": listener_name,
        "ready_only": ready_only,
        "other_languages": other_languages,
        "treatment": treatment,
        "user_agent": user_agent,
    }
    body = {name: value for name, value in feed_options.items() if value is not None}
    print(
        call_api(load_settings(data=data_directory, app_url=app_url, token=token), "POST", "/feeds", body)["feed_url"]
    )


@app.command("list")
def list_feeds(data_directory: DataDirectory = None, app_url: AppUrl = None, token: Token = None) -> None:
    """List the feeds: id, title and feed URL."""
    for feed in call_api(load_settings(data=data_directory, app_url=app_url, token=token), "GET", "/feeds")["feeds"]:
        title, errors = strip_unprintable(feed["title"]), filter(None, [feed["error"]])
        print(feed["id"], title, feed["feed_url"], *errors, sep="\t")


@app.command("remove")
def remove_feed(
    feed_id: Annotated[str, typer.Argument(metavar="ID", help="The feed id, as printed by `list`.")],
    skip_confirmation: Annotated[
        bool, typer.Option("--yes", help="Delete the feed's corrections without confirmation.")
    ] = False,
    data_directory: DataDirectory = None,
    app_url: AppUrl = None,
    token: Token = None,
) -> None:
    """Remove a feed, with its audio and its corrections."""
    if not feed_id.isalnum():
        raise SkipcastError("The ID argument must be alphanumeric. `skipcast list` prints each feed's id.")
    settings, feed_path = load_settings(data=data_directory, app_url=app_url, token=token), f"/feeds/{feed_id}"
    if not skip_confirmation and (corrections := call_api(settings, "GET", f"{feed_path}/corrections")["corrections"]):
        typer.confirm(f"The feed's corrections ({len(corrections)}) will be deleted. Continue?", abort=True)
    call_api(settings, "DELETE", feed_path)
