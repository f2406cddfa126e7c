"""Authentication middleware. It runs before routing, so every route that is not listed as public requires a token."""

from secrets import compare_digest

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from skipcast.app.http.body_limit import limit_body_size
from skipcast.app.http.prefix import get_relative_root
from skipcast.app.http.sessions import SESSION_COOKIE, SessionManager
from skipcast.app.http.throttle import THROTTLE_WINDOW_SECONDS, FailureThrottle, ThrottledError, get_client_address

PUBLIC_PATHS = ("/", "/docs", "/health", "/ui", "/ui/sign-in")
# Except for /static/, these are prefixes of listeners' URLs, whose routes verify the secret in the path.
PUBLIC_PREFIXES = ("/static/", "/f/", "/r/", "/s/")
MIN_UNTHROTTLED_TOKEN_BYTES = 32  # The length of a generated token.


class AuthMiddleware:
    """Requires a session cookie for the pages under /ui, and a Bearer token for all other private routes."""

    def __init__(self, app: ASGIApp, admin_token: str, worker_token: str, sessions: SessionManager) -> None:
        self._app, self._sessions = app, sessions
        self._admin_token, self._worker_token = admin_token.encode(), worker_token.encode()
        self._throttle = FailureThrottle()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        is_public = scope["path"] in PUBLIC_PATHS or scope["path"].startswith(PUBLIC_PREFIXES)
        error_response = None if is_public else self._check_credentials(HTTPConnection(scope))
        await (error_response or self._app)(scope, limit_body_size(scope, receive, is_public), send)

    def _check_credentials(self, request: HTTPConnection) -> Response | None:
        path = request.scope["path"]
        if path.startswith("/ui/"):
            is_signed_in = self._sessions.is_session_valid(request.cookies.get(SESSION_COOKIE, ""))
            return None if is_signed_in else RedirectResponse(get_relative_root(request) + "ui/sign-in", 303)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        try:
            if scheme.lower() == "bearer" and self._verify_token(request, token.strip().encode("latin-1")):
                return None
        except ThrottledError as error:
            return JSONResponse({"detail": str(error)}, 429, {"Retry-After": str(THROTTLE_WINDOW_SECONDS)})
        detail = "This endpoint requires the header `Authorization: Bearer TOKEN`, with the server's token."
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})

    def _verify_token(self, request: HTTPConnection, token: bytes) -> bool:
        """Return whether `token` authorises `request`, or raise ThrottledError.

        A throttled client must not learn that it guessed a short admin token, so even that token is refused. Other
        valid tokens are exempt, because behind a reverse proxy every client may have the same address.
        """
        is_admin = compare_digest(token, self._admin_token)
        is_worker = request.scope["path"].startswith("/work/") and compare_digest(token, self._worker_token)
        is_exempt = len(token) >= MIN_UNTHROTTLED_TOKEN_BYTES if is_admin else is_worker
        if is_exempt:
            return True
        self._throttle.check_limit(client_address := get_client_address(request))
        if not is_admin:
            self._throttle.record_failure(client_address)
        return is_admin
