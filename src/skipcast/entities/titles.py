"""Mention candidates, with the features of Gundogdu et al. and capitalisation features."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from skipcast.entities import lexicon
from skipcast.entities.gazetteer import GazetteerEntry, list_name_variants
from skipcast.entities.lexicon import get_capitalised_frequency, get_word_frequency, is_capitalised
from skipcast.entities.matching import NameIndex, NameMatch
from skipcast.entities.regression import Features
from skipcast.entities.words import Word, compute_key, split_words

MIN_RATIOS = (0.8, 0.8, 0.8, 0.75, 0.75, 0.75, 0.75, 0.75)  # Levenshtein ratios, for n-grams of 1 to 8 words.
DECAY_WORDS = 100
FILM_CONTEXT_WORDS = "movie,movies,film,films,watch,watched,watching,seen,directed,sequel"


class MentionFeatureExtractor:
    """Finds the mention candidates in a transcript. Feature names are keys of mentions.json."""

    def __init__(
        self, words: list[Word], name_index: NameIndex[GazetteerEntry], context_words: str = FILM_CONTEXT_WORDS
    ) -> None:
        self._words, self._part_of_speech_tags = words, list(map(lexicon.get_part_of_speech, words))
        self._matches = name_index.find_matches(words, MIN_RATIOS)
        self._budgets = sorted(entry.budget for entry in name_index.entries if entry.budget)
        self._indices_by_key: dict[str, list[int]] = defaultdict(list)
        for index, word in enumerate(words):
            self._indices_by_key[word.key].append(index)
        self._context_indices = sorted(
            index for context_word in split_words([context_words]) for index in self._indices_by_key[context_word.key]
        )
        # An unambiguous mention is evidence for inexact matches of the same name, and for other names nearby.
        self._unambiguous_indices, self._in_context_indices = (
            self._find_name_indices(_is_unambiguous_match),
            self._find_name_indices(self._is_near_context_word),
        )
        self._all_unambiguous_indices = sorted(
            index for indices in self._unambiguous_indices.values() for index in indices
        )
        # Speech recognition sometimes omits all capitals, so the "lower case" feature ignores uncased sentences.
        miscased_sentence_indices = {
            word.sentence_index for word in words if word.text.islower() and (word.key == "i" or not word.offset)
        }
        self._uncased_sentence_indices = miscased_sentence_indices - {
            word.sentence_index for word in words if is_capitalised(word)
        }

    def iter_candidates(self) -> Iterator[tuple[NameMatch[GazetteerEntry], Features]]:
        for match in self._matches:
            features = self._get_form_features(match) | self._get_case_features(match)
            yield match, features | self._get_context_features(match)

    def _get_form_features(self, match: NameMatch[GazetteerEntry]) -> Features:
        ngram, entry = self._words[match.start : match.stop], match.entry
        frequency, full_key = get_word_frequency(match.text_key), compute_key(entry.name)
        is_partial = match.name_key not in _get_full_name_keys(entry)
        return {
            "ratio": (match.ratio - 1) * 5,
            "exact": match.ratio == 1,
            f"{min(len(ngram), 3)}-gram": 1,
            "letters": math.log(len(match.name_key) / 8),
            "title alone": is_partial and full_key.startswith(match.name_key),
            "subtitle alone": is_partial and not full_key.startswith(match.name_key),
            "article dropped": "the" + match.name_key == full_key,
            "prominence": bisect_left(self._budgets, entry.budget) / len(self._budgets) if self._budgets else 0.5,
            "ordinary": frequency,
            "ordinary and inexact": frequency * (match.ratio < 1),
            "fame": get_capitalised_frequency(match.text_key),
            "rarest word": min(
                max(get_word_frequency(word.key), get_capitalised_frequency(word.key)) for word in ngram
            ),
            **{f"holds {tag}": 1 for tag in self._part_of_speech_tags[match.start : match.stop]},
        }

    def _get_case_features(self, match: NameMatch[GazetteerEntry]) -> Features:
        ngram = self._words[match.start : match.stop]
        content_words = [word for word in ngram if word.offset and not lexicon.is_function_word(word)]
        capital_ratio = sum(map(is_capitalised, content_words)) / max(1, len(content_words))
        return {
            "capitals": capital_ratio,
            "capitals on ordinary words": capital_ratio * get_word_frequency(match.text_key),
            "capitals beside a cue": capital_ratio * _compute_proximity(self._context_indices, match, 3),
            "capital on a function word": lexicon.is_function_word(ngram[0]) and is_capitalised(ngram[0]),
            "lower case": bool(content_words)
            and not capital_ratio
            and ngram[0].sentence_index not in self._uncased_sentence_indices,
            "fragment": lexicon.is_fragment(self._words, match.start, match.stop),
        }

    def _get_context_features(self, match: NameMatch[GazetteerEntry]) -> Features:
        words, start, stop = self._words, match.start, match.stop
        starts_sentence = words[start].offset == 0
        ends_clause = stop == len(words) or bool(words[stop - 1].separator.strip()) or words[stop].offset == 0
        keyword_indices = (self._indices_by_key.get(keyword, ()) for keyword in _get_keyword_keys(match.entry))
        keyword_proximities = [_compute_proximity(indices, match) for indices in keyword_indices] or [0]
        return {
            f"after {'pause' if starts_sentence else self._part_of_speech_tags[start - 1]}": 1,
            f"before {'pause' if ends_clause else self._part_of_speech_tags[stop]}": 1,
            "alone": starts_sentence and ends_clause,
            "mean closeness": sum(keyword_proximities) / len(keyword_proximities),
            "max closeness": max(keyword_proximities),
            "beside a cue": _compute_proximity(self._context_indices, match, 4),
            "near a cue": _compute_proximity(self._context_indices, match),
            "near other names": _compute_proximity(self._all_unambiguous_indices, match),
            "plain nearby": _compute_proximity(
                self._unambiguous_indices.get(match.entry.name, ()), match, 3 * DECAY_WORDS
            ),
            "cued nearby": _compute_proximity(
                self._in_context_indices.get(match.entry.name, ()), match, 3 * DECAY_WORDS
            ),
        }

    def _find_name_indices(self, predicate: Callable[[NameMatch[GazetteerEntry]], bool]) -> dict[str, list[int]]:
        """Return, by name, the word indices of exact, capitalised, complete matches that satisfy `predicate`."""
        indices_by_name = defaultdict(list)
        for match in self._matches:
            is_exact_name = match.ratio == 1 and is_capitalised(self._words[match.stop - 1])
            if is_exact_name and not lexicon.is_fragment(self._words, match.start, match.stop) and predicate(match):
                indices_by_name[match.entry.name].append(match.start)
        return indices_by_name

    def _is_near_context_word(self, match: NameMatch[GazetteerEntry]) -> bool:
        return _compute_proximity(self._context_indices, match, 10) > 1 / math.e


def _is_unambiguous_match(match: NameMatch[GazetteerEntry]) -> bool:
    text_key = match.text_key
    return len(text_key) > 7 and not get_word_frequency(text_key) and get_capitalised_frequency(text_key) < 0.5


def _compute_proximity(
    indices: Sequence[int], match: NameMatch[GazetteerEntry], decay_words: float = DECAY_WORDS
) -> float:
    """Return exp(-distance / decay_words) for the nearest of the sorted `indices` outside `match`."""
    # Gundogdu et al. normalise by transcript length instead, which gives high proximities in long episodes.
    left_index, right_index = bisect_left(indices, match.start), bisect_left(indices, match.stop)
    distances = [match.start - index for index in indices[max(0, left_index - 1) : left_index]]
    distances += [index - match.stop + 1 for index in indices[right_index : right_index + 1]]
    return math.exp(-min(distances, default=math.inf) / decay_words)


@lru_cache(1 << 14)
def _get_full_name_keys(entry: GazetteerEntry) -> set[str]:
    return set(map(compute_key, (*list_name_variants(entry.name), *entry.aliases)))


@lru_cache(1 << 14)
def _get_keyword_keys(entry: GazetteerEntry) -> tuple[str, ...]:
    """Return the key of the rarest word of each keyword, unless that word is part of the name."""
    keys_by_keyword = ([word.key for word in split_words([keyword])] for keyword in entry.keywords)
    rarest_keys = {min(keys, key=get_word_frequency, default="") for keys in keys_by_keyword}
    return tuple(sorted(rarest_keys - {word.key for word in split_words([entry.name])}))
