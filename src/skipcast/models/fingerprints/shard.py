"""One shard of the index: concatenated recordings, and a sorted table of their words' positions."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from skipcast.models.fingerprints.extractor import Words

CONTEXT_TICKS = 36  # The ticks before a hit that are probed to reject a random collision.
_IGNORED_BITS = 8  # Keys omit the lowest bits: at an offset of half a tick, few words match in full.
_PROBE_OFFSETS = np.arange(-CONTEXT_TICKS, 0, 3)
_MAX_PROBE_BIT_ERRORS = 0.33 * 32 * len(_PROBE_OFFSETS)  # Unrelated audio has an error rate of 0.5.
_MAX_HITS_PER_WORD = 256  # Bounds the lookup cost for looped audio.
_MAX_CANDIDATES_PER_RECORDING = 12


class MatchCandidate(NamedTuple):
    vote_count: int
    recording_id: int
    query_tick: int  # A tick at which the query and the recording agree.
    recording_tick: int
    words: Words  # The whole recording's fingerprint.


class IndexShard:
    """An immutable table of every `stride`th word. A removed recording keeps its rows, which lookups skip."""

    def __init__(self, recordings: Mapping[int, Words], stride: int) -> None:
        self._recording_ids = list(recordings)
        self._start_positions = np.cumsum([0, *map(len, recordings.values())])
        self._words = np.concatenate(list(recordings.values()))
        self.recordings = dict(
            zip(self._recording_ids, np.split(self._words, self._start_positions[1:-1]), strict=True)
        )
        self.word_count = self.live_word_count = len(self._words)
        # Sorting key and position as one 64-bit integer is several times as fast as argsort.
        table = np.empty((-(-self.word_count // stride), 2), "<u4")
        table[:, 0] = np.arange(0, self.word_count, stride, dtype=np.uint32)
        table[:, 1] = self._words[::stride] >> _IGNORED_BITS
        table.view("<u8")[:, 0].sort()
        self._positions, self._keys = table[np.count_nonzero(table[:, 1] == 0) :].T.copy()

    def retain_recordings(self, keep_ids: Collection[int]) -> None:
        for recording_id in self.recordings.keys() - keep_ids:
            self.live_word_count -= len(self.recordings.pop(recording_id))

    def find_candidates(self, query_words: Words) -> Iterator[MatchCandidate]:
        """Look up the words of `query_words` after its first CONTEXT_TICKS, and keep the hits with similar context."""
        ticks = CONTEXT_TICKS + np.argsort(query_words[CONTEXT_TICKS:])
        keys = query_words[ticks] >> _IGNORED_BITS
        first_rows = self._keys.searchsorted(keys)
        hit_counts = np.minimum(self._keys.searchsorted(keys, "right") - first_rows, _MAX_HITS_PER_WORD)
        row_indices = np.arange(hit_counts.sum()) + np.repeat(first_rows + hit_counts - hit_counts.cumsum(), hit_counts)
        ticks, positions = np.repeat(ticks, hit_counts), self._positions[row_indices].astype(np.int64)
        query_probes = query_words[ticks[:, None] + _PROBE_OFFSETS]
        shard_probes = self._words.take(positions[:, None] + _PROBE_OFFSETS, mode="clip")
        bit_errors = np.where(query_probes, np.bitwise_count(query_probes ^ shard_probes), 16).sum(axis=1)
        is_plausible = bit_errors < _MAX_PROBE_BIT_ERRORS
        if not is_plausible.any():
            return
        ticks, positions = ticks[is_plausible], positions[is_plausible]
        recording_indices = self._start_positions.searchsorted(positions, "right") - 1
        _, hits, vote_counts = np.unique(
            (recording_indices << 32) + positions - ticks, return_index=True, return_counts=True
        )
        sort_order = np.lexsort((-vote_counts, recording_indices[hits]))
        hits, vote_counts = hits[sort_order], vote_counts[sort_order]
        is_selected = (
            np.arange(len(hits)) - recording_indices[hits].searchsorted(recording_indices[hits])
            < _MAX_CANDIDATES_PER_RECORDING
        )
        for hit, vote_count in zip(hits[is_selected], vote_counts[is_selected].tolist(), strict=True):
            recording_id = self._recording_ids[recording_indices[hit]]
            if (words := self.recordings.get(recording_id)) is not None:
                recording_tick = int(positions[hit] - self._start_positions[recording_indices[hit]])
                yield MatchCandidate(vote_count, recording_id, int(ticks[hit]), recording_tick, words)
