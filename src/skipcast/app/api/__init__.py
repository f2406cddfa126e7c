"""The HTTP routes, and the FastAPI dependencies that they share with the web pages."""

from typing import Annotated

from fastapi import Depends, Query, Request

from skipcast.app.container import Container
from skipcast.app.http.urls import SubscriptionUrls
from skipcast.app.store.listeners import Subscription


async def _get_services(request: Request) -> Container:
    services: Container = request.app.state.services
    return services


Services = Annotated[Container, Depends(_get_services)]
ListenerName = Annotated[str | None, Query(description="A listener name. The default is the feed's first listener.")]


def get_base_url(request: Request) -> str:
    return request.app.state.services.settings.base_url or str(request.base_url).rstrip("/")


def get_urls(request: Request, subscription: Subscription | None) -> SubscriptionUrls | None:
    return SubscriptionUrls(get_base_url(request), subscription) if subscription else None


async def _find_requester(episode_id: str, services: Services, listener: ListenerName = None) -> Subscription | None:
    return services.subscriptions.find_subscription(services.episodes.get_episode(episode_id).feed_id, listener)


Requester = Annotated[Subscription | None, Depends(_find_requester)]
