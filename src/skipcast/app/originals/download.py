"""Downloads one episode to an MP3 file that is readable while it is being written."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

import httpx2
from anyio import CapacityLimiter, to_thread

from skipcast.app.net.fetch import Fetcher, get_declared_size
from skipcast.app.originals.conversion import estimate_mp3_size, write_mp3
from skipcast.app.originals.enclosure import EnclosureReader
from skipcast.app.originals.inspection import measure_audio, verify_mp3
from skipcast.app.originals.markers import ChapterService, HostMarkerValidator
from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.originals.state import Original
from skipcast.app.runtime.tasks import Signal
from skipcast.app.store import Store
from skipcast.app.store.episodes import Episode
from skipcast.app.store.feeds import Feed
from skipcast.audio.mp3.sniff import is_media_container, is_mp3
from skipcast.core.errors import AudioError
from skipcast.core.files import sync_file
from skipcast.detection.overrides import Override

PROBE_BYTES = 4 << 20  # A download with no reader and no analysis request pauses at this size.
ABANDON_TIMEOUT_SECONDS = 15  # A paused download is cancelled after this timeout.

_IDENTITY_HEADERS = {"Accept-Encoding": "identity"}


class DownloadCancelledError(Exception):
    """The download had no demand for ABANDON_TIMEOUT_SECONDS, or was discarded."""


@dataclass(frozen=True)
class DownloadContext:
    """The services that all downloads share."""

    store: Store
    originals: OriginalRepository
    fetcher: Fetcher
    work_signal: Signal
    invalidate_episode: Callable[[str], None]
    # Keyed by requester token, or None for prefetches, so that no requester blocks another.
    transcode_limiters: dict[str | None, CapacityLimiter] = field(
        default_factory=lambda: defaultdict(lambda: CapacityLimiter(2))
    )
    mixed_format_ids: set[str] = field(default_factory=set)  # Episodes to download in full before reading any MP3.


class Download:
    def __init__(self, original: Original, context: DownloadContext) -> None:
        self._original, self._state = original, original.download
        self._source_path = original.path.with_suffix(".source")
        self._context, self._store, self._fetcher = context, context.store, context.fetcher
        self._marker_validator = HostMarkerValidator([], None)
        self._probed_bytes = 0
        self._is_mixed_format = original.episode_id in context.mixed_format_ids
        self._measure_audio = partial(measure_audio, original.index, self._source_path)

    async def download_episode(self, episode: Episode) -> None:
        original = self._original
        await self._receive_body(episode)
        marker_validator = self._marker_validator
        chapter_service = ChapterService(self._store, self._fetcher)
        await chapter_service.save_chapters(episode)
        is_source_mp3 = not self._source_path.exists()
        if is_source_mp3 or await self._transcode_source(episode):
            await asyncio.to_thread(sync_file, original.path)
            original.index.scan_frames()
            self._state.record_progress(original.path.stat().st_size, is_complete=True)
            host_markers = marker_validator.confirm_overrides(original) if is_source_mp3 else []
            sponsor_overrides = chapter_service.find_sponsor_overrides(episode, original, host_markers)
            self._set_markers(host_markers + sponsor_overrides, marker_validator.pending_start_time)
            self._context.invalidate_episode(episode.id)
            failure = original.analysis.error_message
            self._context.originals.set_state(original, "failed" if failure else "waiting", failure)

    def _set_markers(self, markers: list[Override], pending_start_time: float) -> None:
        if self._state.set_markers(markers, pending_start_time):
            self._store.originals.set_markers(self._original.id, markers)
            self._context.invalidate_episode(self._original.episode_id)

    async def _receive_body(self, episode: Episode) -> None:
        """Write the response body to the source file, which is renamed to `original.path` if the format is MP3."""
        if not (feed := self._store.feeds.get_feed(episode.feed_id)):
            raise DownloadCancelledError
        original, source_path, user_agent = self._original, self._source_path, feed.options.user_agent
        open_url = partial(
            self._fetcher.open_url,
            feed_url=feed.url,
            user_agent=user_agent,
            headers=_IDENTITY_HEADERS,
            cookies=httpx2.Cookies(),
        )
        with source_path.open("wb") as file:
            write_chunk = partial(self._write_chunk, file, feed)
            sha256 = await EnclosureReader(episode.item, open_url, write_chunk, self._measure_audio).read_audio()
        if source_path.exists() and not self._is_mixed_format and is_mp3(source_path):
            source_path.replace(original.path)
        if not source_path.exists():
            self._update_index()
            await asyncio.to_thread(verify_mp3, original.index, episode.item)
        self._store.originals.set_sha256(original.id, sha256)

    async def _write_chunk(self, file: BinaryIO, feed: Feed, chunk: bytes, response: httpx2.Response | None) -> None:
        if response and not file.tell():
            self._state.set_declared_size(get_declared_size(response))
            self._marker_validator = await HostMarkerValidator.from_response(response, self._fetcher, feed)
        validator = self._marker_validator
        await self._wait_for_demand(file.tell())
        file.write(chunk)
        file.flush()
        if not self._source_path.exists():
            self._update_index()
        elif not (self._state.max_bytes or self._is_mixed_format) and file.tell() > 1.2 * self._probed_bytes:
            self._probed_bytes = file.tell()
            await self._detect_format()
        if self._original.index.frame_count:
            self._set_markers(validator.confirm_overrides(self._original), validator.pending_start_time)

    async def _detect_format(self) -> None:
        """Detect the source format from the bytes received so far, and set the MP3's maximum size if possible."""
        if is_source_mp3 := is_mp3(self._source_path, is_complete=False):
            self._source_path.replace(self._original.path)
            self._state.set_max_size(self._state.declared_bytes)
            self._update_index()
        elif is_source_mp3 is False:
            self._state.set_max_size(await asyncio.to_thread(estimate_mp3_size, self._source_path))

    async def _transcode_source(self, episode: Episode) -> bool:
        """Transcode the source to MP3. Return False for complete media that cannot be decoded, and is served as is."""
        original, source_path = self._original, self._source_path
        limiter = self._context.transcode_limiters[original.demand.requester_token]
        try:
            if not self._state.max_bytes:
                self._state.set_max_size(
                    await to_thread.run_sync(estimate_mp3_size, source_path, True, limiter=limiter)
                )
            # If this block exits early, closing `output_file` stops the thread.
            with original.path.open("wb") as output_file:
                task = asyncio.ensure_future(to_thread.run_sync(write_mp3, source_path, output_file, limiter=limiter))
                task.add_done_callback(lambda future: future.cancelled() or future.exception())
                while not task.done():
                    await asyncio.wait([task], timeout=0.1)
                    await self._wait_for_demand(0)
                    self._update_index()
                task.result()
        except AudioError as error:
            if original.index.frame_count or not is_media_container(source_path):
                raise
            if (await asyncio.to_thread(self._measure_audio)).count_truncation_indicators(episode.item):
                raise
            source_path.replace(original.path)
            self._context.originals.set_state(original, "failed", str(error))
            return False
        source_path.unlink()
        return True

    def _update_index(self) -> None:
        original = self._original
        original.index.scan_frames(is_complete=False)
        self._state.record_progress(original.path.stat().st_size)
        original.change_signal.notify_waiters()
        if original.demand.reader_count:
            self._context.work_signal.notify_waiters()

    async def _wait_for_demand(self, received_bytes: int) -> None:
        """Block if `received_bytes` reaches PROBE_BYTES without demand, so that tag probes do not fill the disk."""
        original, demand, deadline = self._original, self._original.demand, time.monotonic() + ABANDON_TIMEOUT_SECONDS
        while not self._state.discard_reason and time.monotonic() < deadline:
            if received_bytes < PROBE_BYTES or demand.reader_count or demand.is_held or demand.was_played:
                return
            if self._store.episodes.is_analysis_requested(original.episode_id):
                return
            await original.change_signal.wait_for_notification(0.1)
        raise DownloadCancelledError
