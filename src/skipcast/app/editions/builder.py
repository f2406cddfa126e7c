"""Builds each listener's exact edition before it is requested, so that their feed can state its length."""

import asyncio
import hashlib
import json
import logging
import math
from contextlib import suppress
from dataclasses import dataclass

from skipcast.app.editions.planning import (
    EditionPlan,
    build_feed_mapping,
    build_id3_mapping,
    build_live_mapping,
    plan_edition,
)
from skipcast.app.originals.markers import convert_feed_chapters
from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.originals.state import Original
from skipcast.app.store import Store
from skipcast.app.store.editions import EditionRecord
from skipcast.app.store.listeners import Subscription
from skipcast.audio.cutting import LiveCut, edit_audio
from skipcast.audio.edition import Edition
from skipcast.core.errors import AudioError
from skipcast.core.spans import Span, clip_spans, merge_spans
from skipcast.core.time_mapping import TimeMapping
from skipcast.detection.decoder import Policy

LIVE_SETTINGS_KEY = ""  # The `settings_key` of an edition that was cut while being served.

_EditionCache = dict[str, tuple[Edition, TimeMapping]]  # Keyed by plan, since most listeners share one plan.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EditionBuilder:
    _store: Store
    _originals: OriginalRepository

    async def build_subscriber_editions(self, original: Original) -> None:
        edition_cache: _EditionCache = {}
        for subscription in self._store.listeners.list_feed_subscriptions(original.feed_id):
            await asyncio.sleep(0)
            if original.download.discard_reason:
                return
            preference = self._store.editions.get_preference(subscription.listener.id, original.episode_id)
            record = self._store.editions.get_edition(
                subscription.listener.id, original.episode_id, preference.revision
            )
            if not record:
                await self.build_exact_edition(subscription, original, edition_cache)
            elif record.settings_key == LIVE_SETTINGS_KEY and record.original_id == original.id:
                await self._complete_live_mapping(subscription, original, preference.revision)

    async def build_exact_edition(
        self, subscription: Subscription, original: Original, edition_cache: _EditionCache | None = None
    ) -> None:
        """Build the listener's record for a finished `original`, and save it unless one exists."""
        record = await self.build_record(subscription, original, edition_cache)
        if not self._store.editions.get_edition(*record.key):
            self._store.editions.save_edition(record)

    async def build_record(
        self, subscription: Subscription, original: Original, edition_cache: _EditionCache | None = None
    ) -> EditionRecord:
        """Return the unsaved record of the exact edition of `original`, with the current settings."""
        listener_id, episode_id = subscription.listener.id, original.episode_id
        plan, edition_cache = self._load_plan(subscription, original), {} if edition_cache is None else edition_cache
        if (plan_key := repr(plan)) not in edition_cache:
            with original.demand.hold_original():
                edition_cache[plan_key] = await self._render_plan(original, plan)
        edition, time_mapping = edition_cache[plan_key]
        await self._originals.load_original(episode_id)  # The feed's policy may have changed during the build.
        current_subscription = self._store.listeners.get_subscription(subscription.token) or subscription
        if plan != self._load_plan(current_subscription, original):
            return await self.build_record(current_subscription, original)
        edition_json = edition.dumps()
        return EditionRecord(
            listener_id,
            episode_id,
            plan.preference.revision,
            original.id,
            settings_key=build_settings_key(current_subscription, original.decoder.policy),
            etag=f'"{hashlib.sha256((original.id + edition_json).encode()).hexdigest()[:32]}"',
            length=edition.length,
            duration=edition.duration or None,
            cuts=list(time_mapping.cuts),
            time_mapping=time_mapping,
            edition=edition_json,
        )

    def _load_plan(self, subscription: Subscription, original: Original) -> EditionPlan:
        preference = self._store.editions.get_preference(subscription.listener.id, original.episode_id)
        return plan_edition(subscription, preference, original)

    async def _render_plan(self, original: Original, plan: EditionPlan) -> tuple[Edition, TimeMapping]:
        duration = original.decoder.analysed_until * original.decoder.is_final
        if not plan.preference.uncut and (original.state != "failed" or plan.cuts or plan.skips):
            try:
                await original.ensure_index()
                time_mapping = build_feed_mapping(self._store, original)._replace(cuts=plan.cuts, skips=plan.skips)
                chapters = convert_feed_chapters(self._store.episodes.get_chapters(original.episode_id))
                edition, removed_spans = await asyncio.to_thread(
                    edit_audio, original.index, build_id3_mapping(original, time_mapping), plan.add_tone, chapters
                )
                return edition, time_mapping._replace(removed=removed_spans)
            except AudioError as error:
                log.warning("Cutting episode %s failed: %s", original.episode_id, error)
        return Edition.from_original(original.path.stat().st_size, duration), build_feed_mapping(self._store, original)

    async def _complete_live_mapping(self, subscription: Subscription, original: Original, revision: int) -> None:
        """Store a live edition's final time mapping, including the cuts that its listener has not reached."""
        with suppress(AudioError):
            await original.ensure_index()
            plan = self._load_plan(subscription, original)
            record = self._store.editions.get_edition(subscription.listener.id, original.episode_id, revision)
            if not (record and record.settings_key == LIVE_SETTINGS_KEY and original.index.is_complete):
                return
            cuts, removed_spans = list(record.cuts), record.time_mapping.removed if record.time_mapping else ()
            if record.live:
                live_cut = LiveCut.loads(record.edition)
                cuts = merge_spans(cuts + clip_spans(plan.cuts, Span(live_cut.position_seconds, math.inf)))
                live_cut.append_audio(original.index, math.inf, plan.cuts, plan.add_tone)
                removed_spans = live_cut.removed_spans
            time_mapping = build_live_mapping(self._store, original, plan, cuts, removed_spans)
            self._store.editions.save_edition(record._replace(time_mapping=time_mapping))


def build_settings_key(subscription: Subscription, policy: Policy) -> str:
    """Return every setting that an edition depends on, as the JSON that is stored with it."""
    settings = {"mtbfp": float(policy.mtbfp), "other_languages": policy.other_languages, "feed_kinds": policy.kinds}
    treatment = subscription.feed.options.treatment
    return json.dumps(settings | {"listener_kinds": subscription.kinds, "treatment": treatment})
