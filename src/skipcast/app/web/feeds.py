"""Pages for the list of shows, and for a show's episodes and settings."""

import math
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from skipcast.app.analysis.ingestion import Reanalysis
from skipcast.app.api import ListenerName, Requester, Services, feeds, get_urls
from skipcast.app.store.feeds import Options
from skipcast.app.web.rendering import build_redirect_response, render_page, validate_form
from skipcast.app.web.subscribing import build_subscribe_links

router = APIRouter()
router.add_api_route("/shows/{feed_id}/cover", feeds.get_cover)

PAGE_SIZE = 50


@router.get("/shows")
async def list_feeds(services: Services, request: Request) -> Response:
    latest_dates = services.subscriptions.get_latest_dates()
    return render_page(request, "shows.html", feeds=services.subscriptions.list_feeds(), latest_dates=latest_dates)


@router.get("/shows/{feed_id}")
async def show_feed(
    feed_id: str,
    services: Services,
    request: Request,
    listener: ListenerName = None,
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
) -> Response:
    subscription = services.subscriptions.find_subscription(feed_id, listener)
    urls = get_urls(request, subscription)
    episode_list = await services.episodes.list_views(feed_id, urls, (page - 1) * PAGE_SIZE, PAGE_SIZE)
    return render_page(
        request,
        "show.html",
        feed=services.subscriptions.get_feed(feed_id),
        links=urls and build_subscribe_links(request, urls.feed_url, urls.subscription.token),
        listener=listener,
        subscription=subscription,
        subscribers=services.subscriptions.list_subscribers(feed_id),
        episode_list=episode_list,
        page=page,
        page_count=math.ceil(episode_list.total / PAGE_SIZE),
        worker_count=services.workers.ready_count,
    )


@router.get("/shows/{feed_id}/settings")
async def show_settings(feed_id: str, services: Services, request: Request) -> Response:
    feed = services.subscriptions.get_feed(feed_id)
    return render_page(request, "settings.html", feed=feed, default_mtbfp=services.settings.mtbfp)


@router.post("/shows/{feed_id}/settings")
async def save_settings(feed_id: str, services: Services, request: Request) -> Response:
    form = await request.form()
    text_field_names = ("prefetch", "mtbfp", "treatment", "user_agent")
    text_fields = {name: str(form.get(name, "")).strip() or None for name in text_field_names}
    checkbox_fields = {name: name in form for name in ("ready_only", "other_languages")}
    options = validate_form(Options, kinds=form.getlist("kinds"), **text_fields, **checkbox_fields)
    await services.subscriptions.update_options(feed_id, options)
    return build_redirect_response(request, f"ui/shows/{feed_id}", done="saved")


@router.post("/shows/{feed_id}/url")
async def change_feed_url(
    feed_id: str, services: Services, request: Request, url: Annotated[str, Form(max_length=4096)] = ""
) -> Response:
    await services.subscriptions.change_feed_url(feed_id, url)
    return build_redirect_response(request, f"ui/shows/{feed_id}", done="saved")


@router.post("/shows/{feed_id}/refresh")
async def refresh_feed(feed_id: str, services: Services, request: Request, listener: ListenerName = None) -> Response:
    feed = await services.subscriptions.refresh_feed(feed_id)
    return build_redirect_response(
        request, f"ui/shows/{feed_id}", listener=listener, done=None if feed.error else "refreshed"
    )


@router.post("/shows/{feed_id}/remove")
async def remove_feed(feed_id: str, services: Services, request: Request) -> Response:
    services.subscriptions.remove_feed(feed_id)
    return build_redirect_response(request, "ui/shows", done="removed")


@router.post("/episodes/{episode_id}/analyse")
async def analyse_episode(
    episode_id: str,
    requester: Requester,
    services: Services,
    request: Request,
    again: Annotated[Reanalysis | None, Form()] = None,
) -> Response:
    """Queue an analysis. Operator only: review links are shareable, and a new download invalidates all editions."""
    await services.episodes.request_analysis(episode_id, again)
    return build_redirect_response(request, f"ui/episodes/{episode_id}", listener=requester and requester.listener.name)
