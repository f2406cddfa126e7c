"""Transcribes a short sample of each cell of an episode, and a whole cell only where an ad is likely."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice, repeat
from typing import Protocol

from skipcast.core.evidence import Sentence
from skipcast.core.sentences import Passage, TimedText, group_sentences, split_finished_sentences
from skipcast.core.spans import Span
from skipcast.detection.viterbi import MAX_SPEECH_GAP_SECONDS, combine_log_odds

MAX_CELL_SECONDS = 15.0  # Two cells fill one Whisper window.
SAMPLE_SECONDS = 5.0
SAMPLE_SUFFIX = " |"  # Marks a sample as truncated for the tagger.

SELECT_LOG_ODDS = -0.5  # A cell is transcribed if its sample exceeds this threshold.
# A run of cells is extended if a sentence within EDGE_SECONDS of its edge exceeds EXTEND_LOG_ODDS.
EXTEND_LOG_ODDS, EDGE_SECONDS = -1.0, 7.0
OPENING_CELLS, CLOSING_CELLS = 6, 4  # The counts of leading and trailing cells that are always transcribed.
LOOKBACK_CELLS = 6  # The count of cells that stay buffered, because an ad detected later may start in them.
BATCH_CELLS = 18

ScoreFunction = Callable[[Sequence[TimedText]], list[Sentence]]


class SkimSource(Protocol):
    def iter_cells(self) -> Iterator[Span]:
        """Yield consecutive cells that cover the rest of the episode."""

    def transcribe_samples(self, cells: Sequence[Span]) -> list[str]:
        """Return the text of `SAMPLE_SECONDS` of each cell."""

    def transcribe_spans(self, spans: Sequence[Span]) -> list[TimedText]:
        """Return all the words in `spans`, each of which covers one or two cells."""

    def discard_samples_before(self, time_seconds: float, /) -> None: ...


@dataclass
class _Cell:
    span: Span
    is_selected: bool = False
    words: list[TimedText] | None = None
    is_scored: bool = False


class Skim:
    def __init__(
        self,
        source: SkimSource,
        score_sentences: ScoreFunction,
        start: float = 0.0,
        encoder_change_times: Sequence[float] = (),
    ) -> None:
        """`encoder_change_times` lists the file concatenation times, and grows as `source` decodes."""
        self._source, self._score_sentences, self._encoder_change_times = source, score_sentences, encoder_change_times
        self._cells: list[_Cell] = []  # The cells that have not been emitted.
        self._pending_words: list[TimedText] = []  # The words of an unfinished sentence.
        self._context_sentences: list[TimedText] = []  # The most recently emitted sentences.
        self._emitted_until = start
        self._ends_in_ad = False

    def iter_passages(self) -> Iterator[Passage]:
        """Yield the fully transcribed sentences. A passage follows each batch, so that a job can be pre-empted."""
        spans = self._source.iter_cells()
        # The first batches are small, to minimise playback latency.
        initial_sizes = [2 if self._emitted_until else OPENING_CELLS, BATCH_CELLS // 3, 2 * BATCH_CELLS // 3]
        for batch_index, batch_size in enumerate(chain(initial_sizes, repeat(BATCH_CELLS))):
            batch = [_Cell(span, is_selected=batch_index == 0) for span in islice(spans, batch_size)]
            is_last_batch = len(batch) < batch_size
            self._cells += batch
            _select_cells(batch[:2] if self._ends_in_ad else [])
            self._ends_in_ad = False
            _select_cells([cell for cell in batch if self._is_after_encoder_change(cell.span)])
            _select_cells(self._cells[-CLOSING_CELLS:] if is_last_batch else [])
            if unselected_cells := [cell for cell in batch if not cell.is_selected]:
                self._sample_cells(unselected_cells)
                yield self._emit_passage(retain_count=len(self._cells))
            while self._transcribe_selected_cells():
                self._extend_selection()
                yield self._emit_passage(retain_count=len(self._cells))
            yield self._emit_passage(retain_count=0 if is_last_batch else LOOKBACK_CELLS)
            if is_last_batch:
                yield Passage(self._emitted_until, list(group_sentences(self._pending_words)))
                return

    def _is_after_encoder_change(self, cell_span: Span) -> bool:
        """Return whether `cell_span` follows an encoder change, where sampling could miss a short inserted ad."""
        return bisect_left(self._encoder_change_times, cell_span.start - MAX_CELL_SECONDS) < bisect_left(
            self._encoder_change_times, cell_span.end
        )

    def _sample_cells(self, cells: list[_Cell]) -> None:
        texts = self._source.transcribe_samples([cell.span for cell in cells])
        samples = [TimedText(*cell.span, text + SAMPLE_SUFFIX) for cell, text in zip(cells, texts, strict=True) if text]
        ad_start_times = {
            sample.start
            for sample in self._score_sentences(samples)
            if combine_log_odds(sample.log_odds) > SELECT_LOG_ODDS
        }
        for index, cell in enumerate(self._cells):
            if cell.span.start in ad_start_times:
                _select_cells(self._cells[max(0, index - 1) : index + 1])

    def _transcribe_selected_cells(self) -> bool:
        """Transcribe the selected cells that have no transcript, and return whether any cell was transcribed."""
        spans = [
            Span(cell_run[index].span.start, cell_run[index : index + 2][-1].span.end)
            for _, cell_run in self._iter_runs(lambda cell: cell.is_selected and cell.words is None)
            for index in range(0, len(cell_run), 2)
        ]
        words = self._source.transcribe_spans(spans) if spans else []
        for cell in self._cells:
            if cell.is_selected and cell.words is None:
                cell.words = [word for word in words if cell.span.start <= word.start < cell.span.end]
        return bool(spans)

    def _extend_selection(self) -> None:
        """Select two more cells on each side of a transcribed run where an ad may continue."""
        for start_index, cell_run in self._iter_runs(lambda cell: cell.words is not None):
            stop_index = start_index + len(cell_run)
            if all(cell.is_scored for cell in cell_run):
                continue
            context = self._context_sentences if start_index == 0 else []
            scored_sentences = self._score_sentences(
                context + list(group_sentences(word for cell in cell_run for word in cell.words or []))
            )
            if ad_sentences := [
                sentence for sentence in scored_sentences if combine_log_odds(sentence.log_odds) > EXTEND_LOG_ODDS
            ]:
                if ad_sentences[0].start < scored_sentences[0].start + EDGE_SECONDS:
                    _select_cells(self._cells[max(0, start_index - 2) : start_index])
                if ad_sentences[-1].end > max(
                    scored_sentences[-1].end - EDGE_SECONDS, cell_run[-1].span.end - MAX_SPEECH_GAP_SECONDS
                ):
                    _select_cells(self._cells[stop_index : stop_index + 2])
                    self._ends_in_ad |= stop_index == len(self._cells)
            for cell in cell_run:
                cell.is_scored = True

    def _emit_passage(self, retain_count: int) -> Passage:
        """Emit all but the last `retain_count` cells, and the contiguous transcribed cells after them."""
        emit_count = max(0, len(self._cells) - retain_count)
        while emit_count < len(self._cells) and self._cells[emit_count].words is not None:
            emit_count += 1
        emitted_cells, self._cells = self._cells[:emit_count], self._cells[emit_count:]
        until = self._emitted_until = emitted_cells[-1].span.end if emitted_cells else self._emitted_until
        words = self._pending_words + [word for cell in emitted_cells for word in cell.words or []]
        finished_sentences, self._pending_words = split_finished_sentences(words, until)
        self._context_sentences = [
            sentence
            for sentence in self._context_sentences + finished_sentences
            if sentence.end > until - 2 * MAX_CELL_SECONDS
        ]
        self._source.discard_samples_before(until)
        return Passage(self._pending_words[0].start if self._pending_words else until, finished_sentences)

    def _iter_runs(self, predicate: Callable[[_Cell], bool]) -> Iterator[tuple[int, list[_Cell]]]:
        """Yield (first index, cells) for each run of consecutive cells that satisfy `predicate`."""
        for is_match, indexed_cells in groupby(
            enumerate(self._cells), key=lambda indexed_cell: predicate(indexed_cell[1])
        ):
            if is_match:
                indices, cells = zip(*indexed_cells, strict=True)
                yield indices[0], list(cells)


def _select_cells(cells: Sequence[_Cell]) -> None:
    for cell in cells:
        cell.is_selected = True
