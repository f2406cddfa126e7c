"""Pages for listeners, with their subscriptions and ad kinds."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from skipcast.app.api import Services, discovery, get_base_url
from skipcast.app.container import Container
from skipcast.app.feeds.listeners import ListenerChange, NewListener
from skipcast.app.store.listeners import DEFAULT_LISTENER_NAME
from skipcast.app.web.rendering import build_redirect_response, render_page, validate_form
from skipcast.app.web.subscribing import build_subscribe_links

router = APIRouter(prefix="/household")
router.add_api_route("/{listener_id}/opml", discovery.export_opml)


@router.get("")
async def show_household(services: Services, request: Request) -> Response:
    return _render_household(services, request)


@router.post("")
async def add_listener(
    services: Services, request: Request, name: Annotated[str, Form()], everything: Annotated[bool, Form()] = False
) -> Response:
    name = validate_form(NewListener, name=name.strip()).name
    if name in (DEFAULT_LISTENER_NAME, *(listener.name for listener in services.listeners.list_listeners())):
        return _render_household(services, request, 422, error_message="Choose a name that no listener has yet.")
    listener = services.listeners.ensure_listener(name)
    for feed in services.subscriptions.list_feeds() if everything else []:
        services.subscriptions.add_subscription(feed, listener)
    return build_redirect_response(request, f"ui/household/{listener.id}")


@router.get("/{listener_id}")
async def show_listener(listener_id: str, services: Services, request: Request) -> Response:
    listener_view = services.listeners.get_view(listener_id, get_base_url(request))
    links = build_subscribe_links(request, listener_view.feed_url, services.listeners.get_listener(listener_id).token)
    return render_page(
        request, "listener.html", listener=listener_view, feeds=services.subscriptions.list_feeds(), links=links
    )


@router.post("/{listener_id}")
async def save_listener(listener_id: str, services: Services, request: Request) -> Response:
    form = await request.form()
    kinds = form.getlist("kinds") if form.get("taste") == "own" else None
    listener_change = validate_form(ListenerChange, kinds=kinds, feeds=form.getlist("feeds"))
    services.listeners.update_listener(listener_id, listener_change)
    return build_redirect_response(request, f"ui/household/{listener_id}", done="saved")


@router.post("/{listener_id}/revoke")
async def revoke_tokens(listener_id: str, services: Services, request: Request) -> Response:
    services.listeners.revoke_tokens(listener_id)
    return build_redirect_response(request, f"ui/household/{listener_id}", done="revoked")


@router.post("/{listener_id}/remove")
async def remove_listener(listener_id: str, services: Services, request: Request) -> Response:
    services.listeners.remove_listener(listener_id)
    return build_redirect_response(request, "ui/household", done="removed")


def _render_household(services: Container, request: Request, status_code: int = 200, **context: object) -> Response:
    services.listeners.ensure_listener(DEFAULT_LISTENER_NAME)
    listeners, feed_counts = services.listeners.list_listeners(), services.listeners.count_subscriptions()
    return render_page(request, "household.html", status_code, listeners=listeners, feed_counts=feed_counts, **context)
