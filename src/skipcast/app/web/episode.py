"""The episode page: under /ui for the operator, and under /r for one listener and one episode."""

from contextlib import suppress
from dataclasses import dataclass
from secrets import compare_digest
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response

from skipcast.app.analysis.correction_models import MIN_CORRECTION_SECONDS, CorrectionRequest
from skipcast.app.api import ListenerName, Services, evidence, get_urls
from skipcast.app.container import Container
from skipcast.app.http.urls import compute_review_key
from skipcast.app.runtime.errors import NotFoundError, require_resource
from skipcast.app.store.corrections import CorrectionAction
from skipcast.app.store.listeners import Subscription
from skipcast.app.web import labels, timeline
from skipcast.app.web.rendering import PAGE_HEADERS, build_link, build_redirect_response, render_page, validate_form
from skipcast.core.errors import AudioError, SkipcastError
from skipcast.core.result import get_cut_spans
from skipcast.core.spans import measure_coverage

OPERATOR_PATH = "/ui/episodes/{episode_id}"
REVIEW_PATH = "/r/{listener_id}/{episode_id}/{key}"


@dataclass(frozen=True)
class EpisodePage:
    request: Request
    episode_id: str
    subscription: Subscription | None
    path: str
    listener: str | None  # The `listener` query parameter, which the operator's links preserve.
    author_id: str | None = None  # The review link's listener, or None for the operator.

    def build_url(self, suffix: str = "", **query: object) -> str:
        return build_link(self.request, self.path + suffix, listener=self.listener, **query)

    def build_redirect(self, notice_key: str) -> Response:
        return build_redirect_response(self.request, self.path, listener=self.listener, done=notice_key)


async def _resolve_page(
    episode_id: str, services: Services, request: Request, listener: ListenerName = None
) -> EpisodePage:
    path_params, feed_id = request.path_params, services.episodes.get_episode(episode_id).feed_id
    if "key" not in path_params:
        subscription = services.subscriptions.find_subscription(feed_id, listener)
        return EpisodePage(request, episode_id, subscription, OPERATOR_PATH.format(**path_params)[1:], listener)
    for subscription in services.subscriptions.list_subscribers(feed_id):
        expected_key = compute_review_key(subscription, episode_id).encode()
        if subscription.listener.id == path_params["listener_id"] and compare_digest(
            expected_key, path_params["key"].encode()
        ):
            path = REVIEW_PATH.format(**path_params)[1:]
            return EpisodePage(request, episode_id, subscription, path, None, subscription.listener.id)
    raise NotFoundError("The review link is invalid or has been revoked.")


CurrentPage = Annotated[EpisodePage, Depends(_resolve_page)]

router = APIRouter(dependencies=[Depends(_resolve_page)])
router.add_api_route("/original", evidence.get_original)
router.add_api_route("/clip", evidence.get_clip)


@router.get("")
async def show_episode(page: CurrentPage, services: Services) -> Response:
    return await _render_episode(services, page)


@router.get("/waveform.svg")
async def render_waveform(segment: evidence.RequestedSegment) -> Response:
    svg = timeline.render_waveform_svg((await evidence.get_waveform(segment, timeline.COLUMN_COUNT)).levels)
    headers = PAGE_HEADERS | {"Cache-Control": "private, max-age=86400"}  # The URL contains the original's ID.
    return Response(svg, headers=headers, media_type="image/svg+xml")


@router.post("/corrections")
async def add_correction(
    page: CurrentPage,
    services: Services,
    action: Annotated[CorrectionAction, Form()],
    start: Annotated[str, Form()] = "",
    end: Annotated[str, Form()] = "",
    was: Annotated[list[float] | None, Form()] = None,
) -> Response:
    """Apply a correction. Except for `move`, the ad's exact boundaries in `was` override `start` and `end`."""
    try:
        time_bounds = was if was and action != "move" else [labels.parse_time(start), labels.parse_time(end)]
        if time_bounds[-1] - time_bounds[0] < MIN_CORRECTION_SECONDS:
            raise SkipcastError(f"The end of a cut must be at least {MIN_CORRECTION_SECONDS} s after its start.")
        correction = validate_form(CorrectionRequest, action=action, start=time_bounds[0], end=time_bounds[-1], was=was)
        await services.corrections.add_correction(page.subscription, page.episode_id, correction, page.author_id)
    except SkipcastError as error:
        return await _render_episode(services, page, 422, error_message=str(error))
    return page.build_redirect("corrected")


@router.post("/corrections/{correction_id}/undo")
async def undo_correction(correction_id: str, page: CurrentPage, services: Services) -> Response:
    await services.corrections.undo_correction(page.subscription, page.episode_id, correction_id, page.author_id)
    return page.build_redirect("undone")


@router.post("/corrections/{correction_id}/approve")
async def approve_correction(correction_id: str, page: CurrentPage, services: Services) -> Response:
    if page.author_id:
        raise SkipcastError("A review link cannot approve a correction.")
    await services.corrections.approve_correction(page.subscription, page.episode_id, correction_id)
    return page.build_redirect("corrected")


@router.post("/edition")
async def request_edition(page: CurrentPage, services: Services, uncut: Annotated[bool, Form()] = False) -> Response:
    subscription = require_resource(page.subscription, "listener of this feed")
    await services.corrections.request_new_edition(subscription, page.episode_id, uncut)
    return page.build_redirect("uncut" if uncut else "recut")


async def _render_episode(
    services: Container, page: EpisodePage, status_code: int = 200, **context: object
) -> Response:
    episode_id, subscription = page.episode_id, page.subscription
    original = await services.originals.load_original(episode_id)
    ad_result = await services.episodes.get_ads(episode_id, subscription)
    transcript = await services.episodes.get_transcript(episode_id)
    if original and original.state == "failed":
        with suppress(AudioError):
            await original.ensure_index()  # Manual cuts need the duration.
    is_playable = original and original.state != "downloading"
    duration = max(original.decoder.analysed_until, original.index.duration) if original and is_playable else 0
    return render_page(
        page.request,
        "episode.html",
        status_code,
        build_url=page.build_url,
        listener=page.listener,
        subscription=subscription,
        feed=services.subscriptions.get_feed(services.episodes.get_episode(episode_id).feed_id),
        episode=services.episodes.get_view(episode_id, get_urls(page.request, subscription)),
        result=ad_result,
        removed_seconds=measure_coverage(get_cut_spans(ad_result.ads)),
        original_id=original and original.id[:8],
        duration=duration,
        score_path=duration and timeline.build_score_path(transcript.sentences, duration),
        column_count=timeline.COLUMN_COUNT,
        ad_details=list(timeline.iter_ad_details(ad_result.ads, duration)) if duration else [],
        transcript=transcript,
        paragraphs=timeline.group_paragraphs(transcript.sentences, ad_result.ads),
        corrections=services.corrections.list_episode_corrections(episode_id, page.author_id),
        is_review=bool(page.author_id),
        worker_count=services.workers.ready_count,
        **context,
    )
