"""Routes for reports on the ads of all analysed episodes."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from skipcast.app.analysis.ad_index import AirplaySelection, Selection
from skipcast.app.api import Services
from skipcast.reporting.airplay import Airplay
from skipcast.reporting.statistics import Analysis

router = APIRouter(prefix="/reports", tags=["reports"])


@router.get("/airplay", response_model=Airplay)
async def get_airplay(selection: Annotated[AirplaySelection, Query()], services: Services) -> Response:
    """Return each advertiser's airing times, durations and counts, newest episodes first."""
    return StreamingResponse(await services.ad_index.stream_airplay(selection, ".json"), media_type="application/json")


@router.get("/airplay.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
async def get_airplay_csv(selection: Annotated[AirplaySelection, Query()], services: Services) -> Response:
    """Return the airplay report as CSV, with one row per airing."""
    headers = {"Content-Disposition": 'attachment; filename="airplay.csv"'}
    return StreamingResponse(await services.ad_index.stream_airplay(selection, ".csv"), 200, headers, "text/csv")


@router.get("/analysis")
async def get_analysis(selection: Annotated[Selection, Query()], services: Services) -> Analysis:
    """Return statistics on the ads' share, count, position, duration and kind."""
    return await services.ad_index.build_analysis(selection)
