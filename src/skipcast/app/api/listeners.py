"""Routes for listeners and their subscriptions."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from skipcast.app.api import Services, get_base_url
from skipcast.app.feeds.listeners import ListenerChange, ListenerView, NewListener

router = APIRouter(tags=["listeners"])


class ListenerList(BaseModel):
    listeners: list[ListenerView]


@router.get("/listeners")
async def list_listeners(services: Services, request: Request) -> ListenerList:
    listeners, base_url = services.listeners.list_listeners(), get_base_url(request)
    return ListenerList(listeners=[services.listeners.get_view(listener.id, base_url) for listener in listeners])


@router.post("/listeners", status_code=201)
async def add_listener(new_listener: NewListener, services: Services, request: Request) -> ListenerView:
    """Create a listener, or update the existing one with the same `name`."""
    listener_change = ListenerChange(**new_listener.model_dump(exclude={"name"}, exclude_unset=True))
    return await update_listener(
        services.listeners.ensure_listener(new_listener.name).id, listener_change, services, request
    )


@router.get("/listeners/{listener_id}")
async def get_listener(listener_id: str, services: Services, request: Request) -> ListenerView:
    return services.listeners.get_view(listener_id, get_base_url(request))


@router.patch("/listeners/{listener_id}", name="change_listener")
async def update_listener(
    listener_id: str, listener_change: ListenerChange, services: Services, request: Request
) -> ListenerView:
    """Update the listener's `kinds` or `feeds`. Editions that were already served are unaffected."""
    services.listeners.update_listener(listener_id, listener_change)
    return await get_listener(listener_id, services, request)


@router.post("/listeners/{listener_id}/revoke", name="revoke")
async def revoke_tokens(listener_id: str, services: Services, request: Request) -> ListenerView:
    """Rotate the listener's tokens, which invalidates all their existing URLs."""
    services.listeners.revoke_tokens(listener_id)
    return await get_listener(listener_id, services, request)


@router.delete("/listeners/{listener_id}", status_code=204)
async def remove_listener(listener_id: str, services: Services) -> None:
    services.listeners.remove_listener(listener_id)


@router.put("/listeners/{listener_id}/feeds/{feed_id}", name="subscribe")
async def add_subscription(listener_id: str, feed_id: str, services: Services, request: Request) -> ListenerView:
    """Subscribe the listener to the feed, with a per-listener feed URL."""
    feed = services.subscriptions.get_feed(feed_id)
    services.subscriptions.add_subscription(feed, services.listeners.get_listener(listener_id))
    return await get_listener(listener_id, services, request)


@router.delete("/listeners/{listener_id}/feeds/{feed_id}", status_code=204, name="unsubscribe")
async def remove_subscription(listener_id: str, feed_id: str, services: Services) -> None:
    """Delete the subscription, which invalidates the listener's URLs for this feed."""
    services.subscriptions.remove_subscription(feed_id, services.listeners.get_listener(listener_id))
