"""The overview page: time saved, queue, workers and disk usage."""

from fastapi import APIRouter, Request, Response

from skipcast.app.api import Services, get_base_url
from skipcast.app.web.rendering import render_page

router = APIRouter()


@router.get("/overview")
async def show_overview(services: Services, request: Request) -> Response:
    overview = services.overview.build_overview(get_base_url(request))
    return render_page(request, "overview.html", overview=overview, alerts=list(services.alerts.iter_alerts()))
