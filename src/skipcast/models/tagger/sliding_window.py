"""Computes logits for a stream of sentences in one pass, with a bounded lookahead."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from skipcast.core.sentences import TimedText
from skipcast.models.onnx_runtime import Array

WINDOW_TOKENS = 126  # Excluding [CLS] and [SEP]: about 35 s of speech.
LOOKBACK_TOKENS = 380
LOOKAHEAD_TOKENS, MAX_LOOKAHEAD_SECONDS = 90, 20.0  # A sentence is scored once either lookahead is available.
DEEP_PASS_LOG_ODDS = -2.0  # A recent sentence above this threshold forces the deep pass on the next window.
ONSET_LOG_ODDS = 2.0  # Crossing this threshold marks the onset of an ad.
LEAD_IN_TOKENS = 80  # The number of preceding tokens that are re-encoded in the same window as an onset.


class TaggerNetwork(Protocol):
    def tokenise_text(self, text: str) -> list[int]: ...
    def encode_tokens(self, tokens: Sequence[int], force_deep: bool) -> Array:
        """Return one state vector per token. `force_deep` disables any early exit."""

    def compute_logits(self, mean_states: Array, token_counts: Array) -> Array:
        """Return one row per sentence, with columns for show, each ad kind, and the opening of an ad."""


class _TokenRange(NamedTuple):
    sentence: TimedText
    start_index: int  # Token indices, counted from the start of the stream.
    stop_index: int


class SlidingWindow:
    """Encodes tokens in non-overlapping windows. A low-cost recurrent network provides context across windows."""

    def __init__(self, network: TaggerNetwork) -> None:
        self._network = network
        self._token_ranges: list[_TokenRange] = []
        self._scored_count = 0  # The number of leading ranges that are retained only as context.
        self._token_offset = 0  # The stream index of `_tokens[0]`.
        self._tokens: list[int] = []
        self._states: list[Array] = []  # The states of the encoded prefix of `_tokens`.
        self._force_deep = True
        self._reencoded_until = 0  # The stream index at which the last re-encoded window ends.

    @property
    def first_pending_sentence(self) -> TimedText | None:
        return self._token_ranges[self._scored_count].sentence if self._scored_count < len(self._token_ranges) else None

    def add_sentences(self, sentences: Sequence[TimedText], until: float) -> list[tuple[TimedText, Array]]:
        """Return the sentences that can be scored, with their logits. An infinite `until` flushes all sentences."""
        scored_sentences = []
        for sentence in sentences:
            start_index = self._token_offset + len(self._tokens)
            self._tokens += self._network.tokenise_text(sentence.text) or self._network.tokenise_text(".")
            self._token_ranges.append(_TokenRange(sentence, start_index, self._token_offset + len(self._tokens)))
            while len(self._tokens) - len(self._states) >= WINDOW_TOKENS:
                self._encode_range(len(self._states), len(self._states) + WINDOW_TOKENS, self._force_deep)
                scored_sentences += self._score_due_sentences(cutoff_time=-np.inf)
        if self.first_pending_sentence and self.first_pending_sentence.end <= until - MAX_LOOKAHEAD_SECONDS:
            self._encode_range(len(self._states), len(self._tokens), self._force_deep)
            scored_sentences += self._score_due_sentences(cutoff_time=until - MAX_LOOKAHEAD_SECONDS)
        return scored_sentences

    def _encode_range(self, start_index: int, stop_index: int, force_deep: bool) -> None:
        """Encode `_tokens[start_index:stop_index]`, in a window that is left-padded with the preceding tokens."""
        if start_index < stop_index:
            states = self._network.encode_tokens(
                self._tokens[max(0, stop_index - WINDOW_TOKENS) : stop_index], force_deep
            )
            self._states[start_index:stop_index] = states[start_index - stop_index :]

    def _score_due_sentences(self, cutoff_time: float) -> list[tuple[TimedText, Array]]:
        """Score the sentences with enough lookahead or that end by `cutoff_time` seconds, and drop stale context."""
        encoded_until = self._token_offset + len(self._states)
        token_ranges = [token_range for token_range in self._token_ranges if token_range.start_index < encoded_until]
        logits = self._compute_logits(token_ranges)
        if self._reencode_lead_in(token_ranges, _compute_log_odds(logits)):
            logits = self._compute_logits(token_ranges)
        self._force_deep = bool(_compute_log_odds(logits)[-3:].max() > DEEP_PASS_LOG_ODDS)
        due_count = sum(
            token_range.stop_index <= encoded_until - LOOKAHEAD_TOKENS or token_range.sentence.end <= cutoff_time
            for token_range in token_ranges
        )
        scored_sentences = [
            (token_ranges[index].sentence, logits[index]) for index in range(self._scored_count, due_count)
        ]
        if scored_sentences:
            stale_count = sum(
                token_range.stop_index < token_ranges[due_count - 1].stop_index - LOOKBACK_TOKENS
                for token_range in token_ranges
            )
            token_count = token_ranges[stale_count].start_index - self._token_offset
            del self._token_ranges[:stale_count], self._tokens[:token_count], self._states[:token_count]
            self._scored_count, self._token_offset = due_count - stale_count, self._token_offset + token_count
        return scored_sentences

    def _compute_logits(self, token_ranges: list[_TokenRange]) -> Array:
        start_indices = [token_range.start_index - self._token_offset for token_range in token_ranges]
        token_counts = np.diff([*start_indices, len(self._states)]).astype(np.float32)
        state_sums: Array = np.add.reduceat(np.array(self._states), start_indices)
        return self._network.compute_logits(
            np.divide(state_sums, token_counts[:, None], dtype=np.float32), token_counts
        )

    def _reencode_lead_in(self, token_ranges: list[_TokenRange], log_odds: Array) -> bool:
        """Return whether an onset was re-encoded. A lead-in scores as show unless it shares a window with the ad."""
        for index in range(max(1, self._scored_count), len(token_ranges)):
            onset_index = token_ranges[index].start_index
            if log_odds[index] > ONSET_LOG_ODDS >= log_odds[index - 1] and onset_index >= self._reencoded_until:
                stop_index = min(
                    len(self._states), max(0, onset_index - self._token_offset - LEAD_IN_TOKENS) + WINDOW_TOKENS
                )
                self._encode_range(max(0, stop_index - WINDOW_TOKENS), stop_index, force_deep=True)
                self._reencoded_until = self._token_offset + stop_index
                return True
        return False


def _compute_log_odds(logits: Array) -> Array:
    return np.subtract(logits[:, 1:-1].max(axis=1), logits[:, 0], dtype=np.float32)
