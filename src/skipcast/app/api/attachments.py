"""Routes that serve covers, chapters and transcripts to podcast apps."""

from typing import Annotated, Literal

from fastapi import APIRouter, Path, Response
from fastapi.responses import RedirectResponse

from skipcast.app.api import Services
from skipcast.app.api.podcast import READ_METHODS, SANDBOX_HEADERS, get_subscription
from skipcast.app.runtime.errors import require_resource

router = APIRouter(include_in_schema=False)

# Web players fetch attachments cross-origin. The token in the URL is the only credential.
_CORS_HEADERS = SANDBOX_HEADERS | {"Access-Control-Allow-Origin": "*"}
_MEDIA_TYPES = {"vtt": "text/vtt", "json": "application/json"}

TranscriptSuffix = Literal["vtt", "srt", "json", "html", "txt"]


@router.api_route("/f/{token}/cover/{version}.jpg", methods=READ_METHODS)
async def get_cover(token: str, services: Services) -> Response:
    if not services.listeners.find_listener_by_token(token):
        feed = get_subscription(services, token).feed
        if cover := await services.covers.get_cover(feed):
            return Response(cover, 200, SANDBOX_HEADERS | {"Cache-Control": "max-age=86400"}, "image/jpeg")
        if public_url := services.covers.get_public_url(feed):
            return RedirectResponse(public_url, 302, SANDBOX_HEADERS)
    return Response(await services.covers.get_default_cover(), headers=SANDBOX_HEADERS, media_type="image/jpeg")


@router.api_route("/f/{token}/{name}/{version}/chapters.json", methods=READ_METHODS)
async def get_chapters(token: str, name: str, services: Services) -> Response:
    chapters = await services.attachments.render_chapters(services.editions.parse_request(token, name))
    return _build_response(require_resource(chapters, "chapter list"), "json")


@router.api_route("/f/{token}/{name}/{version}/transcript.vtt", methods=READ_METHODS)
async def get_generated_transcript(token: str, name: str, services: Services) -> Response:
    transcript = await services.attachments.render_generated_transcript(services.editions.parse_request(token, name))
    return _build_response(require_resource(transcript, "transcript"), "vtt")


@router.api_route("/f/{token}/{name}/{version}/transcript-{number}.{suffix}", methods=READ_METHODS)
async def get_transcript(
    token: str, name: str, number: Annotated[int, Path(ge=0)], suffix: TranscriptSuffix, services: Services
) -> Response:
    transcript = await services.attachments.render_publisher_transcript(
        services.editions.parse_request(token, name), number
    )
    return _build_response(require_resource(transcript, "transcript"), suffix)


def _build_response(text: str, suffix: str) -> Response:
    """Return `text` with the media type for `suffix`. HTML is sent as text/plain, so browsers do not render it."""
    return Response(text, 200, _CORS_HEADERS, _MEDIA_TYPES.get(suffix, "text/plain"))
