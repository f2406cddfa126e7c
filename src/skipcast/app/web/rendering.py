"""Template rendering. Output is escaped, and the CSP allows only same-origin script and style files."""

from importlib.metadata import version
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, ValidationError

from skipcast.app.http.prefix import get_relative_root
from skipcast.app.http.sessions import SESSION_COOKIE
from skipcast.app.web import labels
from skipcast.core.errors import SkipcastError, format_first_error
from skipcast.core.templating import create_template_environment

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
PAGE_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


def render_page(request: Request, template_name: str, status_code: int = 200, **context: object) -> HTMLResponse:
    """Render `template_name`. Listeners' pages have no navigation, even when the operator is signed in."""
    path, sessions = request.scope["path"], request.app.state.services.sessions
    is_operator = path.startswith("/ui/") and path != "/ui/sign-in"
    default_context = {
        "root": get_relative_root(request),
        "is_operator": is_operator,
        "csrf_token": sessions.get_csrf_token(request.cookies[SESSION_COOKIE]) if is_operator else "",
        "notice": labels.NOTICES.get(request.query_params.get("done", "")),
        "error_message": None,
    }
    return HTMLResponse(
        _templates.get_template(template_name).render(default_context | context), status_code, PAGE_HEADERS
    )


def validate_form[Model: BaseModel](model: type[Model], **fields: object) -> Model:
    """Return `fields` as an instance of `model`, or raise SkipcastError with the first validation error."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise SkipcastError(f"The form is invalid. {format_first_error(error.errors())}.") from None


def build_link(request: Request, path: str, **query: object) -> str:
    return get_relative_root(request) + path + build_query(**query)


def build_redirect_response(request: Request, path: str, **query: object) -> RedirectResponse:
    return RedirectResponse(build_link(request, path, **query), 303, PAGE_HEADERS)


def build_query(**query: object) -> str:
    params = {name: value for name, value in query.items() if value is not None}
    return f"?{urlencode(params)}" if params else ""


_templates = create_template_environment(__package__)
_filters = (labels.format_time, labels.format_duration, labels.format_date, labels.format_count)
_templates.filters |= {function.__name__: function for function in _filters}
_templates.globals |= {"labels": labels, "build_query": build_query, "version": version("skipcast")}
