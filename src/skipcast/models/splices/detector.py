"""Streaming splice point detection, in constant memory."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from skipcast.audio.media.decoding import SAMPLE_RATE, Samples, decode_frames
from skipcast.audio.mp3.frame_parser import Mp3Frame, iter_frames
from skipcast.core.evidence import SplicePoint
from skipcast.models.splices.encoder_changes import EncoderChangeDetector
from skipcast.models.splices.levels import HOP_SAMPLES, LEVEL_TICK_SECONDS, SUPPORT_SAMPLES, compute_levels
from skipcast.models.splices.steps import LOOKAHEAD_TICKS, LOOKBACK_TICKS, find_steps

_MAX_BACKLOG_TICKS = 3000  # A scan has a mostly fixed cost, so it runs only on a pop or above this backlog.


class SplicePointDetector:
    """Consumes consecutive blocks of an original's samples, from `start` seconds onward."""

    def __init__(self, start: float = 0.0) -> None:
        self._start = start
        self._samples = np.zeros(0, np.float32)
        self._levels = np.zeros((3, 0), np.float32)  # The columns end at `_measured_ticks`.
        self._measured_ticks = self._scanned_ticks = 0
        self._pending_points: list[SplicePoint] = []
        self.encoder_change_times: list[float] = []  # In seconds, for the blocks yielded so far.

    @property
    def finalised_end_time(self) -> float:
        """The time in seconds before which further audio adds no splice point."""
        return max(self._start, self._to_seconds(self._measured_ticks - LOOKAHEAD_TICKS))

    def decode_mp3(self, mp3_chunks: Iterable[bytes]) -> Iterator[Samples]:
        """Yield each decoded block once its splice points, including encoder changes, can be popped."""
        buffered_blocks, end_time = deque[tuple[float, Samples]](), self._start
        for block in decode_frames(self._record_encoder_changes(iter_frames(mp3_chunks)), self._start):
            self.add_samples(block)
            buffered_blocks.append((end_time := end_time + len(block) / SAMPLE_RATE, block))
            while buffered_blocks and buffered_blocks[0][0] <= self.finalised_end_time:
                yield buffered_blocks.popleft()[1]
        self._scan_levels(self._measured_ticks)
        yield from (block for _, block in buffered_blocks)

    def add_samples(self, block: Samples) -> None:
        self._samples = np.concatenate([self._samples, block])
        if len(self._samples) >= SUPPORT_SAMPLES:
            levels = compute_levels(self._samples)
            self._samples = self._samples[levels.shape[1] * HOP_SAMPLES :]
            self._levels = np.hstack([self._levels, levels])
            self._measured_ticks += levels.shape[1]
        if self._measured_ticks - self._scanned_ticks > _MAX_BACKLOG_TICKS:
            self._scan_levels(self._measured_ticks - LOOKAHEAD_TICKS)

    def pop_splice_points(self, cutoff_time: float) -> list[SplicePoint]:
        """Remove and return the splice points before `cutoff_time` seconds, sorted. Infinity flushes all points."""
        if cutoff_time > self._to_seconds(self._scanned_ticks):
            self._scan_levels(self._measured_ticks - (0 if cutoff_time == math.inf else LOOKAHEAD_TICKS))
        popped_points = sorted(splice_point for splice_point in self._pending_points if splice_point.time < cutoff_time)
        self._pending_points = [
            splice_point for splice_point in self._pending_points if splice_point.time >= cutoff_time
        ]
        return popped_points

    def _record_encoder_changes(self, frames: Iterable[Mp3Frame]) -> Iterator[Mp3Frame]:
        detector = EncoderChangeDetector()
        for frame in frames:
            if (change_time := detector.add_frame(frame)) and change_time >= self._start:
                self._pending_points.append(SplicePoint(round(change_time, 3), 1.0))
                self.encoder_change_times.append(change_time)
            yield frame

    def _scan_levels(self, stop_tick: int) -> None:
        if stop_tick > self._scanned_ticks:
            first_tick = self._measured_ticks - self._levels.shape[1]
            for tick_offset, strength in find_steps(self._levels):
                if self._scanned_ticks <= first_tick + tick_offset < stop_tick:
                    self._pending_points.append(
                        SplicePoint(self._to_seconds(first_tick + tick_offset), round(strength, 2))
                    )
            self._scanned_ticks = stop_tick
            self._levels = self._levels[:, max(0, stop_tick - LOOKBACK_TICKS - first_tick) :]

    def _to_seconds(self, tick: int) -> float:
        return round(self._start + SUPPORT_SAMPLES / 2 / SAMPLE_RATE + tick * LEVEL_TICK_SECONDS, 3)
