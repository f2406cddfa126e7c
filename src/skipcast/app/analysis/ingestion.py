"""Stores workers' evidence, and invalidates derived editions and airings."""

import logging
from dataclasses import dataclass
from typing import Literal

from skipcast.app.editions.builder import EditionBuilder
from skipcast.app.originals.fingerprints import FingerprintService
from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.originals.state import Original
from skipcast.app.runtime.tasks import Signal
from skipcast.app.store import Store
from skipcast.audio.mp3 import is_mp3
from skipcast.core.evidence import EvidenceBatch, Mode
from skipcast.core.result import get_cut_spans
from skipcast.detection.decoder import Decoder

Reanalysis = Literal["listen", "download"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EvidenceIngestor:
    store: Store
    originals: OriginalRepository
    fingerprints: FingerprintService
    builder: EditionBuilder
    outdated_signal: Signal

    async def ingest_batch(self, original: Original, batch: EvidenceBatch, mode: Mode) -> None:
        """Store `batch`. If `batch.is_final`, build the editions and mark the original ready."""
        self._store_batch(original, self.fingerprints.separate_private_matches(batch), mode)
        self.store.fingerprints.record_matches(original.id, {match.recording_id for match in batch.matches})
        if batch.matches or batch.is_final:
            self.invalidate_episode(original.episode_id)
        elif original.is_downloading and self.store.corrections.list_episode_corrections(original.episode_id):
            # The download may be interrupted, or may have reached audio that was corrected in an interrupted one.
            self.fingerprints.index_corrections(original)
            self.originals.refresh_overrides(original.episode_id)
        original.change_signal.notify_waiters()
        if batch.is_final:
            await self.builder.build_subscriber_editions(original)
            self.fingerprints.index_episode(original)
            original.analysis.set_error_message(None)
            self.originals.set_state(original, "ready")
            self.outdated_signal.notify_waiters()
            log.info("Episode %s is ready, with %d cuts", original.episode_id, len(get_cut_spans(original.decoder.ads)))

    def invalidate_episode(self, episode_id: str) -> None:
        """Reapply the episode's overrides, and invalidate its unserved editions and its airings."""
        self.originals.refresh_overrides(episode_id)
        self.store.editions.remove_unserved_editions(episode_id)
        self.store.airings.invalidate_airings(episode_id)
        self.outdated_signal.notify_waiters()

    async def restart_analysis(self, episode_id: str, reanalysis: Reanalysis | None = None) -> None:
        """Retry a failed analysis, or with `reanalysis` rerun a finished one. A non-MP3 file is discarded."""
        original = await self.originals.load_original(episode_id)
        if not (original and (original.state == "failed" or (reanalysis and original.state == "ready"))):
            return
        if reanalysis == "download" or not is_mp3(original.path):
            self.originals.discard_original(original.id, "The episode is being downloaded again.")
            return
        if reanalysis:
            self.store.evidence.remove_batches(original.id)
            original.analysis.replace_decoder(Decoder(original.decoder.policy))
        self._requeue_original(original)

    def _requeue_original(self, original: Original) -> None:
        original.analysis.set_error_message(None)
        self.originals.set_state(original, "waiting")
        self.invalidate_episode(original.episode_id)

    def _store_batch(self, original: Original, batch: EvidenceBatch, mode: Mode) -> None:
        has_progressed = batch.until > original.decoder.analysed_until
        try:
            # Decoded first, since a stored batch that cannot be decoded would fail every later load.
            original.decoder.add_batch(batch)
            self.store.evidence.add_batch(original.id, batch, mode)
        except Exception:
            stored_batches = self.store.evidence.read_batches(original.id)
            self.originals.install_decoder(original, Decoder(original.decoder.policy, stored_batches))
            raise
        if has_progressed:
            self.store.originals.reset_attempts(original.id)
            if original.state == "failed":  # A retry stays in this state until it progresses, so no listener waits.
                self._requeue_original(original)
