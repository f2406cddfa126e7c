"""Builds detections from scored segments."""

import math
from collections.abc import Iterable, Iterator

from skipcast.core.evidence import Calibration, Detection
from skipcast.core.sentences import TimedText

MIN_RUN_SECONDS = 5.0  # No ad is shorter, and a shorter false positive is not counted by the calibration.
MAX_RUN_SECONDS = 120.0  # A longer run is split, to bound the lookahead.
MAX_LOG_ODDS = 8.0
PRIOR_SECONDS = 4.0  # A duration at zero log odds that is added to each run, so a short run requires higher scores.


class DetectionBuilder:
    """Merges consecutive segments whose log odds reach `threshold`."""

    def __init__(self, threshold: float, calibration: Calibration | None = None) -> None:
        self.open_run: list[tuple[TimedText, float]] = []
        self._threshold, self._calibration = threshold, calibration

    def add_scores(self, scored_segments: Iterable[tuple[TimedText, float]], is_final: bool) -> Iterator[Detection]:
        for segment, log_odds in scored_segments:
            is_run_at_limit = self.open_run and segment.start - self.open_run[0][0].start >= MAX_RUN_SECONDS
            if is_run_at_limit or log_odds < self._threshold:
                yield from self._close_run()
            if log_odds >= self._threshold:
                self.open_run.append((segment, log_odds))
        if is_final:
            yield from self._close_run()

    def _close_run(self) -> Iterator[Detection]:
        segment_run, self.open_run = self.open_run, []
        if segment_run and (end := segment_run[-1][0].end) - (start := segment_run[0][0].start) >= MIN_RUN_SECONDS:
            weighted_log_odds = sum(
                (segment.end - segment.start) * max(-MAX_LOG_ODDS, min(MAX_LOG_ODDS, log_odds))
                for segment, log_odds in segment_run
            )
            confidence = round(1 / (1 + math.exp(-weighted_log_odds / (PRIOR_SECONDS + end - start))), 4)
            yield Detection(start, end, confidence, self._get_mtbfp(confidence))

    def _get_mtbfp(self, confidence: float) -> float | None:
        if not self._calibration:
            return None
        return max((point.mtbfp for point in self._calibration.curve if point.threshold <= confidence), default=0.0)
