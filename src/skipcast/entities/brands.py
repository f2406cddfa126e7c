"""Sponsor candidates and their features: gazetteer advertisers, and names extracted from the ad's own text."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from skipcast.entities import lexicon, name_patterns
from skipcast.entities.gazetteer import GazetteerEntry
from skipcast.entities.lexicon import get_word_frequency, is_capitalised, is_function_word
from skipcast.entities.matching import NameIndex, NameMatch, drop_overlapping_matches
from skipcast.entities.regression import Features
from skipcast.entities.words import Word, compute_key, encode_phonetic

MIN_RATIOS = (0.6, 0.65, 0.7, 0.75, 0.8, 0.8)  # Levenshtein ratios, for n-grams of 1 to 6 words.
CONFIDENT_RATIO = 0.8
MIN_EXTRACTED_RATIOS = (CONFIDENT_RATIO,) * name_patterns.MAX_TITLE_WORDS

_CALL_TO_ACTION_PATTERN = re.compile(r"\b(visit|go to|head to|more at|check out|try|download|with|thats why|call)$")
_OFFER_CODE_PATTERN = re.compile(r"\b(slash|code)( \w+)?$")

NameMatches = list[NameMatch[GazetteerEntry]]


class SponsorFeatureExtractor:
    """Finds the sponsor candidates in the words of one ad. Feature names are keys of sponsors.json."""

    def __init__(self, words: list[Word], advertisers: NameIndex[GazetteerEntry]) -> None:
        self._words = words
        self._hostnames = name_patterns.find_hostnames(words)
        self._title_spans = set(name_patterns.iter_title_spans(words))
        gazetteer_matches = list(filter(_is_plausible_match, advertisers.find_matches(words, MIN_RATIOS)))
        gazetteer_keys = {match.name_key for match in gazetteer_matches}
        new_names = (name for name in name_patterns.extract_names(words) if compute_key(name) not in gazetteer_keys)
        extracted_matches = NameIndex((name, GazetteerEntry(name)) for name in new_names).find_matches(
            words, MIN_EXTRACTED_RATIOS
        )
        self._gazetteer_groups, self._extracted_groups = (
            _group_matches_by_entry(gazetteer_matches),
            _group_matches_by_entry(extracted_matches),
        )
        # Words that match a gazetteer name are unlikely to be part of another name.
        self._gazetteer_matches_by_word: dict[int, NameMatches] = defaultdict(list)
        for match in gazetteer_matches:
            if _is_confident_match(match) and get_word_frequency(match.text_key) < 0.7:
                for index in range(match.start, match.stop):
                    self._gazetteer_matches_by_word[index].append(match)

    def iter_candidates(self) -> Iterator[tuple[str, Features]]:
        rare_groups = (
            matches
            for matches in self._gazetteer_groups + self._extracted_groups
            if get_word_frequency(matches[0].text_key) < 0.5
        )
        max_match_count, word_keys = max(map(len, rare_groups), default=1), {word.key for word in self._words}
        for origin, groups in (("listed", self._gazetteer_groups), ("own", self._extracted_groups)):
            for matches in groups:
                entry, is_extracted = matches[0].entry, origin == "own"
                features = self._get_form_features(matches) | self._get_context_features(matches)
                has_keyword = not word_keys.isdisjoint(map(compute_key, entry.keywords))
                features["keyword" if has_keyword else "no keyword"] = bool(entry.keywords)
                features["share of the most said"] = min(1, len(matches) / max_match_count)
                features["claimed"] = sum(self._has_conflict(match, is_extracted) for match in matches) / len(matches)
                interactions = {f"{origin} {feature}": value for feature, value in features.items()}
                name = name_patterns.correct_spelling(entry.name, self._words) if is_extracted else entry.name
                yield name, {origin: 1, **features, **interactions}

    def _get_form_features(self, matches: NameMatches) -> Features:
        words, best_match = self._words, matches[0]
        ngram, frequency = words[best_match.start : best_match.stop], get_word_frequency(best_match.text_key)
        return {
            "ratio": (best_match.ratio - 1) * 3,
            "exact": best_match.ratio == 1,
            "sounds alike": any(map(_is_phonetic_match, matches)),
            "spellings": math.log(len({match.text_key for match in matches})),
            "letters": math.log(len(best_match.name_key) / 8),
            f"{min(len(ngram), 4)}-gram": 1,
            "ordinary": frequency,
            "ordinary and inexact": frequency * (best_match.ratio < 1),
            "fame": lexicon.get_capitalised_frequency(best_match.text_key),
            "ordinary first word": get_word_frequency(ngram[0].key),
            "rarest word": min(get_word_frequency(word.key) for word in ngram),
            f"ends in {lexicon.get_part_of_speech(ngram[-1])}": 1,
            "function word": any(map(is_function_word, ngram)),
            "repeats a word": len({word.key for word in ngram}) < len(ngram),
            "capitals": sum(is_capitalised(words[match.stop - 1]) for match in matches) / len(matches),
            "lower case": sum(words[match.stop - 1].text.islower() for match in matches) / len(matches),
            "begins in lower case": all(words[match.start].text.islower() for match in matches),
        }

    def _get_context_features(self, matches: NameMatches) -> Features:
        words, name_key, start_indices = self._words, matches[0].name_key, [match.start for match in matches]
        left_contexts = {start: name_patterns.get_left_context(words, start) for start in start_indices}
        hostname_flags = [name_patterns.is_domain_suffix(words, match.stop) for match in matches]
        return {
            "times": math.log(len(matches)),
            "once": len(matches) == 1,
            "fragment": sum(lexicon.is_fragment(words, match.start, match.stop) for match in matches) / len(matches),
            "same word before": self._measure_collocation([start - 1 for start in start_indices], 0),
            "same word after": self._measure_collocation([match.stop for match in matches], 1),
            "credited": any(name_patterns.SPONSOR_CREDIT.search(left_contexts[start]) for start in start_indices),
            "invited": any(_CALL_TO_ACTION_PATTERN.search(left_contexts[start]) for start in start_indices),
            "title": any((match.start, match.stop) in self._title_spans and match.ratio == 1 for match in matches),
            "another is the title": bool(self._title_spans),
            "address": any(hostname_flags),
            "only an address": all(hostname_flags),
            "within address": len(name_key) > 3 and any(name_key in hostname for hostname in self._hostnames),
            "another has an address": bool(self._hostnames),
            "offer code": any(
                _OFFER_CODE_PATTERN.search(left_contexts[i]) or "/" in words[i - 1].separator for i in start_indices
            ),
            "opens": math.exp(-min(start_indices) / 15),
            "closes": math.exp((max(start_indices) - len(words)) / 15),
            "spread": (max(start_indices) - min(start_indices)) / len(words),
            "ad length": math.log(len(words) / 100),
        }

    def _measure_collocation(self, neighbour_indices: list[int], separator_offset: int) -> float:
        """Return how often the same word precedes (`separator_offset=0`) or follows (`separator_offset=1`) the name."""
        words = self._words
        adjacent_words = (
            words[i] for i in neighbour_indices if 0 <= i < len(words) and words[i - separator_offset].separator == " "
        )
        word_counts = Counter(word.key for word in adjacent_words if not is_function_word(word) and word.key != "dot")
        return max(0, max(word_counts.values(), default=0) - 1) / max(1, len(neighbour_indices) - 1)

    def _has_conflict(self, match: NameMatch[GazetteerEntry], is_extracted: bool) -> bool:
        overlapping_matches = (
            overlap for index in range(match.start, match.stop) for overlap in self._gazetteer_matches_by_word[index]
        )
        return any(
            is_extracted or overlap.score > match.score
            for overlap in overlapping_matches
            if overlap.entry != match.entry
        )


def _is_plausible_match(match: NameMatch[GazetteerEntry]) -> bool:
    if match.ratio < 1 and match.text_key.endswith("dot"):
        return False
    return _is_confident_match(match) or get_word_frequency(match.text_key) < 0.5


def _is_confident_match(match: NameMatch[GazetteerEntry]) -> bool:
    return match.ratio >= CONFIDENT_RATIO or _is_phonetic_match(match)


def _is_phonetic_match(match: NameMatch[GazetteerEntry]) -> bool:
    return encode_phonetic(match.text_key) == encode_phonetic(match.name_key)


def _group_matches_by_entry(matches: NameMatches) -> list[NameMatches]:
    """Return each entry's non-overlapping matches, best first."""
    groups: dict[GazetteerEntry, NameMatches] = defaultdict(list)
    for match in sorted(matches, key=lambda match: (-match.ratio, match.start - match.stop)):
        groups[match.entry].append(match)
    return [list(drop_overlapping_matches(group)) for group in groups.values()]
