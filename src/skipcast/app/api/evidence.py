"""Routes for reviewing a cut: transcript, waveform and audio. Times are seconds in the original."""

import asyncio
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from skipcast.app.analysis.episodes import EpisodeTranscript
from skipcast.app.api import Services
from skipcast.app.http.ranges import AUDIO_HEADERS, FinishedEdition, build_audio_response
from skipcast.app.originals.state import Original
from skipcast.app.runtime.errors import require_resource
from skipcast.audio.cutting import cut_audio
from skipcast.audio.mp3.loudness import compute_waveform
from skipcast.core.errors import SkipcastError
from skipcast.core.spans import Span, subtract_spans

router = APIRouter(prefix="/episodes/{episode_id}", tags=["evidence"])

JOIN_CONTEXT_SECONDS = 6.0
_MP3_CONTENT: dict[str, object] = {"content": {"audio/mpeg": {}}}


class Waveform(BaseModel):
    start: float
    end: float
    levels: list[float] = Field(description="The estimated loudness of equal intervals, from 0 to 1.")


class OriginalSegment(NamedTuple):
    original: Original
    span: Span


async def _load_original(episode_id: str, services: Services) -> Original:
    original = await services.originals.load_original(episode_id)
    return require_resource(original if original and original.state != "downloading" else None, "download")


DownloadedOriginal = Annotated[Original, Depends(_load_original)]
Seconds = Annotated[float, Query(ge=0, allow_inf_nan=False)]


async def _parse_segment(original: DownloadedOriginal, start: Seconds = 0, end: Seconds = 10**6) -> OriginalSegment:
    await original.ensure_index()
    if (span := Span(start, min(end, original.index.duration))).duration < 0.1:
        raise SkipcastError(f"start={start} must be at least 0.1 s before end={span.end:.1f}.")
    return OriginalSegment(original, span)


RequestedSegment = Annotated[OriginalSegment, Depends(_parse_segment)]


@router.get("/transcript")
async def get_transcript(episode_id: str, services: Services) -> EpisodeTranscript:
    """Return the sentences transcribed so far."""
    return await services.episodes.get_transcript(episode_id)


@router.get("/waveform")
async def get_waveform(segment: RequestedSegment, count: Annotated[int, Query(ge=1, le=2000)] = 400) -> Waveform:
    """Return `count` loudness levels from `start` to `end`, by default for the whole episode."""
    levels = await asyncio.to_thread(compute_waveform, segment.original.index, segment.span, count)
    return Waveform(start=segment.span.start, end=segment.span.end, levels=levels)


@router.get("/original", response_class=FileResponse, responses={200: _MP3_CONTENT})
async def get_original(original: DownloadedOriginal) -> FileResponse:
    """Return the uncut download as MP3."""
    return FileResponse(original.path, headers=AUDIO_HEADERS)


@router.get("/clip", response_class=Response, responses={200: _MP3_CONTENT})
async def get_clip(segment: RequestedSegment, request: Request, join: bool = False) -> Response:
    """Return the audio from `start` to `end`, or with `join`, the surrounding audio with that span removed."""
    original, span = segment
    context_span = Span(span.start - JOIN_CONTEXT_SECONDS, span.end + JOIN_CONTEXT_SECONDS)
    full_span = Span(0, original.index.duration)
    removed_spans = subtract_spans(full_span, subtract_spans(context_span, [span]) if join else [span])
    if not subtract_spans(full_span, removed_spans):
        raise SkipcastError(f"The range {span.start:.1f} to {span.end:.1f} s leaves no audio for the clip.")
    edition = await asyncio.to_thread(cut_audio, original.index, removed_spans)
    etag = f'"{original.id}-{span.start}-{span.end}-{join}"'
    return build_audio_response(FinishedEdition(etag, original.path, edition), "GET", request.headers)
