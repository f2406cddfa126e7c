"""Sign-in, sign-out and CSRF protection."""

from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from skipcast.app.api import Services
from skipcast.app.container import Container
from skipcast.app.http.sessions import SESSION_COOKIE, SESSION_TTL_SECONDS
from skipcast.app.http.throttle import THROTTLE_WINDOW_SECONDS, ThrottledError, get_client_address
from skipcast.app.web.rendering import build_redirect_response, render_page

router = APIRouter()
sign_out_router = APIRouter()

MAX_FORM_FIELDS = 20_000  # The listener form has one field per show.
EXPIRED_LINK_MESSAGE = "The sign-in link has expired. Enter the token, or restart the server for a new link."


async def verify_csrf_token(services: Services, request: Request) -> None:
    """Reject a form without the session's CSRF token. SameSite cookies still reach other ports and subdomains."""
    if request.method != "GET":
        csrf_token = (await request.form(max_fields=MAX_FORM_FIELDS)).get("csrf")
        if not (
            isinstance(csrf_token, str)
            and services.sessions.is_csrf_token_valid(request.cookies[SESSION_COOKIE], csrf_token)
        ):
            raise HTTPException(403, "The form's CSRF token is missing or invalid. Reload the page and resubmit.")


@router.get("/")
async def redirect_root(services: Services) -> Response:
    """Redirect to an absolute path: after a proxy strips its prefix, the trailing slash is unknown."""
    return RedirectResponse(f"{urlsplit(services.settings.base_url or '').path}/ui/shows", 303)


@router.get("/ui")
async def redirect_ui_root(request: Request) -> Response:
    return build_redirect_response(request, "ui/shows")


@router.get("/docs")
async def redirect_docs_path(request: Request) -> Response:
    return build_redirect_response(request, "ui/api")


@router.get("/ui/sign-in")
async def handle_sign_in_link(services: Services, request: Request, code: str = "") -> Response:
    if services.sessions.is_session_valid(request.cookies.get(SESSION_COOKIE, "")):
        return build_redirect_response(request, "ui/shows")
    if not code:
        return render_page(request, "sign_in.html")
    return _attempt_sign_in(services, request, EXPIRED_LINK_MESSAGE, code=code)


@router.post("/ui/sign-in")
async def handle_sign_in_form(services: Services, request: Request, token: Annotated[str, Form()] = "") -> Response:
    return _attempt_sign_in(services, request, "The admin token is invalid.", token=token.strip())


@sign_out_router.post("/sign-out")
async def handle_sign_out(services: Services, request: Request) -> Response:
    services.sessions.sign_out(request.cookies[SESSION_COOKIE])
    return _set_session_cookie(services, request, build_redirect_response(request, "ui/sign-in", done="left"), "")


def _attempt_sign_in(services: Container, request: Request, failure_message: str, **credentials: str) -> Response:
    try:
        session_token = services.sessions.sign_in(get_client_address(request), **credentials)
    except ThrottledError as error:
        response = render_page(request, "sign_in.html", 429, error_message=str(error))
        response.headers["Retry-After"] = str(THROTTLE_WINDOW_SECONDS)
        return response
    if not session_token:
        return render_page(request, "sign_in.html", 403, error_message=failure_message)
    return _set_session_cookie(services, request, build_redirect_response(request, "ui/shows"), session_token)


def _set_session_cookie(services: Container, request: Request, response: Response, session_token: str) -> Response:
    base_url = urlsplit(services.settings.base_url or "")
    schemes = [request.url.scheme, request.headers.get("x-forwarded-proto")]
    is_https = "https" in schemes or (base_url.scheme == "https" and base_url.netloc == request.url.netloc)
    # Without a path, the browser scopes the cookie to /ui, under any prefix that a proxy adds.
    max_age = SESSION_TTL_SECONDS if session_token else 0
    response.set_cookie(
        SESSION_COOKIE, session_token, max_age, path=None, secure=is_https, httponly=True, samesite="lax"
    )
    return response
