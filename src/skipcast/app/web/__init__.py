"""The HTML pages. They call the same services as the REST API, and add only forms and labels."""

from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from skipcast.app.web import add_feed, api_reference, episode, feeds, listeners, overview, reports, signin, subscribing
from skipcast.reporting import formats

PAGE_PATH_PREFIXES = ("/ui/", "/r/", "/s/")


def add_pages(app: FastAPI) -> None:
    stylesheet_path = Path(formats.__file__).parent / "templates/report.css"
    app.add_route("/static/report.css", lambda _: FileResponse(stylesheet_path), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for router in (signin.router, subscribing.router):
        app.include_router(router, include_in_schema=False)
    app.include_router(episode.router, prefix=episode.REVIEW_PATH, include_in_schema=False)
    csrf_check = [Depends(signin.verify_csrf_token)]
    app.include_router(episode.router, prefix=episode.OPERATOR_PATH, include_in_schema=False, dependencies=csrf_check)
    app.include_router(signin.sign_out_router, prefix="/ui", include_in_schema=False, dependencies=csrf_check)
    for module in (feeds, add_feed, listeners, overview, reports, api_reference):
        app.include_router(module.router, prefix="/ui", include_in_schema=False, dependencies=csrf_check)
