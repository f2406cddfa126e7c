"""Pages that add shows by URL, by Apple Podcasts link, by name, or from an OPML file."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response, UploadFile

from skipcast.app.api import Services
from skipcast.app.container import Container
from skipcast.app.feeds.search import DEFAULT_COUNTRY
from skipcast.app.feeds.subscriptions import NewFeed, normalise_feed_url
from skipcast.app.runtime.errors import require_resource
from skipcast.app.store.feeds import Options
from skipcast.app.store.listeners import DEFAULT_LISTENER_NAME, ValidListenerName
from skipcast.app.web.rendering import build_redirect_response, render_page, validate_form
from skipcast.core.errors import SkipcastError

router = APIRouter()

MAX_QUERY_CHARS = 200

_LANGUAGE_REGION = re.compile(r"-([a-zA-Z]{2})\b")


@router.get("/add")
async def search_directory(services: Services, request: Request, q: str = "") -> Response:
    region_match = _LANGUAGE_REGION.search(request.headers.get("Accept-Language", ""))
    country = region_match[1].lower() if region_match else DEFAULT_COUNTRY
    try:
        search_results = await services.directory.search_shows(q[:MAX_QUERY_CHARS], country) if q.strip() else None
    except SkipcastError as error:
        return _render_add_page(services, request, 502, show=q, error_message=str(error))
    return _render_add_page(services, request, show=q, results=search_results)


@router.post("/add")
async def add_feed(services: Services, request: Request, show: Annotated[str, Form()] = "") -> Response:
    """Subscribe if `show` is a URL, else search for `show`. URLs may contain credentials, so are never searched."""
    if "://" not in normalise_feed_url(show):
        return build_redirect_response(request, "ui/add", q=show.strip()[:MAX_QUERY_CHARS])
    try:
        url = validate_form(NewFeed, url=show).url
        feed = (await services.subscriptions.subscribe_listener(url, DEFAULT_LISTENER_NAME, Options())).feed
        await services.subscriptions.update_options(feed.id, Options())
    except SkipcastError as error:
        return _render_add_page(services, request, 422, show=show, error_message=str(error))
    return build_redirect_response(request, f"ui/shows/{feed.id}", listener="", done="added")


@router.post("/imports")
async def import_opml(
    services: Services,
    request: Request,
    file: UploadFile,
    listener: Annotated[ValidListenerName, Form()] = "",
    prefetch: Annotated[bool, Form()] = False,
) -> Response:
    try:
        opml_import = await services.imports.start_import(await file.read(), listener, 1 if prefetch else None)
    except SkipcastError as error:
        return _render_add_page(services, request, 422, error_message=str(error))
    return build_redirect_response(request, f"ui/imports/{opml_import.id}")


@router.get("/imports/{import_id}")
async def show_import(import_id: str, services: Services, request: Request) -> Response:
    opml_import = require_resource(services.imports.recent_imports.get(import_id), "import")
    listener = {candidate.name: candidate for candidate in services.listeners.list_listeners()}.get(
        opml_import.listener
    )
    return render_page(request, "import.html", opml_import=opml_import, listener=listener)


def _render_add_page(services: Container, request: Request, status_code: int = 200, **context: object) -> Response:
    listener_names = [listener.name for listener in services.listeners.list_listeners() if listener.name]
    return render_page(
        request, "add.html", status_code, listener_names=listener_names, **{"show": "", "results": None} | context
    )
