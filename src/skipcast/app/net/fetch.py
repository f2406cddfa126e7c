"""GET requests to publishers. Errors name the host and never the URL, which may contain credentials."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy
from importlib.metadata import version

import httpx2

from skipcast.app.net.address_policy import AddressPolicy, GuardedTransport
from skipcast.core.errors import FetchError, LimitError

USER_AGENT = f"Skipcast/{version('skipcast')} (self-hosted podcast proxy)"
MAX_REDIRECTS = 20
TIMEOUT_SECONDS = 30

_HINT_BY_STATUS = {
    401: " Check the credentials in the feed's URL.",
    403: " Try another User-Agent for this feed.",
    404: " The URL was not found.",
    410: " The resource was permanently removed.",
    429: " The rate limit was exceeded; try again later.",
} | dict.fromkeys((500, 502, 503, 504), " This is a server error; try again later.")


class Fetcher:
    def __init__(self, policy: AddressPolicy) -> None:
        self.client = httpx2.AsyncClient(
            transport=GuardedTransport(policy),
            headers={"Accept-Encoding": "gzip"},
            # Reject all cookies, so that one feed's session is not sent with another's requests.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
        )

    @asynccontextmanager
    async def open_url(
        self, url: str, feed_url: str, user_agent: str | None, headers: Mapping[str, str]
    ) -> AsyncIterator[httpx2.Response]:
        """Yield the response with its body unread. Credentials in `feed_url` are sent only to that URL's host."""
        host = "The host"
        try:
            parsed_feed_url, target_url = _parse_url(feed_url), _parse_url(url)
            request = self.client.build_request("GET", target_url, headers=headers)
            request.headers["User-Agent"] = user_agent or USER_AGENT
            redirect_history: list[httpx2.Response] = []
            while len(redirect_history) <= MAX_REDIRECTS:
                host = _parse_url(request.url).host
                credentials_url = (
                    parsed_feed_url
                    if is_same_site(parsed_feed_url, request.url) and not request.url.userinfo
                    else request.url
                )
                request.headers.pop("Authorization", None)
                auth = (
                    httpx2.BasicAuth(credentials_url.username, credentials_url.password)
                    if credentials_url.userinfo
                    else None
                )
                # Follow redirects manually, because httpx2 would read their bodies without a size limit.
                response = await self.client.send(request, auth=auth, stream=True)
                try:
                    if response.next_request is None:
                        response.history = redirect_history
                        _check_status(response)
                        yield response
                        return
                finally:
                    await response.aclose()
                redirect_history.append(response)
                request = response.next_request
            raise FetchError(f"{host} redirected more than {MAX_REDIRECTS} times.")
        except httpx2.TimeoutException as error:
            raise FetchError(f"{host} timed out after {TIMEOUT_SECONDS} s.") from error
        except httpx2.ConnectError as error:
            raise FetchError(f"The connection to {host} failed ({error}).") from error
        except (httpx2.HTTPError, httpx2.InvalidURL, zlib.error) as error:
            message = f"{host} closed the connection or sent an invalid response ({type(error).__name__})."
            raise FetchError(message) from None

    async def fetch_bytes(
        self, url: str, feed_url: str, user_agent: str | None, max_bytes: int, timeout_seconds: float
    ) -> bytes:
        """Return the response body of `url`: at most `max_bytes`, received within `timeout_seconds`."""
        try:
            async with asyncio.timeout(timeout_seconds), self.open_url(url, feed_url, user_agent, {}) as response:
                return b"".join([chunk async for chunk in iter_body(response, max_bytes)])
        except TimeoutError as error:
            raise FetchError(f"The download timed out after {timeout_seconds:g} s.") from error


async def iter_body(response: httpx2.Response, max_bytes: int) -> AsyncIterator[bytes]:
    """Yield the decoded body, up to `max_bytes`. httpx2's built-in decompression has no size limit."""
    encoding, received_bytes = response.headers.get("Content-Encoding", "").lower(), 0
    decompressor = zlib.decompressobj(zlib.MAX_WBITS | 32) if encoding in ("gzip", "deflate") else None
    async for raw_chunk in response.aiter_raw():
        chunk = decompressor.decompress(raw_chunk, max_bytes - received_bytes + 1) if decompressor else raw_chunk
        received_bytes += len(chunk)
        if max(received_bytes, get_declared_size(response) or 0) > max_bytes:
            raise LimitError(f"The file on {response.url.host} exceeds the limit of {max_bytes >> 20} MB.")
        yield chunk
        if decompressor and decompressor.eof:  # zlib would buffer trailing data without limit.
            return


def get_declared_size(response: httpx2.Response) -> int | None:
    content_length = response.headers.get("Content-Length", "")
    is_unencoded = response.headers.get("Content-Encoding", "identity") == "identity"
    return int(content_length) if content_length.isdecimal() and is_unencoded else None


def is_same_site(origin_url: httpx2.URL, url: httpx2.URL) -> bool:
    """Return whether `url` may receive the credentials of `origin_url`: same host and port, and no HTTPS downgrade."""
    return (origin_url.host, origin_url.port) == (url.host, url.port) and url.scheme in (origin_url.scheme, "https")


def _parse_url(url: str | httpx2.URL) -> httpx2.URL:
    try:
        parsed_url = httpx2.URL(url)
        if parsed_url.scheme in ("http", "https") and parsed_url.host and (parsed_url.port or 0) < 2**16:
            return parsed_url
    except httpx2.InvalidURL, UnicodeError:
        pass
    raise FetchError("The address is not a valid http or https URL.")


def _check_status(response: httpx2.Response) -> None:
    status_code = response.status_code
    is_conditional = "If-None-Match" in response.request.headers or "If-Modified-Since" in response.request.headers
    expected_statuses = [
        200,
        *([304] if is_conditional else []),
        *([206, 416] if "Range" in response.request.headers else []),
    ]
    if status_code not in expected_statuses:
        retry_after = response.headers.get("Retry-After", "")
        message = f"{response.url.host} returned HTTP {status_code}.{_HINT_BY_STATUS.get(status_code, '')}"
        seconds = float(retry_after) if retry_after.isdecimal() else None
        raise FetchError(message, retry_after=seconds or 0, retry_after_seconds=seconds)
