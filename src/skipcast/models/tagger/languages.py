"""Streaming language identification with hysteresis: the language changes only when another has a large margin."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from py3langid.langid import MODEL_FILE, RAW_FLOOR, LanguageIdentifier

from skipcast.core.evidence import ENGLISH
from skipcast.core.sentences import TimedText
from skipcast.models.tagger.sliding_window import MAX_LOOKAHEAD_SECONDS

UNDETERMINED = "und"  # The language code for a script that the identifier does not support.
MAX_LOOKAHEAD_SENTENCES = 8

# Approximate log odds against English. The English tokenizer splits few English words and many foreign words.
SPLIT_WORD_LOG_ODDS, WHOLE_WORD_LOG_ODDS, NON_LATIN_LOG_ODDS = 2.0, -0.6, 3.0
IDENTIFY_LOG_ODDS = 12.0  # The threshold for running the identifier, whose loading takes 0.7 s and over 100 MB.

# The margin that another language needs, in the identifier's overconfident log odds. English has the lower threshold:
# other languages quote English more often than the reverse, and only English is cut by default.
LEAVE_ENGLISH_LOG_ODDS, LEAVE_OTHER_LOG_ODDS = 60.0, 120.0

_WORD_PATTERN = re.compile(r"[^\W\d_]+")
_NON_LATIN_PATTERN = re.compile(r"[^\0-\u024f\u1e00-\u1eff]")

SentenceWithLanguage = tuple[TimedText, str]


class LanguageTracker:
    def __init__(self, tokenise_english: Callable[[str], list[int]]) -> None:
        self._is_word_split = cache(lambda word: len(tokenise_english(word)) > 1)
        self._language = ENGLISH
        self._pending_sentences: list[TimedText] = []  # Sentences at which another language may have started.

    @property
    def first_pending_sentence(self) -> TimedText | None:
        return self._pending_sentences[0] if self._pending_sentences else None

    def add_sentences(self, sentences: Sequence[TimedText], until: float) -> list[SentenceWithLanguage]:
        """Return the sentences whose language is now final. An infinite `until` finalises all sentences."""
        finalised_sentences = []
        for sentence in sentences:
            finalised_sentences += self._pop_overdue_sentences(sentence.start)
            self._pending_sentences.append(sentence)
            finalised_sentences += self._update_language()
        return finalised_sentences + self._pop_overdue_sentences(until)

    def _update_language(self) -> list[SentenceWithLanguage]:
        texts = [sentence.text for sentence in self._pending_sentences]
        if self._language == ENGLISH:
            log_odds, start_index = _find_max_suffix([self._estimate_non_english_log_odds(text) for text in texts])
            if log_odds < IDENTIFY_LOG_ODDS:
                return self._pop_sentences(start_index)
        scores = [_score_languages(text) for text in texts]
        (margin, start_index), language = max(
            (_find_max_suffix([score[candidate] - score[self._language] for score in scores]), candidate)
            for candidate in {max(score, key=score.__getitem__) for score in scores}
        )
        finalised_sentences = self._pop_sentences(start_index)
        if margin >= (LEAVE_ENGLISH_LOG_ODDS if self._language == ENGLISH else LEAVE_OTHER_LOG_ODDS):
            self._language = language
            finalised_sentences += self._pop_sentences(len(self._pending_sentences))
        return finalised_sentences

    def _estimate_non_english_log_odds(self, text: str) -> float:
        words = _WORD_PATTERN.findall(text.lower())
        split_count = sum(map(self._is_word_split, words))
        word_log_odds = SPLIT_WORD_LOG_ODDS * split_count + WHOLE_WORD_LOG_ODDS * (len(words) - split_count)
        return word_log_odds + NON_LATIN_LOG_ODDS * _count_letters(text)[1]

    def _pop_overdue_sentences(self, current_time: float) -> list[SentenceWithLanguage]:
        overdue_count = sum(
            sentence.end <= current_time - MAX_LOOKAHEAD_SECONDS for sentence in self._pending_sentences
        )
        return self._pop_sentences(max(overdue_count, len(self._pending_sentences) - MAX_LOOKAHEAD_SENTENCES))

    def _pop_sentences(self, sentence_count: int) -> list[SentenceWithLanguage]:
        popped_sentences, self._pending_sentences = (
            self._pending_sentences[:sentence_count],
            self._pending_sentences[sentence_count:],
        )
        return [(sentence, self._language) for sentence in popped_sentences]


def _find_max_suffix(values: Sequence[float]) -> tuple[float, int]:
    """Return the sum and start index of the suffix of `values` with the greatest sum."""
    return max((sum(values[start_index:]), start_index) for start_index in range(len(values) + 1))


def _count_letters(text: str) -> tuple[int, int]:
    """Return the counts of Latin and non-Latin letters."""
    letters = "".join(_WORD_PATTERN.findall(text))
    non_latin_count = len(_NON_LATIN_PATTERN.findall(letters))
    return len(letters) - non_latin_count, non_latin_count


@lru_cache(2 * MAX_LOOKAHEAD_SENTENCES)
def _score_languages(text: str) -> dict[str, float]:
    """Return the log likelihood of `text` in each language."""
    scores: dict[str, float] = dict(_load_identifier().rank(text))
    if scores[ENGLISH] == RAW_FLOOR:
        scores = dict.fromkeys(scores, 0.0)
    latin_count, non_latin_count = _count_letters(text)
    return scores | {UNDETERMINED: scores[ENGLISH] + NON_LATIN_LOG_ODDS * (non_latin_count - latin_count)}


@cache
def _load_identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE)
