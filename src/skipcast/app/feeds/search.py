"""Finds a show's feed in Apple's podcast directory, by name or by its Apple Podcasts link."""

import re
from urllib.parse import urlencode

from pydantic import BaseModel, Field, ValidationError

from skipcast.app.net.fetch import Fetcher
from skipcast.core.errors import FeedError, FetchError

MAX_RESPONSE_BYTES = 2 << 20
REQUEST_TIMEOUT_SECONDS = 15
MAX_RESULT_COUNT = 25
DEFAULT_COUNTRY = "us"  # Each country has its own catalogue.

_APPLE_LINK = re.compile(
    r"https?://(?:\w+\.)?(?:podcasts|itunes)\.apple\.com/(?:(?P<country>[a-z]{2})/)?[^?#]*?\bid(?P<id>\d+)/?(?:[?#]|$)",
    re.I,
)


class Found(BaseModel):
    title: str = Field("", validation_alias="collectionName")
    author: str = Field("", validation_alias="artistName")
    url: str = Field("", validation_alias="feedUrl")


class _DirectoryResponse(BaseModel):
    results: list[Found]


class PodcastDirectory:
    def __init__(self, base_url: str, fetcher: Fetcher) -> None:
        self._base_url, self._fetcher = base_url, fetcher

    async def search_shows(self, search_term: str, country: str = DEFAULT_COUNTRY) -> list[Found]:
        return await self._call_api(
            "search", term=search_term, media="podcast", limit=MAX_RESULT_COUNT, country=country
        )

    async def resolve_feed_url(self, url: str) -> str:
        """Return the feed URL for an Apple Podcasts link, and any other `url` unchanged."""
        if not (match := _APPLE_LINK.match(url)):
            return url
        country = match["country"] or DEFAULT_COUNTRY
        if not (shows := await self._call_api("lookup", id=match["id"], entity="podcast", country=country)):
            raise FeedError("Apple lists no public feed for this show. The show may be subscriber-only.")
        return shows[0].url

    async def _call_api(self, endpoint: str, **params: object) -> list[Found]:
        url = f"{self._base_url}/{endpoint}?{urlencode(params)}"
        try:
            body = await self._fetcher.fetch_bytes(url, url, None, MAX_RESPONSE_BYTES, REQUEST_TIMEOUT_SECONDS)
            return [show for show in _DirectoryResponse.model_validate_json(body).results if show.url]
        except (FetchError, ValidationError) as error:
            cause = f" {error}" if isinstance(error, FetchError) else ""
            raise FetchError(f"The Apple directory request failed.{cause} Add the feed by URL instead.") from error
