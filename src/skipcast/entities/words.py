"""Tokenises transcripts into words, each with a normalised key for comparison."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_WORD_PATTERN = re.compile(r"([^\W_]+(?:['\u2019][^\W_]+)*|[&+])((?:[^\w&+]|_)*)")
_EXPANSIONS = {"&": "and", "+": "plus", "ii": "two", "iii": "three", "iv": "four", "vi": "six", "vii": "seven"}
_EXPANSIONS |= {"dr": "doctor", "mr": "mister", "vs": "versus", "vol": "volume"}
_UNIT_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety"
_PHONETIC_RULES = {
    "ph|v|w(?=[aeiouy])": "f",
    "c(?=[eiy])|z": "s",
    "[cqg]": "k",
    "x": "ks",
    "d": "t",
    "b": "p",
    "m": "n",
    "^[aeiouyh]": "_",
    "[aeiouyhw]": "",
    r"(.)\1+": r"\1",
}


class Word(NamedTuple):
    text: str
    key: str
    separator: str  # The spaces and punctuation up to the next word.
    sentence_index: int
    offset: int  # In characters from the start of its sentence.


def split_words(sentences: Iterable[str]) -> list[Word]:
    return [
        Word(match[1], _normalise_word(match[1]), match[2], sentence_index, match.start())
        for sentence_index, sentence in enumerate(sentences)
        for match in _WORD_PATTERN.finditer(unicodedata.normalize("NFC", sentence))
    ]


@lru_cache(1 << 14)
def compute_key(name: str) -> str:
    """Normalise `name` and remove spaces, because speech recognition may transcribe Secretlab as "Secret Lab"."""
    return "".join(word.key for word in split_words([name]))


def join_words(words: list[Word]) -> str:
    return "".join(word.text + word.separator for word in words[:-1]) + words[-1].text


@lru_cache(1 << 14)
def encode_phonetic(key: str) -> str:
    """Return the consonants of `key`, with acoustically similar consonants mapped to one letter."""
    for pattern, replacement in _PHONETIC_RULES.items():
        key = re.sub(pattern, replacement, key)
    return key


@lru_cache(1 << 14)
def _normalise_word(word: str) -> str:
    folded_word = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word.casefold()))) or word
    return _EXPANSIONS.get(folded_word) or re.sub(
        r"\d{1,4}", lambda digit_match: _spell_number(int(digit_match[0])), folded_word
    )


def _spell_number(number: int) -> str:
    if number < 20:
        return _UNIT_WORDS.split()[number]
    if number < 100:
        return _TENS_WORDS.split()[number // 10 - 2] + _spell_number(number % 10) * bool(number % 10)
    if number >= 1000 and number % 1000 < 10:
        return _spell_number(number // 1000) + "thousand" + _spell_number(number % 10) * bool(number % 10)
    return _spell_number(number // 100) + (_spell_number(number % 100) if number % 100 else "hundred")
