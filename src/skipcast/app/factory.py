"""Creates the FastAPI application."""

import logging
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Literal

import anyio
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from skipcast.app.api import (
    attachments,
    corrections,
    discovery,
    episodes,
    evidence,
    feeds,
    listeners,
    mentions,
    monitoring,
    podcast,
    reports,
    workers,
)
from skipcast.app.container import Container
from skipcast.app.http.auth import AuthMiddleware
from skipcast.app.http.durability import DurabilityMiddleware
from skipcast.app.http.prefix import PrefixMiddleware, parse_prefix
from skipcast.app.net.address_policy import AddressPolicy
from skipcast.app.runtime.errors import NotFoundError
from skipcast.app.web import PAGE_PATH_PREFIXES, add_pages
from skipcast.app.web.rendering import render_page
from skipcast.core.errors import FetchError, SkipcastError, StorageFullError, format_first_error
from skipcast.core.settings import Settings

_REST_MODULES = (feeds, discovery, episodes, evidence, mentions, corrections, listeners, monitoring, reports)

# For the OpenAPI schema only: AuthMiddleware checks the token.
_BEARER = Depends(HTTPBearer(auto_error=False))

log = logging.getLogger(__name__)


def create_app(settings: Settings, policy: AddressPolicy | None = None) -> FastAPI:
    path_prefix = parse_prefix(settings.base_url)
    settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    admin_token, worker_token = _load_token(settings, "token"), _load_token(settings, "worker_token")
    services = Container(settings, policy or AddressPolicy(settings.allow_hosts))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await anyio.sleep(0)  # This imports anyio's backend, which would stall the first request for 60 ms.
        services.start_services()
        yield
        await services.stop_services()

    # FastAPI's documentation pages load scripts from a CDN, so /ui/api replaces them.
    app = FastAPI(
        title="Skipcast",
        version=version("skipcast"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        servers=[{"url": settings.base_url or "/"}],
    )
    app.state.services = services
    app.add_middleware(DurabilityMiddleware, wal=services.wal)
    app.add_middleware(AuthMiddleware, admin_token=admin_token, worker_token=worker_token, sessions=services.sessions)
    app.add_middleware(PrefixMiddleware, prefix=path_prefix)
    for module in _REST_MODULES:
        app.include_router(module.router, dependencies=[_BEARER])
    for module in (podcast, attachments, workers):
        app.include_router(module.router)
    add_pages(app)
    for error_type in (HTTPException, SkipcastError, sqlite3.OperationalError, RequestValidationError):
        app.add_exception_handler(error_type, _handle_error)
    return app


def _load_token(settings: Settings, token_name: Literal["token", "worker_token"]) -> str:
    """Read or create the token `token_name`. Reject an empty file, which would authenticate an empty token."""
    if not (token := settings.get_secret(token_name, create=True)):
        raise SkipcastError(f"{settings.data / token_name} is empty. Delete it, and a new token will be generated.")
    return token


async def _handle_error(request: Request, error: Exception) -> Response:
    http_error = _to_http_error(error, request.method)
    if not request.scope["path"].startswith(PAGE_PATH_PREFIXES):
        return JSONResponse({"detail": http_error.detail}, http_error.status_code, http_error.headers)
    response = render_page(request, "error.html", http_error.status_code, detail=http_error.detail)
    response.headers.update(http_error.headers or {})
    return response


def _to_http_error(error: Exception, method: str) -> HTTPException:
    match error:
        case HTTPException():
            return error
        case NotFoundError():
            return HTTPException(404, str(error))
        case StorageFullError():
            return HTTPException(507, str(error))
        case sqlite3.OperationalError():
            is_disk_full = error.sqlite_errorcode == sqlite3.SQLITE_FULL
            log.error("SQLite operation failed: %s", error, exc_info=None if is_disk_full else error)
            return HTTPException(507 if is_disk_full else 500, f"The database operation failed: {error}.")
        case RequestValidationError():  # FastAPI's default response echoes the input, which may contain credentials.
            return HTTPException(422, format_first_error(error.errors()))
    return HTTPException(502 if isinstance(error, FetchError) and method not in ("POST", "PATCH") else 422, str(error))
