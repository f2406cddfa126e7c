"""RadIA's windows: consecutive from the start of an episode, without gap or overlap."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skipcast.core.sentences import TimedText, interpolate_words
from skipcast.core.spans import Span, merge_spans

Segmentation = Literal["exact", "non-exact"]
Times = NDArray[np.float64]


class WindowLayout(NamedTuple):
    """Exact windows split a sentence between words. Non-exact windows move their boundary instead."""

    seconds: int
    segmentation: Segmentation

    def __str__(self) -> str:
        return f"{self.seconds} s {self.segmentation}"

    def get_window_index(self, text: TimedText) -> int:
        """Return the index of the window that contains the midpoint of `text`."""
        return int((text.start + text.end) / 2 // self.seconds)

    def split_sentence(self, sentence: TimedText) -> Iterator[tuple[int, str]]:
        """Yield (window index, text) for each part of `sentence`."""
        is_split = self.segmentation == "exact" and sentence.start // self.seconds < sentence.end // self.seconds
        return (
            (self.get_window_index(fragment), fragment.text)
            for fragment in (interpolate_words(sentence) if is_split else [sentence])
        )

    def compute_boundaries(self, sentences: Sequence[TimedText], duration: float) -> Times:
        """Return the start of each window and the end of the last, in seconds."""
        boundaries = [0.0]
        for boundary in range(self.seconds, int(np.ceil(duration)), self.seconds):
            index = bisect_left(sentences, float(boundary), key=lambda sentence: sentence.start)
            if self.segmentation == "non-exact" and index and (split_sentence := sentences[index - 1]).end > boundary:
                boundaries.append(
                    split_sentence.end
                    if self.get_window_index(split_sentence) * self.seconds < boundary
                    else split_sentence.start
                )
            else:
                boundaries.append(boundary)
        return np.maximum.accumulate([*boundaries, duration])


def compute_covered_seconds(boundaries: Times, spans: Sequence[Span]) -> Times:
    """Return the seconds that `spans` cover in each window between `boundaries`."""
    merged_spans = merge_spans(spans)
    cumulative_seconds = np.repeat([0, *accumulate(span.duration for span in merged_spans)], 2)[1:-1]
    return (
        np.diff(np.interp(boundaries, np.ravel(merged_spans), cumulative_seconds))
        if merged_spans
        else np.zeros(len(boundaries) - 1)
    )
