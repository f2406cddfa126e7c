"""English word frequencies, parts of speech and capitalisation."""

import json
from functools import cache
from pathlib import Path

from skipcast.entities.words import Word

DATA_DIRECTORY = Path(__file__).parent / "data"
LEXICON_FILENAME = "lexicon.json"  # Words and phrases, bucketed by the log of the number of shows that use them.

_CLOSED_CLASS_WORDS = {
    "determiner": "the a an this that these those some any every each no my your his her its our their",
    "pronoun": "i you he she it we they me him us them who what which there im youre hes shes theyre ive "
    "thats theres whats something anything nothing everything everyone someone",
    "preposition": "of in on at by for with from to about into over after before as than through like",
    "conjunction": "and or but so because if when where while how why then",
    "verb": "is are was were be been am do does did have has had can could will would should dont didnt "
    "cant isnt go get got know think see saw seen say said make made want love came come",
    "adverb": "not very just too also never always now here up out off down back again well",
    "interjection": "yeah yes oh okay ok um uh hey wow right nah",
}
_TAGS_BY_WORD = {word: tag for tag, words in _CLOSED_CLASS_WORDS.items() for word in words.split()}
_SUFFIXES_BY_TAG = {"adverb": ("ly",), "verb": ("ing", "ed"), "adjective": ("ous", "ful", "ive", "able", "est")}
_FUNCTION_TAGS = {"determiner", "pronoun", "preposition", "conjunction", "interjection"}


def get_word_frequency(normalised_word: str) -> float:
    """Return the log-scaled fraction of shows that use `normalised_word` in lower case, from 0 (none) to 1 (all)."""
    return _load_lexicon()["lower case"].get(normalised_word, 0)


def get_capitalised_frequency(normalised_word: str) -> float:
    """Return the log-scaled fraction of shows that use `normalised_word` capitalised, as "America" is."""
    return _load_lexicon()["capitalised"].get(normalised_word, 0)


def get_part_of_speech(word: Word) -> str:
    """Tag `word` by closed-class lookup, then by suffix. The default is "noun"."""
    if word.text.isdigit():
        return "number"
    suffix_tags = (tag for tag, suffixes in _SUFFIXES_BY_TAG.items() if word.key[3:].endswith(suffixes))
    return _TAGS_BY_WORD.get(word.key) or next(suffix_tags, "noun")


def is_function_word(word: Word) -> bool:
    return _TAGS_BY_WORD.get(word.key) in _FUNCTION_TAGS


def is_capitalised(word: Word) -> bool:
    """Return whether `word` has an upper-case letter, excluding sentence-initial words and the pronoun "I"."""
    return word.offset > 0 and word.text != word.text.lower() and word.key not in ("i", "im", "ive", "ill")


def is_fragment(words: list[Word], start: int, stop: int) -> bool:
    """Return whether a capitalised phrase continues past either end of `words[start:stop]`."""
    boundary_indices = (i for i in (start, stop) if 0 < i < len(words))
    return any(
        words[i - 1].separator == " " and all(map(is_capitalised, words[i - 1 : i + 1])) for i in boundary_indices
    )


@cache
def _load_lexicon() -> dict[str, dict[str, float]]:
    return {
        case: {key: int(frequency_tenths) / 10 for frequency_tenths, keys in buckets.items() for key in keys.split()}
        for case, buckets in json.loads((DATA_DIRECTORY / LEXICON_FILENAME).read_text(encoding="utf-8")).items()
    }
