"""The route that finds mentions of a gazetteer's names in an episode's transcript."""

from pathlib import Path
from typing import Annotated

from anyio import to_process
from fastapi import APIRouter, HTTPException, Query

from skipcast.app.api import Services
from skipcast.core.errors import SkipcastError
from skipcast.entities.mentions import Mentions, find_mentions
from skipcast.entities.titles import FILM_CONTEXT_WORDS

router = APIRouter(tags=["episodes"])

UNFINISHED_NOTE = "The analysis is incomplete, so only the sentences transcribed so far were searched."
SKIMMED_NOTE = (
    "The episode was only skimmed, so most mentions are missing. "
    "POST /episodes/{id}/analyse?again=listen transcribes all the audio, if no listener or other job is waiting."
)


@router.get("/episodes/{episode_id}/mentions")
async def get_mentions(
    episode_id: str,
    services: Services,
    gazetteer: Annotated[
        str | None, Query(description="NAME for DATA/gazetteers/NAME.csv. Optional if only one file exists.")
    ] = None,
    cues: Annotated[str, Query(max_length=1000, description="Context words for the gazetteer's names.")] = "",
) -> Mentions:
    """Search the sentences transcribed so far for the names in `gazetteer`. This queues no analysis."""
    episode = services.episodes.get_episode(episode_id)
    gazetteer_path = _select_gazetteer(services.settings.data / "gazetteers", gazetteer)
    status, is_thorough = services.episodes.get_state(episode).status, services.episodes.is_fully_transcribed(episode)
    sentences = await services.originals.get_sentences(episode.original_id)
    notes = [UNFINISHED_NOTE] if status != "ready" else [] if is_thorough else [SKIMMED_NOTE]
    # In a thread, the search would hold the GIL and slow every download.
    mentions = await to_process.run_sync(find_mentions, sentences, gazetteer_path, cues or FILM_CONTEXT_WORDS)
    return Mentions(status=status, complete=not notes, mentions=mentions, notes=notes, error=episode.error)


def _select_gazetteer(gazetteer_directory: Path, name: str | None) -> Path:
    paths_by_name = {path.stem: path for path in sorted(gazetteer_directory.glob("*.[cC][sS][vV]"))}
    if not paths_by_name:
        raise SkipcastError(f"No gazetteer was found. Put a CSV file with a `name` column in {gazetteer_directory}.")
    if name is None and len(paths_by_name) > 1:
        raise SkipcastError(f"Choose a gazetteer with ?gazetteer=, from: {', '.join(paths_by_name)}.")
    if name is not None and name not in paths_by_name:
        raise HTTPException(404, f"The gazetteer was not found. Choose from: {', '.join(paths_by_name)}.")
    return paths_by_name[name or next(iter(paths_by_name))]
