"""Plans an edition's cuts, and maps the publisher's timestamps to the edition's."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from skipcast.app.originals.state import Original
from skipcast.app.store import Store
from skipcast.app.store.editions import EditionPreference
from skipcast.app.store.listeners import Subscription
from skipcast.audio.mp3.tags import read_embedded_chapters
from skipcast.core.evidence import PAID_KINDS
from skipcast.core.result import get_cut_spans
from skipcast.core.spans import Span, merge_spans
from skipcast.core.time_mapping import TimeMapping, find_inserted_ads
from skipcast.detection.host_markers import DURATION_TOLERANCE_SECONDS

SKIP_MERGE_GAP_SECONDS = 2.0  # Ads separated by at most this gap share one skippable chapter.


class EditionPlan(NamedTuple):
    preference: EditionPreference
    cuts: list[Span]
    skips: list[Span]
    add_tone: bool


def should_remove_ads(subscription: Subscription, preference: EditionPreference) -> bool:
    return bool(subscription.kinds) and not preference.uncut and subscription.feed.options.treatment != "chapters"


def plan_edition(subscription: Subscription, preference: EditionPreference, original: Original) -> EditionPlan:
    ads = original.decoder.select_ads(subscription.kinds, subscription.listener.id)
    ad_spans = [] if preference.uncut else get_cut_spans(ads)
    treatment = subscription.feed.options.treatment
    if treatment == "chapters":
        return EditionPlan(preference, [], merge_spans(ad_spans, SKIP_MERGE_GAP_SECONDS), add_tone=False)
    return EditionPlan(preference, merge_spans(ad_spans), [], add_tone=treatment == "tone")


def build_feed_mapping(store: Store, original: Original) -> TimeMapping:
    """Return the mapping of the uncut `original`. The feed's duration determines which ads the host inserted."""
    index, decoder, episode = original.index, original.decoder, store.episodes.get_episode(original.episode_id)
    duration = (index.duration if index.is_complete else decoder.analysed_until * decoder.is_final) or math.inf
    if not (episode and episode.item.duration) or duration == math.inf:
        return TimeMapping(duration, inserted=merge_spans(original.download.inserted_spans))
    return TimeMapping(duration, inserted=_match_inserted_ads(original, duration, episode.item.duration)[0])


def build_id3_mapping(original: Original, time_mapping: TimeMapping) -> TimeMapping:
    """Adapt `time_mapping` to ID3 chapters. The last chapter's end time indicates whether the host shifted them."""
    if not (chapters := read_embedded_chapters(original.path)):
        return time_mapping
    inserted_spans, error_seconds = _match_inserted_ads(original, time_mapping.duration, chapters[-1].span.end)
    return (
        time_mapping._replace(inserted=inserted_spans) if error_seconds <= DURATION_TOLERANCE_SECONDS else time_mapping
    )


def build_live_mapping(
    store: Store, original: Original, plan: EditionPlan, cuts: list[Span], removed_spans: Sequence[Span]
) -> TimeMapping:
    return build_feed_mapping(store, original)._replace(
        cuts=cuts, removed=removed_spans, skips=[] if cuts else plan.skips
    )


def _match_inserted_ads(original: Original, duration: float, published_duration: float) -> tuple[list[Span], float]:
    """Return the ad spans whose total is closest to `duration - published_duration`, and the error in seconds."""
    ads = [ad for ad in original.decoder.select_ads(PAID_KINDS) if ad.cut]
    marker_spans = original.download.inserted_spans
    ranked_candidates = [
        marker_spans,
        marker_spans + get_cut_spans(ad for ad in ads if ad.kind != "host"),
        marker_spans + get_cut_spans(ads),
    ]
    return find_inserted_ads(duration, published_duration, ranked_candidates)
