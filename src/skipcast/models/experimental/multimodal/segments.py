"""The segments that the classifier scores: sentences, and slices of the non-speech gaps between them."""

from collections.abc import Iterable, Iterator

from skipcast.core.sentences import TimedText

SLICE_SECONDS = 3.0
MIN_GAP_SECONDS = 1.5  # A shorter gap is only a pause in speech.


class Segmenter:
    """Yields the same segments regardless of sentence batching. A non-speech segment has empty text."""

    def __init__(self, start: float = 0.0) -> None:
        self.finalised_end_time = start  # No later segment starts before this time.

    def add_sentences(self, sentences: Iterable[TimedText], until: float, is_final: bool) -> Iterator[TimedText]:
        for sentence in sentences:
            yield from self._slice_gap(sentence.start, MIN_GAP_SECONDS)
            yield sentence
            self.finalised_end_time = max(self.finalised_end_time, sentence.end)
        yield from self._slice_gap(until, MIN_GAP_SECONDS if is_final else SLICE_SECONDS)

    def _slice_gap(self, until: float, min_seconds: float) -> Iterator[TimedText]:
        while until - self.finalised_end_time >= min_seconds:
            start, self.finalised_end_time = (
                self.finalised_end_time,
                min(until, self.finalised_end_time + SLICE_SECONDS),
            )
            yield TimedText(start, self.finalised_end_time, "")
