"""Simulates a small recogniser's errors: substitutions, mostly of rare words, deletions and punctuation changes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from random import Random

from skipcast.core.sentences import TimedText
from skipcast.training.data.corpus import CorpusEpisode

COMMON_WORD_COUNT = 2000
RARE_WORD_ERROR_FACTOR = 4  # Multiplies the error rate of words outside the COMMON_WORD_COUNT most frequent.
TYPICAL_ERROR_RATE = 0.06

_PHONETIC_CLASSES = str.maketrans("bpfvcgkqxszjdtmn", "1111222223334455")
_WORD_PARTS = re.compile(r"(\W*)(.*?)(\W*)", re.DOTALL)


class AsrNoise:
    def __init__(self, texts: Iterable[str]) -> None:
        word_counts = Counter(word for text in texts for word in re.findall(r"[a-z']+", text.lower()))
        vocabulary = [word for word, _ in word_counts.most_common(20_000)]
        self._common_words = set(vocabulary[:COMMON_WORD_COUNT])
        self._homophones_by_key: defaultdict[str, list[str]] = defaultdict(list)
        for word in vocabulary:
            self._homophones_by_key[_get_phonetic_key(word)].append(word)

    def corrupt_word(self, word: str, error_rate: float, rng: Random) -> str:
        """Return `word` after a random substitution, split or deletion, with probability scaled by `error_rate`."""
        word_match = _WORD_PARTS.fullmatch(word)
        assert word_match
        prefix, stem, suffix = word_match.groups()
        if rng.random() < error_rate * 2:
            suffix = rng.choice(["", ",", "."] if suffix else [""] * 8 + [",", "."])
        stem = stem.lower()
        if rng.random() < error_rate * (1 if stem in self._common_words else RARE_WORD_ERROR_FACTOR):
            stem = self._substitute_word(stem, rng)
        return prefix + stem + suffix if stem else ""

    def corrupt_episode(self, episode: CorpusEpisode) -> CorpusEpisode:
        """Return `episode` with errors at TYPICAL_ERROR_RATE. Times and labels are unchanged."""
        rng = Random(episode.id)
        sentences = []
        for start, end, text in episode.sentences:
            words = (self.corrupt_word(word, TYPICAL_ERROR_RATE, rng) for word in text.split())
            sentences.append(TimedText(start, end, " ".join(words)))
        return replace(episode, sentences=sentences)

    def _substitute_word(self, word: str, rng: Random) -> str:
        stem, dot, domain_suffix = word.partition(".")
        if len(stem) > 6 and rng.random() < 0.6:
            split_index = rng.randint(3, len(stem) - 3)
            return (
                " ".join(self._sample_homophone(part, rng) for part in (stem[:split_index], stem[split_index:]))
                + dot
                + domain_suffix
            )
        if word in self._common_words and rng.random() < 0.3:
            return ""
        return self._sample_homophone(stem, rng) + dot + domain_suffix

    def _sample_homophone(self, word: str, rng: Random) -> str:
        return rng.choice(self._homophones_by_key.get(_get_phonetic_key(word), [word])[:8])


def _get_phonetic_key(word: str) -> str:
    return re.sub(r"(.)\1+", r"\1", re.sub(r"[aeiouyh']+", "a", word).translate(_PHONETIC_CLASSES))
