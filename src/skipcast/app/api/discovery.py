"""Routes for podcast directory search, and for OPML import and export."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from skipcast.app.api import Services, get_base_url
from skipcast.app.feeds import opml
from skipcast.app.feeds.opml_import import Import
from skipcast.app.feeds.search import DEFAULT_COUNTRY, Found
from skipcast.app.http.urls import SubscriptionUrls
from skipcast.app.runtime.errors import require_resource
from skipcast.app.store.listeners import ValidListenerName

router = APIRouter(tags=["discovery"])

OPML_MEDIA_TYPE = "text/x-opml"
_OPML_CONTENT = {"content": {OPML_MEDIA_TYPE: {"schema": {"type": "string"}}}}


class FoundList(BaseModel):
    shows: list[Found]


@router.get("/search", name="search")
async def search_directory(
    q: Annotated[str, Query(min_length=1, max_length=200)],
    services: Services,
    country: Annotated[str, Query(pattern="^[a-zA-Z]{2}$", description="An ISO 3166-1 code.")] = DEFAULT_COUNTRY,
) -> FoundList:
    """Search Apple's podcast directory for `q`. Pass a show's `url` to `POST /feeds`."""
    return FoundList(shows=await services.directory.search_shows(q, country))


@router.post("/imports", status_code=202, openapi_extra={"requestBody": _OPML_CONTENT})
async def import_opml(
    services: Services,
    request: Request,
    listener: Annotated[ValidListenerName, Query(description="The name of the listener to subscribe.")] = "",
    prefetch: Annotated[
        int | None,
        Query(ge=0, le=100, description="Episodes to prefetch per new feed. If omitted, 1 of those published later."),
    ] = None,
) -> Import:
    """Subscribe to the shows of the OPML file in the request body, in the background."""
    return await services.imports.start_import(await request.body(), listener, prefetch)


@router.get("/imports/{import_id}")
async def get_import(import_id: str, services: Services) -> Import:
    """Return each feed's import status. The import is complete when `waiting` is 0."""
    return require_resource(services.imports.recent_imports.get(import_id), "import")


@router.get("/listeners/{listener_id}/opml", response_class=Response, responses={200: _OPML_CONTENT})
async def export_opml(listener_id: str, services: Services, request: Request) -> Response:
    """Return an OPML file of the listener's feed URLs."""
    subscriptions = services.subscriptions.list_subscriptions(services.listeners.get_listener(listener_id))
    base_url = get_base_url(request)
    outlines = (
        opml.Outline(subscription.feed.title, SubscriptionUrls(base_url, subscription).feed_url)
        for subscription in subscriptions
    )
    headers = {"Content-Disposition": 'attachment; filename="skipcast.opml"', "Cache-Control": "no-store"}
    return Response(opml.serialise_outlines(outlines), headers=headers, media_type=OPML_MEDIA_TYPE)
