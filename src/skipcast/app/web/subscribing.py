"""Subscription links for podcast apps, and the page that a QR code opens to show them."""

from dataclasses import dataclass
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from skipcast.app.api import Services, discovery, get_base_url
from skipcast.app.http.reachability import Reachability, get_reachability
from skipcast.app.http.urls import SubscriptionUrls, get_combined_feed_url
from skipcast.app.runtime.errors import require_resource
from skipcast.app.web.rendering import render_page

router = APIRouter()

# Deep-link templates, by where the app fetches feeds. Apps open an address without a scheme as http, so `address` is
# an https URL in full, or an http URL without its scheme.
DEVICE_FETCH_APPS = {
    "Apple Podcasts": "podcast://{address}",
    "AntennaPod": "antennapod-subscribe://{address}",
    "Podcast Addict": "podcastaddict://{address}",
}
CLOUD_FETCH_APPS = {
    "Pocket Casts (iOS)": "pktc://subscribe/{address}",
    "Pocket Casts (Android)": "pktc://subscribe{https}/{schemeless}",
    "Overcast": "overcast://x-callback-url/add?url={quoted}",
}


@dataclass(frozen=True)
class SubscribeLinks:
    feed_url: str
    page_url: str
    reachability: Reachability

    @property
    def app_urls(self) -> dict[str, str]:
        templates = DEVICE_FETCH_APPS | (CLOUD_FETCH_APPS if self.reachability == "internet" else {})
        scheme, _, schemeless_url = self.feed_url.partition("://")
        url_variants = {
            "address": self.feed_url.removeprefix("http://"),
            "https": "https" if scheme == "https" else "",
            "schemeless": schemeless_url,
            "quoted": quote(self.feed_url, safe=""),
        }
        return {name: template.format(**url_variants) for name, template in templates.items()}

    @property
    def qr_code(self) -> str:
        """An SVG QR code of `page_url`. A camera app would open `feed_url` as raw XML."""
        import segno

        # Evaluating all eight masks would dominate the page's rendering time.
        qr_symbol = segno.make_qr(self.page_url, mask=2)
        return qr_symbol.svg_inline(border=3, light="#fff", omitsize=True, svgclass=None, lineclass=None)


def build_subscribe_links(request: Request, feed_url: str, token: str) -> SubscribeLinks:
    return SubscribeLinks(feed_url, f"{get_base_url(request)}/s/{token}", get_reachability(feed_url))


@router.get("/s/{token}")
async def show_subscribe_page(token: str, services: Services, request: Request) -> Response:
    """Render the links for a feed's or combined feed's `token`. The page exposes no more than that feed does."""
    if subscription := services.subscriptions.find_subscription_by_token(token):
        links = build_subscribe_links(request, SubscriptionUrls(get_base_url(request), subscription).feed_url, token)
        return render_page(request, "subscribe.html", feed=subscription.feed, links=links)
    listener = require_resource(services.listeners.find_listener_by_token(token), "link. It may have been revoked")
    subscriptions = services.subscriptions.list_subscriptions(listener)
    subscriptions = sorted(subscriptions, key=lambda subscription: subscription.feed.title.casefold())
    links = build_subscribe_links(request, get_combined_feed_url(get_base_url(request), listener), token)
    return render_page(request, "subscribe_all.html", token=token, subscriptions=subscriptions, links=links)


@router.get("/s/{token}/opml")
async def export_opml(token: str, services: Services, request: Request) -> Response:
    listener = require_resource(services.listeners.find_listener_by_token(token), "link")
    return await discovery.export_opml(listener.id, services, request)
