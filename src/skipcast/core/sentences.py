"""Segmentation of timed words into sentences, the unit that the tagger scores and the decoder cuts."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MAX_WORDS = 40
LONG_PAUSE_SECONDS = 0.8  # The recogniser omits one full stop in six, so a pause also ends a sentence.

_SENTENCE_END = re.compile(r"[.!?\u2026\u3002\uff01\uff1f][\"'\u201d\u2019)\]]*$")
_ABBREVIATION = re.compile(r"(mr|mrs|ms|dr|st|vs|jr|(\w\.)+\w)\.", re.IGNORECASE)
_WORD = re.compile(r"[^\s\u3002\uff01\uff1f]+[\u3002\uff01\uff1f]*")


class TimedText(NamedTuple):
    """A word or a sentence, with its times in seconds."""

    start: float
    end: float
    text: str


class Passage(NamedTuple):
    """Complete sentences. No later sentence starts before `until`, where transcription can resume."""

    until: float
    sentences: list[TimedText]


def interpolate_words(segment: TimedText) -> Iterator[TimedText]:
    """Yield the words of `segment`, each with a duration proportional to its length."""
    words = _WORD.findall(segment.text)
    # A minimal trailing pause makes unpunctuated speech split at segment boundaries.
    pause_seconds = 0 if not words or is_sentence_end(words[-1]) else 0.01
    seconds_per_character = max(0, segment.end - segment.start - pause_seconds) / max(
        1, sum(len(word) + 1 for word in words)
    )
    start = segment.start
    for word in words:
        end = start + (len(word) + 1) * seconds_per_character
        yield TimedText(start, end, word)
        start = end


def group_sentences(words: Iterable[TimedText]) -> Iterator[TimedText]:
    """Split `words` at full stops and long pauses. Split a run that exceeds `MAX_WORDS` at its longest pause."""
    pending_words: list[TimedText] = []
    for word in words:
        if pending_words and word.start - pending_words[-1].end >= LONG_PAUSE_SECONDS:
            yield _join_words(pending_words)
            pending_words = []
        pending_words.append(word)
        if is_sentence_end(word.text):
            yield _join_words(pending_words)
            pending_words = []
        elif len(pending_words) > MAX_WORDS:
            split_index = max(
                range(MAX_WORDS // 3, MAX_WORDS), key=lambda i: _score_pause(pending_words[i - 1], pending_words[i])
            )
            yield _join_words(pending_words[:split_index])
            pending_words = pending_words[split_index:]
    if pending_words:
        yield _join_words(pending_words)


def split_finished_sentences(words: list[TimedText], until: float) -> tuple[list[TimedText], list[TimedText]]:
    """Return the finished sentences, and the trailing `words` of a sentence that may continue after `until`."""
    sentences = list(group_sentences(words))
    if not words or is_sentence_end(words[-1].text) or until - words[-1].end >= LONG_PAUSE_SECONDS:
        return sentences, []
    return sentences[:-1], words[-len(sentences[-1].text.split()) :]


def is_sentence_end(word: str) -> bool:
    return bool(_SENTENCE_END.search(word)) and not _ABBREVIATION.fullmatch(word)


def _score_pause(previous_word: TimedText, next_word: TimedText) -> float:
    return round(next_word.start - previous_word.end, 2) + (0.2 if previous_word.text.endswith(",") else 0)


def _join_words(words: list[TimedText]) -> TimedText:
    return TimedText(words[0].start, words[-1].end, " ".join(word.text for word in words))
