"""Corrections to an episode's cuts, and the labels derived from corrections and host markers."""

from fastapi import APIRouter
from pydantic import BaseModel

from skipcast.app.analysis.correction_models import CorrectionRequest, CorrectionView, LabelledEpisode
from skipcast.app.api import Requester, Services

router = APIRouter(tags=["corrections"])


class CorrectionList(BaseModel):
    corrections: list[CorrectionView]


class LabelledList(BaseModel):
    episodes: list[LabelledEpisode]


@router.get("/feeds/{feed_id}/corrections")
async def list_feed_corrections(feed_id: str, services: Services) -> CorrectionList:
    """List the corrections of all the feed's episodes, oldest first."""
    return CorrectionList(
        corrections=services.corrections.list_feed_corrections(services.subscriptions.get_feed(feed_id).id)
    )


@router.get("/episodes/{episode_id}/corrections")
async def list_corrections(episode_id: str, services: Services) -> CorrectionList:
    """List the episode's corrections, oldest first. Times refer to the download that was corrected."""
    episode = services.episodes.get_episode(episode_id)
    return CorrectionList(corrections=services.corrections.list_episode_corrections(episode.id))


@router.post("/episodes/{episode_id}/corrections", status_code=201, name="correct")
async def add_correction(
    episode_id: str, correction: CorrectionRequest, requester: Requester, services: Services
) -> CorrectionView:
    """Add a shared correction, which also applies to matching audio in later episodes, and rebuild the edition."""
    return await services.corrections.add_correction(requester, episode_id, correction)


@router.post("/episodes/{episode_id}/corrections/{correction_id}/approve", name="approve")
async def approve_correction(
    episode_id: str, correction_id: str, requester: Requester, services: Services
) -> CorrectionView:
    """Share a correction that was made through a review link, so that it applies to every listener."""
    return await services.corrections.approve_correction(requester, episode_id, correction_id)


@router.delete("/episodes/{episode_id}/corrections/{correction_id}", status_code=204, name="undo")
async def undo_correction(episode_id: str, correction_id: str, requester: Requester, services: Services) -> None:
    """Undo a correction, in this episode and in the episodes that matched its fingerprint."""
    await services.corrections.undo_correction(requester, episode_id, correction_id)


@router.get("/labels")
async def list_labels(services: Services) -> LabelledList:
    """List the ready episodes that have a correction or a host's marker, each with all its ads."""
    return LabelledList(episodes=await services.corrections.list_labelled_episodes())
