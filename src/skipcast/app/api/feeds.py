"""Routes that add, list, update and remove feeds."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from skipcast.app.api import Services, get_urls
from skipcast.app.container import Container
from skipcast.app.feeds.subscriptions import FeedUpdate, NewFeed
from skipcast.app.runtime.errors import require_resource
from skipcast.app.store.feeds import Feed, Options
from skipcast.app.store.listeners import Subscription

router = APIRouter(tags=["feeds"])


class FeedView(Options):
    id: str
    title: str
    author: str
    host: str = Field(description="The publisher's host name. The URL is omitted, as it may contain credentials.")
    feed_url: str | None = Field(description="The first listener's URL; null if the feed has no listener.")
    error: str | None = Field(description="Why the last poll failed, or what it omitted; otherwise null.")


class FeedList(BaseModel):
    feeds: list[FeedView]


@router.post("/feeds", status_code=201)
async def add_feed(new_feed: NewFeed, services: Services, request: Request) -> FeedView:
    """Subscribe to `url`. If the feed exists, return it, updated with the options set in the request."""
    options = _extract_options(new_feed)
    subscription = await services.subscriptions.subscribe_listener(new_feed.url, new_feed.listener, options)
    await services.subscriptions.update_options(subscription.feed.id, options)
    return _build_view(services, request, services.subscriptions.get_feed(subscription.feed.id), subscription)


@router.get("/feeds")
async def list_feeds(services: Services, request: Request) -> FeedList:
    return FeedList(feeds=[_build_view(services, request, feed) for feed in services.subscriptions.list_feeds()])


@router.get("/feeds/{feed_id}")
async def get_feed(feed_id: str, services: Services, request: Request) -> FeedView:
    return _build_view(services, request, services.subscriptions.get_feed(feed_id))


@router.patch("/feeds/{feed_id}", name="change_feed")
async def update_feed(feed_id: str, update: FeedUpdate, services: Services, request: Request) -> FeedView:
    """Update the fields set in the request. Stored evidence is decoded again; nothing is transcribed again."""
    if update.url is not None:
        await services.subscriptions.change_feed_url(feed_id, update.url)
    await services.subscriptions.update_options(feed_id, _extract_options(update))
    return await get_feed(feed_id, services, request)


@router.post("/feeds/{feed_id}/refresh")
async def refresh_feed(feed_id: str, services: Services, request: Request) -> FeedView:
    """Poll the publisher's feed immediately."""
    return _build_view(services, request, await services.subscriptions.refresh_feed(feed_id))


@router.delete("/feeds/{feed_id}", status_code=204)
async def remove_feed(feed_id: str, services: Services) -> None:
    """Remove the feed with its audio and its corrections. This invalidates its URLs."""
    services.subscriptions.remove_feed(feed_id)


@router.get("/feeds/{feed_id}/cover", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
async def get_cover(feed_id: str, services: Services, thumbnail: bool = False) -> Response:
    """Return the feed's cover with the Skipcast badge, as JPEG."""
    cover = await services.covers.get_cover(services.subscriptions.get_feed(feed_id), thumbnail)
    headers = {"Cache-Control": "private, max-age=86400"}
    return Response(require_resource(cover, "cover"), headers=headers, media_type="image/jpeg")


def _extract_options(body: Options) -> Options:
    return Options(**body.model_dump(include=set(Options.model_fields), exclude_unset=True))


def _build_view(
    services: Container, request: Request, feed: Feed, subscription: Subscription | None = None
) -> FeedView:
    urls = get_urls(request, subscription or services.subscriptions.find_subscription(feed.id, None))
    feed_url, options = urls.feed_url if urls else None, feed.options.model_dump()
    return FeedView(
        id=feed.id, title=feed.title, author=feed.author, host=feed.host, feed_url=feed_url, error=feed.error, **options
    )
