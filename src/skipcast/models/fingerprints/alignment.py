"""Extends an alignment of an original with a recording in both directions from an anchor tick."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skipcast.core.fingerprint import TICK_SECONDS
from skipcast.models.fingerprints.extractor import Words
from skipcast.models.fingerprints.index import exceeds_spot_duration

_VOICE_BAND_MASK = 0xFFFF  # The bands below about 1 kHz. In higher bands, music can mask speech.
# A tick scores this base minus its bit errors: about +3 for a copy, -4 for unrelated audio, and -2 for the same
# music under another voice.
_BASE_TICK_SCORE = 4
_SILENCE_SCORE = -0.15  # The tick score if either word is 0, so that a match spans a pause of several seconds.
_MAX_SCORE_DROP = 24  # Relative to the running maximum. Different speech over the same music exceeds this drop.
_MAX_BIT_ERRORS_PER_TICK = 3
_BIT_ERROR_MARGIN = 35  # Subtracted from a match's error budget, so short matches have a stricter limit.
_EDGE_TICKS = 7  # Words within this many ticks of a recording's edge also depend on the adjacent audio.
_MAX_PADDING_TICKS = 64  # Edge words and shared silence that a match may include to reach a recording's edge.
_MIN_SPOT_MATCH_SECONDS, _MIN_EPISODE_MATCH_SECONDS = 3.0, 10.0


class QueryWindow(NamedTuple):
    """The part of an original's fingerprint that can still be matched, from tick `start`."""

    start: int
    words: Words

    @property
    def stop(self) -> int:
        return self.start + len(self.words)

    def get_words(self, start: int, stop: int) -> Words:
        return self.words[start - self.start : stop - self.start]


class Alignment(NamedTuple):
    """A range of the original, in ticks, that is aligned with a recording."""

    recording_id: int
    words: Words  # The whole recording's fingerprint.
    offset: int  # The tick of the recording's first word.
    anchor_tick: int  # A tick at which the two fingerprints agree.
    start: int = 0
    stop: int = 0
    score: float = 0
    is_open: bool = True  # Whether later audio may extend the range.
    is_match: bool = False

    def extend_range(self, query: QueryWindow, min_tick: int) -> Alignment:
        """Return a copy extended from the anchor while `query` matches, starting no earlier than `min_tick`."""
        recording_stop = self.offset + len(self.words)
        overlap_start, overlap_stop = max(min_tick, self.offset), min(query.stop, recording_stop)
        query_words, recording_words = (
            query.get_words(overlap_start, overlap_stop),
            self.words[overlap_start - self.offset : overlap_stop - self.offset],
        )
        is_audible = (query_words != 0) & (recording_words != 0)
        bit_errors = np.bitwise_count((query_words ^ recording_words) & _VOICE_BAND_MASK).astype(np.int64)
        tick_scores = np.where(is_audible, _BASE_TICK_SCORE - bit_errors, _SILENCE_SCORE)
        anchor_index = self.anchor_tick - overlap_start
        backward_ticks, _ = _find_best_prefix(tick_scores[:anchor_index][::-1])
        forward_ticks, can_extend = _find_best_prefix(tick_scores[anchor_index:])
        start, stop = anchor_index - backward_ticks, anchor_index + forward_ticks
        audible_errors = bit_errors[start:stop][is_audible[start:stop]]
        score = float(tick_scores[start:stop].sum())
        if overlap_start - self.offset <= _EDGE_TICKS and _is_padding(query_words[:start]):
            start = 0
        if overlap_stop == recording_stop and _is_padding(query_words[stop:]):
            stop = len(query_words)
        # Silence does not indicate a match, so half of the minimum length must be audible.
        min_ticks = (
            _MIN_EPISODE_MATCH_SECONDS if exceeds_spot_duration(self.words) else _MIN_SPOT_MATCH_SECONDS
        ) / TICK_SECONDS
        is_long_enough = stop - start >= min_ticks - _EDGE_TICKS and len(audible_errors) >= min_ticks / 2
        is_match = is_long_enough and int((_MAX_BIT_ERRORS_PER_TICK - audible_errors).sum()) >= _BIT_ERROR_MARGIN
        is_open = can_extend and overlap_stop < recording_stop
        return self._replace(
            start=overlap_start + start, stop=overlap_start + stop, score=score, is_open=is_open, is_match=is_match
        )

    def is_mostly_within(self, other_alignment: Alignment) -> bool:
        return (
            2 * (min(self.stop, other_alignment.stop) - max(self.start, other_alignment.start)) > self.stop - self.start
        )


def _find_best_prefix(scores: NDArray[np.float64]) -> tuple[int, bool]:
    """Return the length of the maximum-sum prefix of `scores`, and whether the scan reached the end of `scores`.

    The scan stops when the sum falls more than _MAX_SCORE_DROP below its running maximum.
    """
    cumulative_scores = np.concatenate([[0], scores.cumsum()])
    drop_index = int((np.maximum.accumulate(cumulative_scores) - cumulative_scores > _MAX_SCORE_DROP).argmax())
    return int(cumulative_scores[: drop_index or None].argmax()), not drop_index


def _is_padding(words: Words) -> bool:
    return len(words) <= _MAX_PADDING_TICKS and int(np.count_nonzero(words)) <= _EDGE_TICKS
