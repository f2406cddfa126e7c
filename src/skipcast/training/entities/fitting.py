"""Builds the lexicon, and fits a logistic regression to labelled candidates."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from skipcast.core.evidence import ENGLISH
from skipcast.entities.lexicon import is_capitalised
from skipcast.entities.regression import Features, Regression
from skipcast.entities.words import split_words
from skipcast.training.data.corpus import CorpusEpisode

MAX_SENTENCES_PER_SHOW = 2500
MIN_SHOW_COUNTS = {1: 3, 2: 12, 3: 12}  # The minimum number of shows that contain an n-gram, by n.


def fit_regression(examples: Sequence[tuple[Features, bool]], threshold: float, l2_penalty: float) -> Regression:
    vectoriser = DictVectorizer(sparse=False)
    feature_matrix = vectoriser.fit_transform([features for features, _ in examples])
    model = LogisticRegression(alpha=l2_penalty, solver="newton-cholesky")
    model.fit(feature_matrix, [target for _, target in examples])
    weights = dict(zip(vectoriser.feature_names_, model.coef_[0].round(3), strict=True))
    return Regression(threshold=threshold, bias=round(model.intercept_[0], 3), weights=weights)


def build_lexicon(episodes: Sequence[CorpusEpisode]) -> str:
    """Return the lexicon as JSON. An n-gram's frequency is its show count, so repeats within a show count once."""
    texts_by_show: dict[str, list[str]] = defaultdict(list)
    for episode in episodes:
        if episode.language == ENGLISH:
            ad_indices = episode.ad_sentence_indices
            texts_by_show[episode.show] += [s.text for i, s in enumerate(episode.sentences) if i not in ad_indices]
    lowercase_counts, capitalised_counts = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    for show_texts in texts_by_show.values():
        # An all-lower-case sentence gives no evidence of which words are names.
        words = split_words(text for text in show_texts[:MAX_SENTENCES_PER_SHOW] if not text.islower())
        lowercase_counts.update(
            _collect_ngrams([word.key * (word.text.islower() or word.key == "i") for word in words])
        )
        capitalised_counts.update(_collect_ngrams([word.key * is_capitalised(word) for word in words]))
    counts_by_case = {"lower case": lowercase_counts, "capitalised": capitalised_counts}
    return json.dumps(
        {case: _bucket_ngrams_by_frequency(counter, len(texts_by_show)) for case, counter in counts_by_case.items()},
        indent=0,
    )


def _collect_ngrams(keys: list[str]) -> set[tuple[str, ...]]:
    ngrams = (zip(*(keys[i:] for i in range(n)), strict=False) for n in MIN_SHOW_COUNTS)
    return set(filter(all, chain.from_iterable(ngrams)))


def _bucket_ngrams_by_frequency(show_counts: Counter[tuple[str, ...]], total_show_count: int) -> dict[int, str]:
    frequent_ngrams = sorted(
        (count, "".join(keys)) for keys, count in show_counts.items() if count >= MIN_SHOW_COUNTS[len(keys)]
    )
    buckets = defaultdict(list)
    for key, count in sorted({key: count for count, key in frequent_ngrams}.items()):
        buckets[round(10 * math.log(count, total_show_count))].append(key)
    return {bucket_index: " ".join(buckets[bucket_index]) for bucket_index in sorted(buckets)}
