"""Fuzzy matching of a transcript's n-grams against names."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from skipcast.entities.words import Word, compute_key, encode_phonetic

NGRAMS_PER_BATCH = 256  # Bounds the size of the similarity matrix.


class NameMatch[T](NamedTuple):
    start: int
    stop: int
    entry: T
    name_key: str
    text_key: str  # The key of `words[start:stop]`.
    ratio: float

    @property
    def score(self) -> int:
        """The number of matching letters, minus twice the edit distance."""
        return round(max(len(self.name_key), len(self.text_key)) * (3 * self.ratio - 2))


class NameIndex[T]:
    """Compares an n-gram only with names that have the same phonetic initial and a similar length."""

    def __init__(self, name_entry_pairs: Iterable[tuple[str, T]]) -> None:
        self._entries_by_key: dict[str, dict[T, None]] = defaultdict(dict)  # Ordered sets.
        for name, entry in name_entry_pairs:
            self._entries_by_key[compute_key(name)][entry] = None
        self.entries = {entry for entries in self._entries_by_key.values() for entry in entries}
        self._keys_by_initial: dict[str, list[str]] = defaultdict(list)
        for name_key in sorted(self._entries_by_key, key=lambda name_key: (len(name_key), name_key)):
            self._keys_by_initial[encode_phonetic(name_key[:1])].append(name_key)

    def find_matches(self, words: list[Word], min_ratios: Sequence[float]) -> list[NameMatch[T]]:
        """Return matches in `words` by position. An n-gram's minimum Levenshtein ratio is `min_ratios[n - 1]`."""
        ngram_buckets: dict[tuple[str, int], dict[str, list[tuple[int, int]]]] = defaultdict(dict)
        for start, word in enumerate(words):
            text_key, initial = "", encode_phonetic(word.key[0])
            for stop, last_word in enumerate(words[start : start + len(min_ratios)], start + 1):
                if last_word.sentence_index != word.sentence_index:
                    break
                text_key += last_word.key
                ngram_buckets[initial, len(text_key)].setdefault(text_key, []).append((start, stop))
        matches = (
            NameMatch(start, stop, entry, name_key, text_key, ratio)
            for (initial, _), spans_by_key in ngram_buckets.items()
            for text_key, name_key, ratio in self._find_similar_keys(initial, list(spans_by_key), min(min_ratios))
            for start, stop in spans_by_key[text_key]
            if ratio >= min_ratios[stop - start - 1]
            for entry in self._entries_by_key[name_key]
        )
        return sorted(matches, key=lambda match: (match.start, match.stop, match.name_key))

    def _find_similar_keys(
        self, initial: str, text_keys: list[str], min_ratio: float
    ) -> Iterator[tuple[str, str, float]]:
        name_keys, key_length = self._keys_by_initial.get(initial, []), len(text_keys[0])
        start_index = bisect_left(name_keys, key_length * min_ratio - 0.01, key=len)
        name_keys = name_keys[start_index : bisect_right(name_keys, key_length / min_ratio + 0.01, key=len)]
        for batch in batched(text_keys, NGRAMS_PER_BATCH, strict=False) if name_keys else ():
            ratios = cdist(batch, name_keys, scorer=Levenshtein.normalized_similarity, score_cutoff=min_ratio - 0.001)
            for row, column in zip(*np.nonzero(ratios), strict=True):
                yield batch[row], name_keys[column], round(float(ratios[row, column]), 3)


def drop_overlapping_matches[T](matches: Iterable[NameMatch[T]]) -> Iterator[NameMatch[T]]:
    """Yield each of `matches` whose word range does not overlap a previously yielded match."""
    used_indices = set[int]()
    for match in matches:
        if used_indices.isdisjoint(indices := range(match.start, match.stop)):
            used_indices.update(indices)
            yield match
