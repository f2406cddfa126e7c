"""Streaming search of an original's fingerprint for matches with indexed recordings."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from skipcast.core.evidence import FingerprintChunk, FingerprintMatch
from skipcast.core.fingerprint import TICK_SECONDS
from skipcast.models.fingerprints.alignment import Alignment, QueryWindow
from skipcast.models.fingerprints.extractor import Words, unpack_words
from skipcast.models.fingerprints.index import FingerprintIndex, exceeds_spot_duration
from skipcast.models.fingerprints.shard import CONTEXT_TICKS

MAX_EPISODE_MATCHES = 5  # The maximum number of whole-episode matches reported for one range.
_STEP_TICKS = round(20 / TICK_SECONDS)
_LOOKBACK_TICKS = round(9.5 / TICK_SECONDS)  # The maximum detection delay at which a match keeps its true start.
_MAX_MATCH_TICKS = round(120 / TICK_SECONDS)
_SPLIT_TICKS = round(100 / TICK_SECONDS)  # The remainder of a split match is then long enough to match by itself.
_CANDIDATES_PER_MATCH = 4  # The number of alignments examined per reportable match.


class _AlignmentQuota:
    """Admits, for any range, one alignment per recording and MAX_EPISODE_MATCHES whole-episode alignments."""

    def __init__(self, alignments: Iterable[Alignment]) -> None:
        self.alignments_by_recording = defaultdict[int, list[Alignment]](list)
        self._episode_alignments: list[Alignment] = []
        for alignment in alignments:
            self.add_alignment(alignment)

    def add_alignment(self, alignment: Alignment) -> None:
        self.alignments_by_recording[alignment.recording_id].append(alignment)
        if exceeds_spot_duration(alignment.words):
            self._episode_alignments.append(alignment)

    def can_admit(self, alignment: Alignment, quota_multiplier: int = 1) -> bool:
        if (
            sum(map(alignment.is_mostly_within, self.alignments_by_recording[alignment.recording_id]))
            >= quota_multiplier
        ):
            return False
        episode_alignments = self._episode_alignments if exceeds_spot_duration(alignment.words) else []
        return sum(map(alignment.is_mostly_within, episode_alignments)) < quota_multiplier * MAX_EPISODE_MATCHES


class MatchSearch:
    def __init__(self, index: FingerprintIndex, start: float) -> None:
        self._index, self._start = index, start
        self._finalised_tick = int(start / TICK_SECONDS)
        self._query = QueryWindow(self._finalised_tick - CONTEXT_TICKS, np.zeros(CONTEXT_TICKS, np.uint32))
        self._open_alignments: list[Alignment] = []
        self._reported_alignments: list[Alignment] = []

    @property
    def finalised_end_time(self) -> float:
        """The time in seconds before which no later match starts."""
        return max(self._start, self._finalised_tick * TICK_SECONDS)

    def add_chunk(self, chunk: FingerprintChunk) -> list[FingerprintMatch]:
        """Return the matches that `chunk` completes."""
        gap_ticks = chunk.first_tick - self._query.stop
        words = np.pad(unpack_words(chunk.words)[max(0, -gap_ticks) :], (max(0, gap_ticks), 0))
        word_blocks = (words[offset : offset + _STEP_TICKS] for offset in range(0, len(words), _STEP_TICKS))
        return [match for word_block in word_blocks for match in self._search_words(word_block)]

    def get_open_matches(self) -> list[FingerprintMatch]:
        return [self._build_match(alignment) for alignment in self._open_alignments if alignment.is_match]

    def _search_words(self, words: Words) -> list[FingerprintMatch]:
        start_tick = self._finalised_tick - CONTEXT_TICKS
        self._query = QueryWindow(
            start_tick, np.concatenate([self._query.get_words(start_tick, self._query.stop), words])
        )
        alignments, self._open_alignments = self._find_alignments(self._query.stop - len(words) - CONTEXT_TICKS), []
        quota, reported_count = _AlignmentQuota(self._reported_alignments), len(self._reported_alignments)
        for alignment in sorted(alignments, key=lambda alignment: (not alignment.is_match, -alignment.score)):
            if quota.can_admit(alignment):
                quota.add_alignment(alignment)
                self._accept_alignment(alignment)
        matches = [self._build_match(alignment) for alignment in self._reported_alignments[reported_count:]]
        min_start = min([self._query.stop - _LOOKBACK_TICKS, *(alignment.start for alignment in self._open_alignments)])
        self._finalised_tick = max(self._finalised_tick, min_start)
        self._reported_alignments = [
            alignment for alignment in self._reported_alignments if alignment.stop > self._finalised_tick
        ]
        return matches

    def _find_alignments(self, first_tick: int) -> list[Alignment]:
        """Extend and return the open alignments and the index's candidates for the words from `first_tick` onward."""
        reported_quota = _AlignmentQuota(self._reported_alignments)
        alignments = [self._extend_alignment(alignment, reported_quota) for alignment in self._open_alignments]
        examined_quota = _AlignmentQuota(alignments)
        for candidate in self._index.find_candidates(self._query.get_words(first_tick, self._query.stop)):
            tick = first_tick + candidate.query_tick
            offset = tick - candidate.recording_tick
            seed_alignment = Alignment(
                candidate.recording_id, candidate.words, offset, anchor_tick=tick, start=tick, stop=tick + 1
            )
            if examined_quota.can_admit(seed_alignment, _CANDIDATES_PER_MATCH):
                alignments.append(self._extend_alignment(seed_alignment, reported_quota))
                examined_quota.add_alignment(alignments[-1])
        return alignments

    def _extend_alignment(self, alignment: Alignment, reported_quota: _AlignmentQuota) -> Alignment:
        stop_ticks = (
            reported_alignment.stop
            for reported_alignment in reported_quota.alignments_by_recording[alignment.recording_id]
        )
        min_tick = max(
            [self._finalised_tick, *(stop_tick for stop_tick in stop_ticks if stop_tick <= alignment.anchor_tick)]
        )
        return alignment.extend_range(self._query, min_tick)

    def _accept_alignment(self, alignment: Alignment) -> None:
        while alignment.stop - alignment.start > _MAX_MATCH_TICKS:
            split_tick = alignment.start + _SPLIT_TICKS
            if alignment.is_match:
                self._reported_alignments.append(alignment._replace(stop=split_tick))
            alignment = alignment._replace(start=split_tick, anchor_tick=max(split_tick, alignment.anchor_tick))
        if alignment.is_open:
            self._open_alignments.append(alignment)
        elif alignment.is_match:
            self._reported_alignments.append(alignment)

    def _build_match(self, alignment: Alignment) -> FingerprintMatch:
        start = max(self._start, alignment.start * TICK_SECONDS)
        return FingerprintMatch(
            start, alignment.stop * TICK_SECONDS, alignment.recording_id, alignment.offset * TICK_SECONDS
        )
