"""Pages for the airplay and analysis reports."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from skipcast.app.analysis.ad_index import AirplaySelection, Selection
from skipcast.app.api import Services, reports
from skipcast.app.container import Container
from skipcast.app.web.rendering import build_link, render_page
from skipcast.reporting.airplay import Airplay
from skipcast.reporting.formats import render_report_body
from skipcast.reporting.statistics import Analysis

DEFAULT_ROW_LIMIT = 50

router = APIRouter()
router.add_api_route("/airplay.csv", reports.get_airplay_csv)


@router.get("/airplay")
async def show_airplay(params: Annotated[AirplaySelection, Query()], services: Services, request: Request) -> Response:
    params = params.model_copy(update={"limit": params.limit or DEFAULT_ROW_LIMIT})
    return _render_report(services, request, params, await services.ad_index.build_airplay(params))


@router.get("/analysis")
async def show_analysis(params: Annotated[Selection, Query()], services: Services, request: Request) -> Response:
    return _render_report(services, request, params, await services.ad_index.build_analysis(params))


def _render_report(services: Container, request: Request, params: Selection, report: Airplay | Analysis) -> Response:
    filters = params.model_dump(exclude={"limit"})

    def build_report_link(link_type: str, key: str) -> str:
        if link_type == "episode":
            return build_link(request, f"ui/episodes/{key}")
        return build_link(request, "ui/airplay", **filters | {"advertiser": key})

    report_name, feeds = type(report).__name__, services.subscriptions.list_feeds()
    report_html = render_report_body(report, build_report_link)
    return render_page(request, "report.html", name=report_name, filters=filters, feeds=feeds, report_html=report_html)
