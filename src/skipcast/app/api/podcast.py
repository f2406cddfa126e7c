"""Routes that serve feeds and audio to podcast apps. The token in the path identifies the listener."""

import asyncio
from functools import partial
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from skipcast.app.api import Services, get_base_url
from skipcast.app.container import Container
from skipcast.app.http import compression, ranges
from skipcast.app.http.urls import SubscriptionUrls
from skipcast.app.runtime.errors import require_resource
from skipcast.app.store.listeners import Subscription

MAX_FEED_AGE_SECONDS = 5 * 60  # A request for an older feed triggers a poll.
POLL_TIMEOUT_SECONDS = 3.0
READ_METHODS = ["GET", "HEAD"]

# The documents are third-party content, and browsers run scripts in XML and HTML.
SANDBOX_HEADERS = {
    "Cache-Control": "private, no-cache",
    "Content-Security-Policy": "sandbox",
    "X-Content-Type-Options": "nosniff",
}

router = APIRouter(include_in_schema=False)


@router.api_route("/f/{token}/feed.xml", methods=READ_METHODS)
async def get_feed(token: str, services: Services, request: Request) -> Response:
    feed = get_subscription(services, token).feed
    if request.method == "GET" and services.poller.is_feed_stale(feed, MAX_FEED_AGE_SECONDS):
        await asyncio.wait([services.poller.start_poll(feed)], timeout=POLL_TIMEOUT_SECONDS)
    urls = SubscriptionUrls(_quote_base_url(request), get_subscription(services, token))
    etag, document = await services.renderer.render_feed(urls, partial(_is_feed_cached, request))
    return await _build_feed_response(request, etag, document)


@router.api_route("/f/{token}/all.xml", methods=READ_METHODS)
async def get_combined_feed(token: str, services: Services, request: Request) -> Response:
    listener = require_resource(services.listeners.find_listener_by_token(token), "feed")
    is_cached = partial(_is_feed_cached, request)
    etag, document = await services.renderer.render_combined_feed(_quote_base_url(request), listener, is_cached)
    return await _build_feed_response(request, etag, document)


@router.api_route("/f/{token}/{name}.{extension}", methods=READ_METHODS)
async def get_audio(token: str, name: str, services: Services, request: Request) -> Response:
    answer_request = services.delivery.answer_head if request.method == "HEAD" else services.delivery.answer_get
    return await answer_request(services.editions.parse_request(token, name), request.headers)


def _quote_base_url(request: Request) -> str:
    """Percent-encode the base URL, which may come from the Host header and is inserted unescaped into markup."""
    return quote(get_base_url(request), safe=":/@[]%")


def _is_feed_cached(request: Request, etag: str) -> bool:
    return ranges.is_not_modified(request.headers, compression.select_etag(request.headers, etag))


async def _build_feed_response(request: Request, etag: str, document: bytes | None) -> Response:
    headers = SANDBOX_HEADERS | {"ETag": compression.select_etag(request.headers, etag), "Vary": "Accept-Encoding"}
    if document is None:
        return Response(status_code=304, headers=headers)
    if compression.accepts_gzip(request.headers):
        document, headers["Content-Encoding"] = await compression.compress_document(etag, document), "gzip"
    return Response(document, headers=headers, media_type="application/rss+xml; charset=utf-8")


def get_subscription(services: Container, token: str) -> Subscription:
    return require_resource(services.subscriptions.find_subscription_by_token(token), "feed")
