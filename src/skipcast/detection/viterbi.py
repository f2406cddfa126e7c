"""Online detection of ad breaks in a stream of scored sentences."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from skipcast.core.evidence import EvidenceBatch, Sentence, SplicePoint
from skipcast.core.spans import Span
from skipcast.detection.snapping import find_end_splice, find_start_splice, has_clear_splice

MARGIN_LOG_ODDS = 1.0  # A sentence this far below the threshold still counts towards a break.
OPENING_MARGIN_LOG_ODDS = 2.5  # Applies until a sentence exceeds the threshold: the first sentences score low.
MAX_LOG_ODDS = 4.0  # The cap on one sentence's score.
TRANSITION_LOG_ODDS = 3.0  # The cost of entering or leaving a break.
MAX_LOOKAHEAD_SECONDS = 30.0  # An undecided sentence is decided after this delay.
MAX_SPEECH_GAP_SECONDS = 30.0  # A longer gap in speech ends a break.
MAX_PADDING_SECONDS = 0.5  # The part of the pause on either side that a break includes.
EPISODE_EDGE_SECONDS = 5.0  # A break extends across a non-speech gap below this to the episode's start or end.
MAX_SPILLOVER_SECONDS = 12.0  # The maximum duration of show speech whose scores an adjacent ad raises.
MIN_THEME_SECONDS = 1.0  # A spliced segment of this length at an episode edge is kept as a possible theme.


class Break(NamedTuple):
    start: float
    end: float
    sentences: list[Sentence]
    splice_points: Sequence[SplicePoint] = ()  # The splice points between `start` and `end`.
    snapped_edges: tuple[bool, bool] = (False, False)  # Whether `start` and `end` are at splice points.


def combine_log_odds(log_odds: Sequence[float]) -> float:
    """Return the log odds of ad against show content: the log-sum-exp of the per-kind `log_odds`."""
    return math.log(sum(math.exp(min(value, 50)) for value in log_odds) + 1e-12)


def compute_weight(sentence: Sentence) -> float:
    """Return a weight in [0, 2] proportional to the alphanumeric length of `sentence`; 50 characters give 1."""
    return min(2.0, sum(map(str.isalnum, sentence.text)) / 50)


class BreakDetector:
    """Viterbi decoding over two states, show and break.

    The trellis reduces to `_score_difference`: the best path that ends in a break minus the best that ends in show.
    Once its magnitude reaches the transition cost, both paths share a prefix, and that prefix is final.
    """

    def __init__(self) -> None:
        self.finalised_end_time = 0.0  # No break that is yielded later starts before this time.
        self._score_difference = 0.0  # Starts at 0, so a pre-roll has no transition cost.
        self._undecided_sentences: list[Sentence] = []
        self._break_sentences: list[Sentence] = []
        self._previous_end_time: float | None = None  # The end of the last sentence before the open break.
        self._splice_points: list[SplicePoint] = []
        self._threshold_log_odds = 0.0

    def add_batch(
        self, batch: EvidenceBatch, splice_points: Sequence[SplicePoint], threshold: float
    ) -> Iterator[Break]:
        """Yield the breaks that `batch` finalises, snapped to `splice_points`. `threshold` is a probability."""
        self._threshold_log_odds = math.log(threshold / (1 - threshold))
        self._splice_points = [
            point for point in (*self._splice_points, *splice_points) if point.time >= self.finalised_end_time
        ]
        for sentence in batch.sentences:
            yield from self._advance_time(sentence.start)
            self._undecided_sentences.append(sentence)
            is_confirmed = any(
                combine_log_odds(break_sentence.log_odds) > self._threshold_log_odds
                for break_sentence in self._break_sentences
            )
            margin_log_odds = MARGIN_LOG_ODDS if is_confirmed else OPENING_MARGIN_LOG_ODDS
            score = combine_log_odds(sentence.log_odds) - self._threshold_log_odds + margin_log_odds
            self._score_difference += compute_weight(sentence) * max(-MAX_LOG_ODDS, min(MAX_LOG_ODDS, score))
            if abs(self._score_difference) >= TRANSITION_LOG_ODDS:
                self._score_difference = math.copysign(TRANSITION_LOG_ODDS, self._score_difference)
                yield from self._decide_sentences()
        yield from self._advance_time(batch.until)
        if batch.is_final:
            yield from self._decide_sentences()
            yield from self._close_break(batch.until, is_last=True)
        pending_sentences = self._break_sentences + self._undecided_sentences
        speech_start = pending_sentences[0].start if pending_sentences else batch.until
        start = min(self._pad_start_time(speech_start), self._find_start_time(speech_start)[0])
        self.finalised_end_time = batch.until if batch.is_final else max(self.finalised_end_time, start)

    def _advance_time(self, current_time: float) -> Iterator[Break]:
        if self._undecided_sentences and current_time - self._undecided_sentences[0].end > MAX_LOOKAHEAD_SECONDS:
            yield from self._decide_sentences()
        if (
            self._break_sentences
            and not self._undecided_sentences
            and current_time - self._break_sentences[-1].end > MAX_SPEECH_GAP_SECONDS
        ):
            self._score_difference = 0
            yield from self._close_break(current_time)

    def _decide_sentences(self) -> Iterator[Break]:
        decided_sentences, self._undecided_sentences = self._undecided_sentences, []
        if self._score_difference > 0:
            self._break_sentences += decided_sentences
        elif decided_sentences:
            yield from self._close_break(decided_sentences[0].start)
            self._previous_end_time = decided_sentences[-1].end

    def _close_break(self, next_start: float, is_last: bool = False) -> Iterator[Break]:
        if self._break_sentences:
            sentences, self._break_sentences = self._break_sentences, []
            ad_sentences = sentences  # Spillover still counts towards confidence, so a splice never causes a cut.
            if head_count := self._count_spillover(ad_sentences):
                self._previous_end_time, ad_sentences = sentences[head_count - 1].end, sentences[head_count:]
            if tail_count := self._count_spillover(ad_sentences[::-1]):
                next_start, is_last, ad_sentences = sentences[-tail_count].start, False, ad_sentences[:-tail_count]
            start, is_start_snapped = self._find_start_time(ad_sentences[0].start)
            end, is_end_snapped = self._find_end_time(Span(ad_sentences[-1].end, next_start), is_last)
            splice_points = [point for point in self._splice_points if start < point.time < end]
            yield Break(start, end, sentences, splice_points, (is_start_snapped, is_end_snapped))
            self._previous_end_time = sentences[-1].end

    def _count_spillover(self, sentences: Sequence[Sentence]) -> int:
        """Return how many of `sentences`, ordered from a break's edge inwards, are show that its ad's context inflated.

        Their mean score is below the threshold, and a clear splice separates them from a sentence above it.
        """
        spillover_count, speech_seconds, excess_score = 0, 0.0, 0.0
        for outer_count, (outer, inner) in enumerate(pairwise(sentences), 1):
            speech_seconds += outer.end - outer.start
            if speech_seconds > MAX_SPILLOVER_SECONDS or outer.language != inner.language:
                break
            excess_score += compute_weight(outer) * (combine_log_odds(outer.log_odds) - self._threshold_log_odds)
            gap = Span(min(outer.end, inner.end), max(outer.start, inner.start))
            is_inner_ad = combine_log_odds(inner.log_odds) > self._threshold_log_odds
            if excess_score < 0 and is_inner_ad and has_clear_splice(self._splice_points, gap):
                spillover_count = outer_count
        return spillover_count

    def _find_start_time(self, speech_start: float) -> tuple[float, bool]:
        padded_start = self._pad_start_time(speech_start)
        splice_time = find_start_splice(self._splice_points, Span(self._previous_end_time or 0.0, speech_start))
        return (
            (padded_start, False)
            if splice_time is None or (padded_start == 0 and splice_time < MIN_THEME_SECONDS)
            else (splice_time, True)
        )

    def _find_end_time(self, gap: Span, is_last: bool) -> tuple[float, bool]:
        splice_time = find_end_splice(self._splice_points, gap)
        if (
            is_last
            and gap.duration < EPISODE_EDGE_SECONDS
            and (splice_time is None or gap.end - splice_time < MIN_THEME_SECONDS)
        ):
            return gap.end, False
        return (
            (gap.start + min(MAX_PADDING_SECONDS, gap.duration / 2), False)
            if splice_time is None
            else (splice_time, True)
        )

    def _pad_start_time(self, speech_start: float) -> float:
        if self._previous_end_time is None:
            return 0.0 if speech_start < EPISODE_EDGE_SECONDS else speech_start - MAX_PADDING_SECONDS
        return speech_start - min(MAX_PADDING_SECONDS, (speech_start - self._previous_end_time) / 2)
