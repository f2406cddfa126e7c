"""Lookup of originals, and management of their files."""

import logging
from collections import Counter
from pathlib import Path
from weakref import WeakValueDictionary

from cachetools import LRUCache

from skipcast.app.originals.fingerprints import FingerprintService
from skipcast.app.originals.state import AnalysisState, Demand, DownloadState, Original
from skipcast.app.runtime.tasks import Signal
from skipcast.app.store import Store
from skipcast.app.store.episodes import Episode
from skipcast.app.store.feeds import Feed
from skipcast.app.store.originals import OriginalState
from skipcast.audio.mp3 import FrameIndex
from skipcast.core.evidence import Sentence
from skipcast.core.settings import Settings
from skipcast.detection.decoder import Decoder, Policy

AUDIO_SUFFIXES = (".mp3", ".source")
MAX_CACHED_ORIGINALS = 2  # A page requests many clips of one episode, and indexing takes longer than any clip.

log = logging.getLogger(__name__)


class OriginalRepository:
    def __init__(self, settings: Settings, store: Store, fingerprints: FingerprintService, work_signal: Signal) -> None:
        self._settings, self._store, self._fingerprints, self._work_signal = settings, store, fingerprints, work_signal
        self._directory = settings.data / "audio"
        self._directory.mkdir(exist_ok=True)
        self._cache = LRUCache[str, Original](MAX_CACHED_ORIGINALS)
        # An identity map, so that no original is ever in memory twice. No logic depends on object lifetime.
        self._instances = WeakValueDictionary[str, Original]()
        for episode_id in store.originals.list_downloading_originals().values():
            store.retries.record_failure(episode_id, None)  # The download may have caused a server crash.
        self.remove_orphans()

    def get_path(self, original_id: str) -> Path:
        return self._directory / f"{original_id}.mp3"

    def has_audio(self, original_id: str | None) -> bool:
        return bool(original_id and (self._is_downloading(original_id) or self.get_path(original_id).exists()))

    def get_policy(self, feed: Feed) -> Policy:
        return Policy(feed.options.mtbfp or self._settings.mtbfp, feed.options.other_languages, feed.options.kinds)

    def list_active_originals(self) -> list[Original]:
        return [original for original in self._instances.values() if original.is_active]

    async def load_original(self, episode_id: str) -> Original | None:
        """Return the episode's original, decoded with its feed's current policy, or None if it has no audio."""
        decoder, decoded_inputs = None, None
        # The inputs may change during `_replay_evidence`, so they are compared again afterwards.
        while (episode := self._store.episodes.get_episode(episode_id)) and (
            original_id := self._get_usable_original_id(episode)
        ):
            original, policy = self._instances.get(original_id), self._get_episode_policy(episode)
            if not original or original.decoder.policy != policy:
                current_inputs = original_id, policy, self._store.evidence.count_batches(original_id)
                if not decoder or current_inputs != decoded_inputs:
                    decoder, decoded_inputs = await self._replay_evidence(original_id, policy), current_inputs
                    continue
                original = original or self._restore_original(episode, original_id, decoder)
                self.install_decoder(original, decoder)
            self._cache[original_id] = original
            return original
        return None

    async def get_sentences(self, original_id: str | None) -> list[Sentence]:
        return await self._store.run_query_in_thread(lambda store: store.evidence.get_sentences(original_id or ""))

    def create_original(self, episode: Episode, requester_token: str | None = None) -> Original:
        """Add an empty original in the `downloading` state."""
        original_id = self._store.originals.create_original(episode.id)
        decoder = Decoder(self._get_episode_policy(episode))
        index, analysis = FrameIndex(self.get_path(original_id)), AnalysisState(decoder)
        original = self._instances[original_id] = Original(
            original_id,
            episode.id,
            episode.feed_id,
            "downloading",
            index,
            DownloadState(),
            analysis,
            Demand(requester_token),
        )
        return original

    def set_state(self, original: Original, state: OriginalState, error: str | None = None) -> None:
        self._store.originals.set_state(original.id, state)
        original.state = state
        if error:
            log.warning("Processing of episode %s failed, so its ads may not be cut: %s", original.episode_id, error)
            self._store.retries.record_failure(original.episode_id, error)
        else:
            self._store.retries.clear_failures(original.episode_id)
        original.change_signal.notify_waiters()
        self._work_signal.notify_waiters()

    def install_decoder(self, original: Original, decoder: Decoder) -> None:
        original.analysis.replace_decoder(decoder)
        decoder.set_overrides(*self._fingerprints.get_overrides(original))

    def refresh_overrides(self, episode_id: str) -> None:
        """Apply the current markers, matches and corrections to the episode's original, if it is in memory."""
        episode = self._store.episodes.get_episode(episode_id)
        if episode and (original := self._instances.get(episode.original_id or "")):
            self.install_decoder(original, original.decoder)

    def measure_file_sizes(self) -> Counter[str]:
        """Return the size on disk in bytes for each original id."""
        bytes_by_id = Counter[str]()
        for path in self._directory.iterdir():
            bytes_by_id[path.stem] += path.stat().st_size
        return bytes_by_id

    def discard_original(self, original_id: str, reason: str = "The episode's audio file is missing.") -> None:
        self._cache.pop(original_id, None)
        if original := self._instances.get(original_id):
            original.download.set_discard_reason(reason)
            original.change_signal.notify_waiters()
        # Delete the files first, because the SQL DELETE needs free disk space.
        for suffix in AUDIO_SUFFIXES:
            self.get_path(original_id).with_suffix(suffix).unlink(missing_ok=True)
        self._store.originals.remove_original(original_id)

    def remove_orphans(self) -> None:
        """Discard files without a row, rows without a file, and interrupted downloads.

        A partial download cannot be resumed, because another response may contain different ads.
        """
        file_ids = {path.stem for path in self._directory.iterdir() if path.suffix in AUDIO_SUFFIXES}
        usable_ids = self._store.originals.list_ids() - self._store.originals.list_downloading_originals().keys()
        for original_id in file_ids | self._store.originals.list_ids():
            if not (self._is_downloading(original_id) or (original_id in usable_ids and self.has_audio(original_id))):
                self.discard_original(original_id)

    def remove_feed(self, feed: Feed) -> None:
        for original in list(self._instances.values()):
            if original.feed_id == feed.id:
                self.discard_original(original.id, "The feed was removed.")
        self._store.feeds.remove_feed(feed)
        for original in list(self._instances.values()):  # The feed's corrections may have applied to other feeds.
            self.install_decoder(original, original.decoder)
        self.remove_orphans()

    def _is_downloading(self, original_id: str) -> bool:
        return bool((original := self._instances.get(original_id)) and original.is_downloading)

    def _get_usable_original_id(self, episode: Episode) -> str | None:
        """Return the id of a readable original. On a full disk, the `downloading` state can be stale."""
        is_usable = self._is_downloading if episode.state == "downloading" else self.has_audio
        return episode.original_id if episode.original_id and is_usable(episode.original_id) else None

    def _get_episode_policy(self, episode: Episode) -> Policy:
        feed = self._store.feeds.get_feed(episode.feed_id)
        assert feed
        return self.get_policy(feed)

    async def _replay_evidence(self, original_id: str, policy: Policy) -> Decoder:
        return await self._store.run_query_in_thread(
            lambda store: Decoder(policy, store.evidence.read_batches(original_id))
        )

    def _restore_original(self, episode: Episode, original_id: str, decoder: Decoder) -> Original:
        assert episode.state
        index = FrameIndex(self.get_path(original_id))
        download = DownloadState(self._store.originals.get_markers(original_id))
        download.record_progress(index.path.stat().st_size, is_complete=True)
        original = self._instances[original_id] = Original(
            original_id, episode.id, episode.feed_id, episode.state, index, download, AnalysisState(decoder)
        )
        return original
