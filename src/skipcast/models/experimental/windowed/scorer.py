"""Scores each sentence with the log odds of the window that contains its midpoint, once that window is complete."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from skipcast.core.evidence import Sentence
from skipcast.core.sentences import TimedText
from skipcast.models.experimental.windowed.windows import WindowLayout
from skipcast.models.tagger.languages import LanguageTracker, SentenceWithLanguage

MIN_LOG_ODDS = -30.0  # The score of every kind except `spot`, because window classification is binary.


class WindowScorer:
    def __init__(
        self, classify_text: Callable[[str], float], window_layout: WindowLayout, language_tracker: LanguageTracker
    ) -> None:
        """`classify_text` maps a window's text to its log odds of being an ad."""
        self._classify_text, self._layout, self._language_tracker = classify_text, window_layout, language_tracker
        self._unscored_sentences = deque[SentenceWithLanguage]()
        self._texts_by_window = defaultdict[int, list[str]](list)

    @property
    def first_pending_sentence(self) -> TimedText | None:
        return (
            self._unscored_sentences[0][0]
            if self._unscored_sentences
            else self._language_tracker.first_pending_sentence
        )

    def add_sentences(self, sentences: Sequence[TimedText], until: float = math.inf) -> list[Sentence]:
        for sentence, language in self._language_tracker.add_sentences(sentences, until):
            self._unscored_sentences.append((sentence, language))
            for window_index, text in self._layout.split_sentence(sentence):
                self._texts_by_window[window_index].append(text)
        if pending_sentence := self._language_tracker.first_pending_sentence:
            until = min(until, pending_sentence.start)
        scored_sentences, window_scores = [], dict[int, float]()
        while self._unscored_sentences:
            window_index = self._layout.get_window_index(self._unscored_sentences[0][0])
            if (window_index + 1) * self._layout.seconds > until:
                break
            if window_index not in window_scores:
                window_scores[window_index] = round(
                    self._classify_text(" ".join(self._texts_by_window[window_index])), 2
                )
            sentence, language = self._unscored_sentences.popleft()
            log_odds = (MIN_LOG_ODDS, window_scores[window_index], MIN_LOG_ODDS, MIN_LOG_ODDS)
            scored_sentences.append(Sentence(*sentence, log_odds, 0.0, language))
        for window_index in [
            window_index for window_index in self._texts_by_window if window_index <= max(window_scores, default=-1)
        ]:
            del self._texts_by_window[window_index]
        return scored_sentences
