"""Converts Whisper's tokens to words."""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from skipcast.core.sentences import TimedText
from skipcast.models.speech.clips import find_runs


def truncate_repetition(tokens: Sequence[int]) -> list[int]:
    """Return `tokens` up to the first repetition loop, with the repeated phrase kept once.

    Speakers also repeat phrases, so a short phrase must occur many times and a medium-length phrase three times.
    """
    token_array = np.array(tokens)
    truncation_indices = [
        start_index + period
        for period in range(1, len(tokens) // 2 + 1)
        for start_index, stop_index in find_runs(token_array[period:] == token_array[:-period])
        if stop_index - start_index >= max(12, period, min(2 * period, 24))
    ]
    return list(tokens[: min(truncation_indices, default=len(tokens))])


def join_words(subwords: Iterable[TimedText]) -> list[TimedText]:
    """Join `subwords` into words. Punctuation adds no duration, because Whisper aligns it with the pause."""
    words: list[TimedText] = []
    for subword in subwords:
        is_alphanumeric = any(character.isalnum() for character in subword.text)
        if not words or subword.text[:1].isspace() or (is_alphanumeric and _is_unspaced_script(subword.text[0])):
            words.append(subword)
        else:
            start, end, text = words[-1]
            words[-1] = TimedText(start, subword.end if is_alphanumeric else end, text + subword.text)
    stripped_words = [word._replace(text=text) for word in words if (text := "".join(word.text.split()))]
    return [_limit_duration(word, is_last=word is stripped_words[-1]) for word in stripped_words]


def _limit_duration(word: TimedText, is_last: bool) -> TimedText:
    """Cap the duration of `word`, which the alignment can extend over music or skipped speech."""
    start, end, text = word
    max_seconds = 0.7 + sum(0.5 if character.isdigit() else 0.1 for character in text)
    if is_last or not text[-1].isalnum():
        return TimedText(start, min(end, start + max_seconds), text)
    return TimedText(max(start, end - max_seconds), end, text)


def _is_unspaced_script(character: str) -> bool:
    return unicodedata.east_asian_width(character) == "W" and "HANGUL" not in unicodedata.name(character, "")
