"""Resolves an audio URL to an edition: the pinned one, an exact one, or a new live one."""

import re
import secrets
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from skipcast.app.editions.builder import LIVE_SETTINGS_KEY, EditionBuilder
from skipcast.app.editions.live import LiveEdition
from skipcast.app.editions.pins import PinRegistry
from skipcast.app.editions.planning import should_remove_ads
from skipcast.app.editions.request import EditionRequest
from skipcast.app.http.ranges import AudioResource, FinishedEdition
from skipcast.app.originals.manager import DownloadManager
from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.originals.state import Original
from skipcast.app.rss import Item
from skipcast.app.runtime.errors import require_resource
from skipcast.app.runtime.tasks import Signal
from skipcast.app.store import Store
from skipcast.app.store.editions import EditionRecord
from skipcast.audio.cutting import LiveCut
from skipcast.audio.edition import Edition
from skipcast.audio.limits import MAX_AUDIO_BYTES
from skipcast.core.errors import FetchError

SIZE_TIMEOUT_SECONDS = 4.0  # The timeout for the actual size, after which Content-Length is an overestimate.
DEFAULT_BITS_PER_SECOND = 192_000
TRANSCODING_GROWTH_FACTOR = 4
DEFAULT_DURATION_SECONDS = 6 * 3600
MIN_TRUSTED_DURATION_SECONDS = 10 * 60  # Publishers write "30" for 30 minutes, and "1:05" for 65 minutes.
INSERTED_ADS_SECONDS = 20 * 60  # A feed's duration and length exclude dynamically inserted ads.

_FILE_STEM_PATTERN = re.compile(r"([0-9a-f]+)(?:-([0-9]{1,9}))?")


@dataclass(frozen=True)
class EditionResolver:
    _store: Store
    _originals: OriginalRepository
    _downloads: DownloadManager
    _builder: EditionBuilder
    _pins: PinRegistry
    _has_workers: Callable[[], bool]
    _work_signal: Signal
    _live_editions: WeakValueDictionary[str, LiveEdition] = field(default_factory=WeakValueDictionary)

    def parse_request(self, token: str, file_stem: str) -> EditionRequest:
        """Resolve the `token` and `file_stem` (`EPISODE[-REVISION]`) of an audio URL."""
        subscription = require_resource(self._store.listeners.get_subscription(token), "feed")
        match = require_resource(_FILE_STEM_PATTERN.fullmatch(file_stem), "episode")
        episode, revision = self._store.episodes.get_episode(match[1]), int(match[2] or 0)
        is_subscribed = episode and episode.feed_id == subscription.feed.id
        is_valid_revision = revision <= self._store.editions.get_preference(subscription.listener.id, match[1]).revision
        episode = require_resource(episode if is_subscribed and is_valid_revision else None, "episode")
        return EditionRequest(subscription, episode, revision)

    def get_playable_pin(self, request: EditionRequest) -> EditionRecord | None:
        pin = self._pins.get_pin(request.key)
        return pin if pin and self._originals.has_audio(pin.original_id) else None

    async def peek_audio(self, request: EditionRequest) -> AudioResource | None:
        """Return the resource of `request`, if known, without starting a job."""
        record = self._get_playable_record(request) or await self.build_exact_record(request)
        return await self.open_record(record, request) if record else None

    async def find_record(self, request: EditionRequest) -> EditionRecord | None:
        """Return the stored record or build an exact one, without starting a job."""
        return self._get_record(request) or await self.build_exact_record(request)

    async def resolve_record(self, request: EditionRequest) -> EditionRecord:
        """Return a playable record, and start the episode's download if there is none."""
        record = (
            self._get_playable_record(request)
            or await self.build_exact_record(request)
            or await self._start_edition(request)
        )
        # Another of the listener's connections may have stored an edition during the awaits.
        return self._get_playable_record(request) or record

    async def build_exact_record(self, request: EditionRequest) -> EditionRecord | None:
        """Return an unsaved record with the current settings, or None until the analysis has ended."""
        original = await self._originals.load_original(request.episode.id)
        if not (original and original.state in ("ready", "failed")):
            return None
        return await self._builder.build_record(request.subscription, original)

    def record_playback(self, record: EditionRecord) -> None:
        with suppress(sqlite3.OperationalError):  # On a full disk, the edition must still be served.
            self._store.originals.mark_original_played(record.original_id or "")

    def _get_record(self, request: EditionRequest) -> EditionRecord | None:
        return self._pins.get_pin(request.key) or self._store.editions.get_edition(*request.key)

    def _get_playable_record(self, request: EditionRequest) -> EditionRecord | None:
        record = self._get_record(request)
        return record if record and self._originals.has_audio(record.original_id) else None

    async def _start_edition(self, request: EditionRequest) -> EditionRecord:
        """Start the download and wait for its size. Return a live record, or an exact one if the analysis ended."""
        subscription, episode, _ = request
        original = await self._downloads.ensure_original(episode, subscription.token)
        await _wait_for_size(original)
        if original.download.discard_reason:
            raise FetchError(original.download.discard_reason)
        if exact_record := await self.build_exact_record(request):
            return exact_record
        preference = self._store.editions.get_preference(subscription.listener.id, episode.id)
        max_bytes = original.download.max_bytes or _estimate_size(episode.item, original)
        live_cut = LiveCut.from_index(original.index, max_bytes, not should_remove_ads(subscription, preference))
        return EditionRecord(
            *request.key,
            original.id,
            LIVE_SETTINGS_KEY,
            etag=f'"{secrets.token_hex(16)}"',
            length=live_cut.total_bytes,
            live=True,
            edition=live_cut.dumps(),
        )

    async def open_record(self, record: EditionRecord, request: EditionRequest) -> AudioResource:
        if record.original_id and not record.live:
            path = self._originals.get_path(record.original_id)
            return FinishedEdition(record.etag, path, Edition.loads(record.edition))
        original = await self._originals.load_original(record.episode_id) if record.original_id else None
        if not original or original.id != record.original_id:
            raise FetchError(f"The audio file of episode {record.episode_id} is missing. Restart the download.")
        # Another connection may have extended, or finished, the edition while the original was loading.
        if (
            (current_record := self._get_record(request))
            and current_record.etag == record.etag
            and current_record != record
        ):
            return await self.open_record(current_record, request)
        live_edition = self._live_editions.get(record.etag) or LiveEdition(
            record, request.subscription, original, self._store, self._has_workers, self._work_signal
        )
        self._live_editions[record.etag] = live_edition
        await original.ensure_index()
        return live_edition


async def _wait_for_size(original: Original) -> None:
    deadline = time.monotonic() + SIZE_TIMEOUT_SECONDS
    with original.demand.hold_original():
        await original.ensure_index()
        while original.state == "downloading" and not original.download.discard_reason and time.monotonic() < deadline:
            if original.download.max_bytes and original.index.frame_count:
                break
            await original.change_signal.wait_for_notification(0.1)


def _estimate_size(item: Item, original: Original) -> int:
    byte_rate = (original.index.bitrate or DEFAULT_BITS_PER_SECOND) / 8
    # Some publishers state a placeholder length, such as 1.
    declared_bytes = original.download.declared_bytes or (item.length if item.length and item.length > 100_000 else 0)
    duration = item.duration or 0
    is_confirmed_by_size = 0 < declared_bytes < 2 * duration * byte_rate
    if duration < MIN_TRUSTED_DURATION_SECONDS and not is_confirmed_by_size:
        duration = min(60 * duration, DEFAULT_DURATION_SECONDS)
    growth_factor = 1 if original.index.frame_count or duration else TRANSCODING_GROWTH_FACTOR
    expected_bytes = max(duration * byte_rate, declared_bytes * growth_factor)
    if expected_bytes <= original.download.stored_bytes:  # The feed states nothing, or is already disproved.
        expected_bytes = original.download.stored_bytes + DEFAULT_DURATION_SECONDS * byte_rate
    return min(MAX_AUDIO_BYTES, int(1.25 * expected_bytes + INSERTED_ADS_SECONDS * byte_rate))
