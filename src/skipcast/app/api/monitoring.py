"""Routes for monitoring: overview, alerts and metrics."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from skipcast.app.api import Services, get_base_url
from skipcast.app.operations.alerts import Alert
from skipcast.app.operations.overview import Overview

router = APIRouter(tags=["overview"])


class AlertList(BaseModel):
    troubles: list[Alert]


@router.get("/overview")
async def get_overview(services: Services, request: Request) -> Overview:
    return services.overview.build_overview(get_base_url(request))


@router.get("/troubles", name="list_troubles")
async def list_alerts(services: Services) -> AlertList:
    """List the active alerts."""
    return AlertList(troubles=list(services.alerts.iter_alerts()))


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(services: Services) -> Response:
    """Return the metrics in Prometheus's text format."""
    from skipcast.app.api.metrics import render_metrics  # Lazy import: most servers are never scraped.

    return Response(render_metrics(services), media_type="text/plain; version=0.0.4; charset=utf-8")
