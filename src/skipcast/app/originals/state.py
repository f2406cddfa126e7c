"""The in-memory state of one downloaded episode."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from skipcast.app.runtime.tasks import Signal
from skipcast.app.store.originals import OriginalState
from skipcast.audio.mp3 import FrameIndex
from skipcast.core.spans import Span
from skipcast.detection.decoder import Decoder
from skipcast.detection.overrides import Override

READ_AHEAD_SECONDS = 400.0  # The duration of audio that a job may need beyond its last evidence batch.

UnderrunClock = Callable[[], float]  # Returns the monotonic time at which a reader underruns.


@dataclass
class DownloadState:
    markers: list[Override] = field(default_factory=list)
    pending_start_time: float = math.inf  # The start of a marked ad that is only partly downloaded.
    declared_bytes: int | None = None  # The host's Content-Length.
    max_bytes: int | None = None  # An upper bound on the MP3's final size, once one is known.
    stored_bytes: int = 0
    discard_reason: str | None = None

    @property
    def inserted_spans(self) -> list[Span]:
        """The spans of the ads that the host marked as inserted."""
        return [marker.span for marker in self.markers if "marker" in marker.evidence]

    def set_declared_size(self, byte_count: int | None) -> None:
        self.declared_bytes = byte_count

    def set_max_size(self, byte_count: int | None) -> None:
        self.max_bytes = byte_count

    def record_progress(self, byte_count: int, is_complete: bool = False) -> None:
        self.stored_bytes = byte_count
        if is_complete:
            self.max_bytes = byte_count

    def set_markers(self, markers: list[Override], pending_start_time: float) -> bool:
        """Replace the markers, and return whether they changed."""
        has_changed = markers != self.markers
        self.markers, self.pending_start_time = markers, pending_start_time
        return has_changed

    def set_discard_reason(self, reason: str) -> None:
        self.discard_reason = self.discard_reason or reason


@dataclass
class AnalysisState:
    decoder: Decoder
    blocked_position: float | None = None  # Seconds downloaded when a job last blocked on the download.
    error_message: str | None = None  # The error that ended the analysis.

    def replace_decoder(self, decoder: Decoder) -> None:
        self.decoder = decoder

    def record_blocked_position(self, downloaded_seconds: float) -> None:
        self.blocked_position = downloaded_seconds

    def set_error_message(self, error_message: str | None) -> None:
        self.error_message = error_message


@dataclass
class Demand:
    requester_token: str | None = None  # The token whose request started the download.
    was_played: bool = False  # Whether a response to a listener has committed to this audio.
    is_leased: bool = False  # Whether a worker is analysing the original.
    _hold_count: int = 0
    _underrun_clocks: set[UnderrunClock] = field(default_factory=set)

    @property
    def is_held(self) -> bool:
        return self._hold_count > 0

    @property
    def reader_count(self) -> int:
        """The number of connections that are waiting on the analysis."""
        return len(self._underrun_clocks)

    @property
    def underrun_time(self) -> float:
        return min((get_underrun_time() for get_underrun_time in self._underrun_clocks), default=math.inf)

    @contextmanager
    def hold_original(self) -> Iterator[None]:
        """Prevent download cancellation and eviction of the original within the `with` block."""
        self._hold_count += 1
        try:
            yield
        finally:
            self._hold_count -= 1

    def add_reader(self, clock: UnderrunClock) -> bool:
        """Register a connection's underrun `clock`, and return whether `clock` was newly added."""
        is_new = clock not in self._underrun_clocks
        self._underrun_clocks.add(clock)
        return is_new

    def remove_reader(self, clock: UnderrunClock) -> None:
        self._underrun_clocks.discard(clock)

    def set_lease_state(self, is_leased: bool) -> None:
        self.is_leased = is_leased

    def record_playback(self) -> None:
        self.was_played = True


@dataclass(eq=False)
class Original:
    id: str
    episode_id: str
    feed_id: str
    state: OriginalState  # Modified only by OriginalRepository.set_state.
    index: FrameIndex
    download: DownloadState
    analysis: AnalysisState
    demand: Demand = field(default_factory=Demand)
    change_signal: Signal = field(default_factory=Signal)
    _index_lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def path(self) -> Path:
        return self.index.path

    @property
    def decoder(self) -> Decoder:
        return self.analysis.decoder

    @property
    def finalised_end_time(self) -> float:
        """The time before which the cuts cannot change."""
        return (
            math.inf
            if self.decoder.is_final
            else min(self.decoder.finalised_end_time, self.download.pending_start_time)
        )

    @property
    def is_downloading(self) -> bool:
        return self.state == "downloading" and not self.download.discard_reason

    @property
    def is_active(self) -> bool:
        return self.is_downloading or self.demand.is_held or self.demand.is_leased or self.demand.reader_count > 0

    @property
    def is_unfinished(self) -> bool:
        return self.state in ("downloading", "waiting") and not self.download.discard_reason

    @property
    def is_waiting_for_host(self) -> bool:
        """Whether the download, and not the worker, may be the bottleneck of the analysis."""
        return self.state == "downloading" and self.index.duration - self.decoder.analysed_until < READ_AHEAD_SECONDS

    async def ensure_index(self) -> None:
        """Index a finished download on first use. An active download is indexed incrementally."""
        async with self._index_lock:
            if self.state != "downloading" and not self.index.is_complete:
                await asyncio.to_thread(self.index.scan_frames)
