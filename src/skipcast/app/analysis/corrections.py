"""User corrections, which override all other evidence, produce a new edition and update the fingerprints."""

import secrets
import time
from dataclasses import dataclass

from skipcast.app.analysis.correction_models import CorrectionRequest, CorrectionView, LabelledEpisode
from skipcast.app.analysis.ingestion import EvidenceIngestor
from skipcast.app.originals.digests import compute_audio_digest
from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.runtime.errors import require_resource
from skipcast.app.store import Store
from skipcast.app.store.corrections import Correction
from skipcast.app.store.editions import EditionPreference
from skipcast.app.store.listeners import Subscription
from skipcast.core.errors import SkipcastError
from skipcast.core.evidence import KINDS, Kind
from skipcast.core.result import Ad
from skipcast.core.spans import Span, clip_spans, measure_coverage

MAX_CORRECTIONS_PER_EPISODE = 200  # The shared corrections, and each listener's private ones, are counted separately.


@dataclass(frozen=True)
class CorrectionService:
    """An `author_id` parameter is the listener of a review link, or None for the operator."""

    store: Store
    originals: OriginalRepository
    ingestor: EvidenceIngestor

    def list_episode_corrections(self, episode_id: str, author_id: str | None = None) -> list[CorrectionView]:
        """Return the episode's corrections, except those that are private to a listener other than `author_id`."""
        return [
            self._build_view(correction)
            for correction in self.store.corrections.list_episode_corrections(episode_id)
            if not author_id or correction.owner_id in (None, author_id)
        ]

    def list_feed_corrections(self, feed_id: str) -> list[CorrectionView]:
        return list(map(self._build_view, self.store.corrections.list_feed_corrections(feed_id)))

    async def list_labelled_episodes(self) -> list[LabelledEpisode]:
        return [
            LabelledEpisode(
                id=episode.id,
                feed_id=episode.feed_id,
                title=episode.item.title,
                duration=original.decoder.analysed_until,
                ads=original.decoder.select_ads(KINDS),
            )
            for episode in self.store.episodes.list_labelled_episodes()
            if (original := await self.originals.load_original(episode.id))
        ]

    async def add_correction(
        self,
        subscription: Subscription | None,
        episode_id: str,
        correction_request: CorrectionRequest,
        author_id: str | None = None,
    ) -> CorrectionView:
        if not (original := await self.originals.load_original(episode_id)):
            raise SkipcastError("The episode has not been downloaded, so it cannot be corrected.")
        await original.ensure_index()
        corrections = self.store.corrections.list_episode_corrections(episode_id)
        if sum(correction.owner_id == author_id for correction in corrections) >= MAX_CORRECTIONS_PER_EPISODE:
            raise SkipcastError(
                f"The episode has reached the limit of {MAX_CORRECTIONS_PER_EPISODE} corrections. Undo one first."
            )
        if correction_request.start >= (duration := original.index.duration):
            raise SkipcastError(
                f"The start, {correction_request.start:.1f} s, is past the end of the audio at {duration:.1f} s."
            )
        new_span = Span(correction_request.start, min(correction_request.end, duration))
        old_span, kind = new_span, correction_request.kind
        if correction_request.action == "move":
            ads = original.decoder.select_ads(KINDS, author_id)
            old_span = _find_moved_ad_span(ads, new_span, correction_request.was)
            kind = kind or _find_ad_kind(ads, old_span)
        span = Span(min(new_span.start, old_span.start), max(new_span.end, old_span.end))
        correction = Correction(
            secrets.token_hex(8),
            episode_id,
            original.id,
            self.store.originals.get_sha256(original.id),
            correction_request.action,
            span=span,
            ad=None if correction_request.action == "unmark" else new_span,
            kind=kind,
            created=time.time(),
            audio_digest=compute_audio_digest(original.path, *map(original.index.get_offset_at, span)),
            author_id=author_id,
            shared=author_id is None,
        )
        self.store.corrections.add_correction(correction)
        self.ingestor.fingerprints.index_corrections(original)
        self.ingestor.invalidate_episode(episode_id)
        if subscription:
            await self.request_new_edition(subscription, episode_id)
        return self._build_view(correction)

    async def approve_correction(
        self, subscription: Subscription | None, episode_id: str, correction_id: str
    ) -> CorrectionView:
        """Share a private correction, and rebuild the edition of `subscription` if it did not yet apply to it."""
        correction = self._get_correction(episode_id, correction_id)
        if not correction.shared:
            self.store.corrections.share_correction(correction)
            for affected_id in self._list_affected_episode_ids(correction):
                self.ingestor.invalidate_episode(affected_id)
            if subscription and subscription.listener.id != correction.owner_id:
                await self.request_new_edition(subscription, episode_id)
        return self._build_view(correction._replace(shared=True))

    async def undo_correction(
        self, subscription: Subscription | None, episode_id: str, correction_id: str, author_id: str | None = None
    ) -> None:
        correction = self._get_correction(episode_id, correction_id)
        if author_id and correction.owner_id != author_id:
            raise SkipcastError("A review link can undo only its own listener's unapproved corrections.")
        affected_ids = self._list_affected_episode_ids(correction)
        self.ingestor.fingerprints.remove_correction(correction)
        for affected_id in affected_ids:
            self.ingestor.invalidate_episode(affected_id)
        if subscription and correction.owner_id in (None, subscription.listener.id):
            await self.request_new_edition(subscription, episode_id)

    async def request_new_edition(self, subscription: Subscription, episode_id: str, uncut: bool = False) -> None:
        """Rebuild one listener's edition. A served edition keeps its URL, so the rebuild gets a new revision."""
        listener_id, editions = subscription.listener.id, self.store.editions
        revision = editions.get_preference(listener_id, episode_id).revision
        edition_record = editions.get_edition(listener_id, episode_id, revision)
        revision += bool(edition_record and edition_record.served)
        editions.set_preference(listener_id, episode_id, EditionPreference(revision, uncut))
        self.ingestor.invalidate_episode(episode_id)
        if (original := await self.originals.load_original(episode_id)) and original.state == "ready":
            await self.ingestor.builder.build_exact_edition(subscription, original)

    def _get_correction(self, episode_id: str, correction_id: str) -> Correction:
        correction = self.store.corrections.get_correction(correction_id)
        return require_resource(
            correction if correction and correction.episode_id == episode_id else None, "correction"
        )

    def _list_affected_episode_ids(self, correction: Correction) -> set[str]:
        return {correction.episode_id, *self.store.fingerprints.list_matching_episode_ids(correction.id)}

    def _build_view(self, correction: Correction) -> CorrectionView:
        author = self.store.listeners.get_listener(correction.author_id or "")
        return CorrectionView.from_correction(correction, author.name if author else None)


def _find_ad_kind(ads: list[Ad], span: Span) -> Kind | None:
    """Return the kind of the ad that overlaps `span` most, or None if no ad overlaps it."""
    overlaps = ((overlap.duration, ad.kind) for ad in ads for overlap in clip_spans([ad.span], span))
    return max(overlaps, default=(0, None))[1]


def _find_moved_ad_span(ads: list[Ad], new_span: Span, old_bounds: tuple[float, float] | None) -> Span:
    candidate_spans = [Span(*old_bounds)] if old_bounds else [ad.span for ad in ads]
    if not (overlapping_spans := [span for span in candidate_spans if clip_spans([span], new_span)]):
        raise SkipcastError("A moved ad must overlap its old time range. Use `unmark` and `mark` instead.")
    return max(overlapping_spans, key=lambda span: measure_coverage(clip_spans([span], new_span)))
