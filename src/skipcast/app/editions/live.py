"""Serves an edition while its original is still being analysed."""

import math
import sqlite3
import time
from collections.abc import AsyncGenerator, Callable
from functools import partial

from skipcast.app.editions.planning import EditionPlan, build_live_mapping, plan_edition, should_remove_ads
from skipcast.app.http.ranges import CHUNK_BYTES, read_edition_bytes
from skipcast.app.originals.state import Original
from skipcast.app.runtime.tasks import Signal
from skipcast.app.store import Store
from skipcast.app.store.editions import EditionRecord
from skipcast.app.store.listeners import Subscription
from skipcast.audio.cutting import TAG_PADDING_BYTES, TAIL_BYTES, LiveCut
from skipcast.core.errors import AudioError, StorageFullError
from skipcast.core.spans import Span, clip_spans, merge_spans

KEEPALIVE_RESERVE_BYTES = TAG_PADDING_BYTES  # Sent as one-byte keepalives, since apps close idle connections.
KEEPALIVE_INTERVAL_SECONDS = 1.0
SEEK_TIMEOUT_SECONDS = 2.5  # The analysis timeout for a request past the finalised audio.
MAX_SEEK_DISTANCE_SECONDS = 180.0  # A request beyond this distance bypasses the analysis.
UNDERRUN_TIMEOUT_SECONDS = 120.0  # Uncut audio is served once an underrun exceeds this timeout.
UNCUT_BUFFER_SECONDS = 20.0  # The buffer maintained for a listener who is ahead of analysis.
FULL_ANALYSIS_SECONDS = 180.0  # A reader past this time is not a probe, so the whole episode is analysed.


class LiveEdition:
    """One listener's edition, shared by all their connections. Cuts are saved before their bytes are sent."""

    def __init__(
        self,
        record: EditionRecord,
        subscription: Subscription,
        original: Original,
        store: Store,
        has_workers: Callable[[], bool],
        work_signal: Signal,
    ) -> None:
        self._record, self._subscription, self._original, self._store = record, subscription, original, store
        self._has_workers, self._work_signal = has_workers, work_signal
        self._preference = store.editions.get_preference(record.listener_id, record.episode_id)
        self._live_cut = LiveCut.loads(record.edition)
        self._error_message: str | None = None  # Set if the declared Content-Length cannot be satisfied.
        self._is_analysis_requested = False
        self.etag, self.length = record.etag, record.length

    async def read_range(self, start: int, stop: int) -> AsyncGenerator[bytes]:
        original, offset, sent_at = self._original, start, time.monotonic()
        get_underrun_time = partial(self._compute_underrun_time, start, sent_at)
        try:
            while offset < min(stop, self.length - TAIL_BYTES):
                idle_seconds, previous_record = time.monotonic() - sent_at, self._record
                byte_count = self._prepare_bytes(offset, idle_seconds, get_underrun_time())
                if self._record is not previous_record:
                    await self._store.wal.sync_commits()
                if not byte_count and offset < self._live_cut.edition.length:
                    byte_count = 1 if offset == start or idle_seconds >= KEEPALIVE_INTERVAL_SECONDS else 0
                # A probe whose whole range can be sent immediately starts no analysis.
                if offset + byte_count < stop and original.demand.add_reader(get_underrun_time):
                    self._work_signal.notify_waiters()
                if byte_count:
                    chunk_end = min(stop, offset + byte_count)
                    yield await read_edition_bytes(original.path, self._live_cut.edition, offset, chunk_end)
                    offset, sent_at = chunk_end, time.monotonic()
                    self._request_full_analysis(offset)
                else:
                    await original.change_signal.wait_for_notification(KEEPALIVE_INTERVAL_SECONDS / 4)
            yield bytes(stop - offset)
        finally:
            original.demand.remove_reader(get_underrun_time)

    def _compute_underrun_time(self, start: int, started_at: float) -> float:
        """Return the monotonic time at which playback from byte `start`, begun at `started_at`, would underrun."""
        decoder, edition = self._original.decoder, self._live_cut.edition
        pending_seconds = max(0, decoder.finalised_end_time - self._live_cut.position_seconds)
        return started_at + min(edition.duration, self._estimate_duration(edition.length - start)) + pending_seconds

    def _prepare_bytes(self, offset: int, idle_seconds: float, underrun_time: float) -> int:
        """Advance the cut, and return the number of bytes that can be sent from `offset`."""
        is_cutting_enabled = should_remove_ads(self._subscription, self._preference)
        self._advance_cut(self._original.finalised_end_time if is_cutting_enabled else math.inf)
        is_exhausted = offset >= self._live_cut.edition.length - KEEPALIVE_RESERVE_BYTES
        if is_exhausted and self._should_bypass_analysis(offset, idle_seconds, underrun_time):
            self._advance_unanalysed_cut(offset)
        return max(0, min(CHUNK_BYTES, self._live_cut.edition.length - KEEPALIVE_RESERVE_BYTES - offset))

    def _should_bypass_analysis(self, offset: int, idle_seconds: float, underrun_time: float) -> bool:
        original, gap_bytes = self._original, offset - self._live_cut.edition.length
        if original.analysis.error_message or original.state == "failed" or not self._has_workers():
            return True
        if gap_bytes >= 0:
            return idle_seconds > SEEK_TIMEOUT_SECONDS or self._estimate_duration(gap_bytes) > MAX_SEEK_DISTANCE_SECONDS
        is_ahead = self._live_cut.position_seconds > original.decoder.finalised_end_time
        is_late = time.monotonic() > underrun_time + (-UNCUT_BUFFER_SECONDS if is_ahead else UNDERRUN_TIMEOUT_SECONDS)
        return is_late and not original.is_waiting_for_host

    def _advance_unanalysed_cut(self, offset: int) -> None:
        """Extend the edition one chunk past byte `offset` without analysis, if the source range is downloaded."""
        index = self._original.index
        source_offset = index.get_offset_at(self._live_cut.position_seconds) + offset - self._live_cut.edition.length
        if index.is_complete or source_offset < self._original.download.stored_bytes:
            self._advance_cut(max(index.get_time_at(source_offset + CHUNK_BYTES), self._live_cut.position_seconds + 1))

    def _advance_cut(self, end_seconds: float) -> None:
        original, live_cut = self._original, self._live_cut
        if failure_reason := original.download.discard_reason or self._error_message:
            raise AudioError(failure_reason)
        previous_state = live_cut.position_seconds, live_cut.is_finished
        plan = plan_edition(self._subscription, self._preference, original)
        try:
            if original.state == "failed" and not original.index.frame_count:
                raise AudioError("The episode is not in a known audio format.")
            live_cut.append_audio(original.index, end_seconds, plan.cuts, plan.add_tone)
        except AudioError as error:
            self._error_message = str(error)
            self._store.editions.update_edition(self._record._replace(original_id=None))
            raise
        if (live_cut.position_seconds, live_cut.is_finished) != previous_state:
            if live_cut.edition.duration > 0:
                original.demand.record_playback()
            self._save_progress(plan, Span(previous_state[0], live_cut.position_seconds))

    def _save_progress(self, plan: EditionPlan, new_span: Span) -> None:
        live_cut, cuts = self._live_cut, merge_spans([*self._record.cuts, *clip_spans(plan.cuts, new_span)])
        stored_record = record = self._record._replace(cuts=cuts, edition=live_cut.dumps())
        if live_cut.is_finished:
            time_mapping = build_live_mapping(self._store, self._original, plan, cuts, live_cut.removed_spans)
            stored_record = record._replace(
                live=False,
                duration=live_cut.edition.duration,
                time_mapping=time_mapping,
                edition=live_cut.edition.dumps(),
            )
        try:
            self._store.editions.update_edition(stored_record)
        except sqlite3.OperationalError as error:
            # Roll back, or another connection would send unsaved bytes that could differ after a restart.
            self._live_cut = LiveCut.loads(self._record.edition)
            raise StorageFullError(
                f"The edition of episode {record.episode_id} could not be stored: {error}."
            ) from error
        self._record = record

    def _request_full_analysis(self, offset: int) -> None:
        sent_seconds = self._live_cut.edition.duration - self._estimate_duration(self._live_cut.edition.length - offset)
        if not self._is_analysis_requested and (sent_seconds >= FULL_ANALYSIS_SECONDS or self._live_cut.is_finished):
            self._is_analysis_requested = True
            self._store.episodes.request_analysis(self._original.episode_id)

    def _estimate_duration(self, byte_count: int) -> float:
        return 8 * byte_count / (self._original.index.bitrate or math.inf)
