"""Support for a reverse proxy's path prefix, which the proxy may forward or strip."""

from urllib.parse import quote, unquote, urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from skipcast.core.errors import SkipcastError

RESERVED_PATH_SEGMENTS = (
    *("f", "r", "s", "ui", "static", "docs", "openapi.json", "health", "metrics", "troubles", "work"),
    *("feeds", "episodes", "listeners", "labels", "search", "imports", "overview", "reports"),
)


class PrefixMiddleware:
    """Strips `prefix` from each request path, and redirects paths that have a trailing slash."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._app
        if scope["type"] == "http":
            if f"{scope['path']}/".startswith(f"{self._prefix}/"):
                scope = {**scope, "path": scope["path"].removeprefix(self._prefix) or "/"}
            if scope["path"] != "/" and scope["path"].endswith("/"):
                # Starlette's built-in redirect uses the internal host and path, not the client's.
                redirect_url = get_relative_root(HTTPConnection(scope)) + quote(scope["path"].strip("/"))
                query = scope["query_string"].decode("latin-1")
                handler = RedirectResponse(f"{redirect_url}?{query}" if query else redirect_url)
        await handler(scope, receive, send)


def parse_prefix(base_url: str | None) -> str:
    prefix = unquote(urlsplit(base_url or "").path)
    if (segment := prefix.lstrip("/").partition("/")[0]) in RESERVED_PATH_SEGMENTS:
        raise SkipcastError(f"The path /{segment} is reserved by Skipcast. Use a different path in the base URL.")
    return prefix


def get_relative_root(request: HTTPConnection) -> str:
    """Return the relative URL from `request` to the app's root. The result is valid under any path prefix."""
    return "../" * (request.scope["path"].count("/") - 1) or "./"
