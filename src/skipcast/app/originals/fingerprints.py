"""Stores the fingerprints of ads and episodes, and converts their matches to overrides.

Repetition alone does not identify an ad. A match is cut only if a host's marker, a correction, or confident cuts in
two different shows confirmed the recording. A cut made from a match never counts as confirmation.
"""

import math
import secrets
from collections import Counter
from collections.abc import Iterator

from skipcast.app.originals.digests import matches_audio_digest
from skipcast.app.originals.state import Original
from skipcast.app.store import Store
from skipcast.app.store.corrections import Correction
from skipcast.app.store.fingerprints import Recording
from skipcast.core.evidence import KINDS, PAID_KINDS, EvidenceBatch, FingerprintMatch
from skipcast.core.fingerprint import slice_fingerprint
from skipcast.core.result import Ad
from skipcast.core.spans import Span, clip_spans, merge_spans
from skipcast.detection.overrides import Override
from skipcast.detection.repeat_overrides import (
    EDGE_MARGIN_SECONDS,
    MIN_RECORDING_SECONDS,
    merge_matches,
    transfer_override,
)

MAX_SPOTS = 10_000
MAX_TOTAL_SPOT_SECONDS = 100 * 3600
MAX_EPISODES = 500
MAX_TOTAL_EPISODE_SECONDS = 100 * 3600
MAX_BATCH_BYTES = 2 << 20
MIN_CONFIDENCE = 0.98
RERUN_OVERLAP_RATIO = 0.5  # Two episodes that share at least this fraction of their audio are the same episode.


class FingerprintService:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.version = secrets.token_hex(8)

    def get_overrides(self, original: Original) -> tuple[list[Override], dict[str, list[Override]]]:
        """Return the shared overrides for `original`, and the full list of each listener with private corrections.

        Each list is in ascending precedence: chapters, spots, host markers, corrections.
        """
        direct_corrections = self._list_direct_corrections(original)
        spot_overrides: list[Override] = []
        correction_overrides = [(correction, correction.override) for correction in direct_corrections]
        for match, recording in self._iter_matches(original):
            span, correction = recording.span, self._store.corrections.get_correction(recording.correction_id or "")
            if recording.role == "spot":
                spot_overrides += transfer_override(Override.from_ad(span, recording.kind, "repeat"), span, match)
            elif correction and correction not in direct_corrections:
                source_override = correction.override
                if correction.episode_id != original.episode_id:
                    source_override = source_override._replace(evidence=("repeat", "correction"))
                correction_overrides += [
                    (correction, override) for override in transfer_override(source_override, span, match)
                ]
        chapter_markers = [marker for marker in original.download.markers if "chapter" in marker.evidence]
        host_markers = [marker for marker in original.download.markers if marker not in chapter_markers]
        correction_overrides.sort(key=lambda pair: pair[0].created)

        def select_overrides(listener_id: str | None) -> list[Override]:
            selected = (override for source, override in correction_overrides if source.owner_id in (None, listener_id))
            return [*chapter_markers, *spot_overrides, *host_markers, *selected]

        owner_ids = {source.owner_id for source, _ in correction_overrides if source.owner_id}
        return select_overrides(None), {owner_id: select_overrides(owner_id) for owner_id in owner_ids}

    def separate_private_matches(self, batch: EvidenceBatch) -> EvidenceBatch:
        """Return `batch` with the matches of private corrections in `private_matches`, which no edge snaps to."""
        private_matches = [match for match in batch.matches if self._store.fingerprints.is_private(match.recording_id)]
        shared_matches = [match for match in batch.matches if match not in private_matches]
        return batch.model_copy(update={"matches": shared_matches, "private_matches": private_matches})

    def get_recurring_spans(self, original: Original) -> list[Span]:
        return merge_spans(Span(match.start, match.end) for match, _ in self._iter_episode_matches(original))

    def index_episode(self, original: Original) -> None:
        """Store the fingerprints of a fully analysed `original`, its confirmed ads and its corrections."""
        fingerprint, fingerprint_table = self._store.evidence.get_fingerprint(original.id), self._store.fingerprints
        ads = [ad for ad in original.decoder.select_ads(KINDS) if ad.cut and ad.kind in PAID_KINDS]
        confident_ads = [ad for ad in ads if set(ad.evidence) <= {"text", "splice"} and ad.confidence >= MIN_CONFIDENCE]
        marker_ads = [ad for ad in ads if "marker" in ad.evidence and not {"repeat", "correction"} & set(ad.evidence)]
        spots = [Recording("spot", ad.span, kind=ad.kind) for ad in marker_ads]
        spots += self._find_cross_show_spots(original, confident_ads)
        full_span = Span(0, original.decoder.analysed_until)
        episode_recording = Recording("episode", full_span, original.episode_id, tuple(ad.span for ad in confident_ads))
        for recording in [*spots, episode_recording]:
            if recording.span.duration >= MIN_RECORDING_SECONDS:
                self._add_recording(recording, fingerprint)
        fingerprint_table.evict_excess_recordings("spot", MAX_SPOTS, MAX_TOTAL_SPOT_SECONDS)
        fingerprint_table.evict_excess_recordings("episode", MAX_EPISODES, MAX_TOTAL_EPISODE_SECONDS)
        self.index_corrections(original)

    def index_corrections(self, original: Original) -> None:
        """Store the fingerprints of corrections to the analysed audio. `index_episode` stores the remainder."""
        analysed_until = math.inf if original.decoder.is_final else original.decoder.analysed_until
        for correction in self._list_direct_corrections(original):
            margin_seconds = max(0, MIN_RECORDING_SECONDS - correction.span.duration) / 2
            span = Span(max(0, correction.span.start - margin_seconds), correction.span.end + margin_seconds)
            is_analysed = span.end < analysed_until - EDGE_MARGIN_SECONDS
            if is_analysed and not self._store.fingerprints.has_correction(correction.id):
                fingerprint = self._store.evidence.get_fingerprint(original.id)
                self._add_recording(Recording("correction", span, correction_id=correction.id), fingerprint)

    def list_recording_ids(self) -> list[int]:
        return self._store.fingerprints.list_ids()

    def read_fingerprints(self, recording_ids: list[int]) -> dict[int, bytes]:
        """Return the fingerprints of a prefix of `recording_ids`, stopping once their size exceeds MAX_BATCH_BYTES."""
        fingerprints, byte_count = {}, 0
        for recording_id, fingerprint in self._store.fingerprints.iter_fingerprints(recording_ids):
            fingerprints[recording_id] = fingerprint
            if (byte_count := byte_count + len(fingerprint)) > MAX_BATCH_BYTES:
                break
        return fingerprints

    def remove_correction(self, correction: Correction) -> None:
        self._store.corrections.remove_correction(correction)
        self.version = secrets.token_hex(8)

    def _list_direct_corrections(self, original: Original) -> list[Correction]:
        """Return the corrections made to `original`, or to another download with the same bytes in their span."""
        sha256 = self._store.originals.get_sha256(original.id)
        return [
            correction
            for correction in self._store.corrections.list_episode_corrections(original.episode_id)
            if correction.original_id == original.id
            or (sha256 and correction.sha256 == sha256)
            or (correction.audio_digest and matches_audio_digest(original.path, correction.audio_digest))
        ]

    def _add_recording(self, recording: Recording, fingerprint: bytes) -> None:
        if any(fingerprint_slice := slice_fingerprint(fingerprint, recording.span)):
            self._store.fingerprints.add_recording(recording, fingerprint_slice)
            self.version = secrets.token_hex(8)

    def _find_cross_show_spots(self, original: Original, ads: list[Ad]) -> Iterator[Recording]:
        """Return the parts of `ads` that match a confident cut in another show, ignoring reruns."""
        shared_seconds, duration = Counter[str | None](), original.decoder.analysed_until
        for match, recording in (matches := list(self._iter_episode_matches(original))):
            shared_seconds[recording.episode_id] += round(match.end - match.start)
        show_key = self._store.episodes.get_show_key(original.episode_id)
        cross_show_cuts = [
            span
            for match, recording in matches
            if shared_seconds[recording.episode_id] < RERUN_OVERLAP_RATIO * min(recording.span.duration, duration)
            if self._store.episodes.get_show_key(recording.episode_id or "") not in (show_key, None)
            for span in clip_spans((ad.add_offset(match.offset) for ad in recording.ads), Span(match.start, match.end))
        ]
        return (Recording("spot", span, kind=ad.kind) for ad in ads for span in clip_spans(cross_show_cuts, ad.span))

    def _iter_episode_matches(self, original: Original) -> Iterator[tuple[FingerprintMatch, Recording]]:
        for match, recording in self._iter_matches(original):
            if recording.role == "episode" and recording.episode_id != original.episode_id:
                yield match, recording

    def _iter_matches(self, original: Original) -> Iterator[tuple[FingerprintMatch, Recording]]:
        for match in merge_matches(original.decoder.matches):
            if recording := self._store.fingerprints.get_recording(match.recording_id):
                yield match, recording
