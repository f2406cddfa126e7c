"""Routes for episodes, their ads and their editions."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from skipcast.app.analysis.episodes import EpisodeList, EpisodeView
from skipcast.app.analysis.ingestion import Reanalysis
from skipcast.app.api import ListenerName, Requester, Services, get_urls
from skipcast.app.runtime.errors import require_resource
from skipcast.core.result import Result

router = APIRouter(tags=["episodes"])


class EditionChoice(BaseModel):
    uncut: bool = Field(False, description="Whether to serve the original audio, including its ads.")


@router.get("/feeds/{feed_id}/episodes")
async def list_episodes(
    feed_id: str,
    services: Services,
    request: Request,
    listener: ListenerName = None,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int | None, Query(ge=1, le=10**9)] = None,
) -> EpisodeList:
    """List the feed's episodes, newest first."""
    urls = get_urls(request, services.subscriptions.find_subscription(feed_id, listener))
    return await services.episodes.list_views(feed_id, urls, offset, limit)


@router.get("/episodes/{episode_id}")
async def get_episode(episode_id: str, requester: Requester, services: Services, request: Request) -> EpisodeView:
    return services.episodes.get_view(episode_id, get_urls(request, requester))


@router.get("/episodes/{episode_id}/ads")
async def get_ads(
    episode_id: str,
    services: Services,
    listener: Annotated[str | None, Query(description="Apply this listener's ad kinds and corrections.")] = None,
) -> Result:
    """Return the episode's ads; during analysis, only the finalised ones. This queues no analysis."""
    feed_id = services.episodes.get_episode(episode_id).feed_id
    subscription = None if listener is None else services.subscriptions.find_subscription(feed_id, listener)
    return await services.episodes.get_ads(episode_id, subscription)


@router.post("/episodes/{episode_id}/analyse", status_code=202, name="analyse")
async def analyse_episode(episode_id: str, services: Services, again: Reanalysis | None = None) -> Result:
    """Queue a new or failed episode. `again` reanalyses a ready one, from its stored audio or a new download."""
    await services.episodes.request_analysis(episode_id, again)
    return await services.episodes.get_ads(episode_id)


@router.post("/episodes/{episode_id}/edition", name="cut_again")
async def request_edition(
    episode_id: str, edition_choice: EditionChoice, requester: Requester, services: Services, request: Request
) -> EpisodeView:
    """Rebuild the listener's edition with the current cuts, or none if `uncut`. A served one gets a new URL."""
    subscription = require_resource(requester, "listener of this feed")
    await services.corrections.request_new_edition(subscription, episode_id, edition_choice.uncut)
    return services.episodes.get_view(episode_id, get_urls(request, subscription))
