"""Trains the sponsor model, and measures its accuracy."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from statistics import mean

from rapidfuzz.distance import Levenshtein

from skipcast.core.errors import TranscriptError
from skipcast.core.evidence import PAID_KINDS
from skipcast.entities import gazetteer
from skipcast.entities.lexicon import get_word_frequency
from skipcast.entities.regression import Features, Regression
from skipcast.entities.sponsors import ADVERTISERS_PATH, extract_candidates, select_sponsor
from skipcast.entities.words import compute_key, split_words
from skipcast.training.data.corpus import CorpusEpisode, CorpusLabel
from skipcast.training.entities.fitting import fit_regression

THRESHOLD = 0.05
L2_PENALTY = 1 / 0.3
MAX_ADS_PER_SPONSOR = 2  # Per show, in training, because the same ad airs many times.
KINDS_BY_GROUP = {"host and spot": ("host", "spot"), "promo": ("promo",)}


def train_sponsor_model(episodes: Sequence[CorpusEpisode]) -> Regression:
    ad_counts, examples = Counter[tuple[str, str | None]](), []
    for episode in episodes:
        for ad in episode.ads:
            ad_counts[episode.show, ad.sponsor] += 1
            if ad.kind in PAID_KINDS and ad_counts[episode.show, ad.sponsor] <= MAX_ADS_PER_SPONSOR:
                # The closest candidate is the positive example, even if the recogniser misspelt it.
                sponsors = _parse_sponsors(ad)
                scored_candidates = [
                    (features, _score_name_match(name, sponsors)) for name, features in _list_candidates(episode, ad)
                ]
                best_score = max([1, *(match_score for _, match_score in scored_candidates)])
                examples += [(features, match_score == best_score) for features, match_score in scored_candidates]
    if not any(is_positive for _, is_positive in examples):
        raise TranscriptError("The corpus has no ads whose `sponsor` occurs in their text.")
    return fit_regression(examples, THRESHOLD, L2_PENALTY)


def evaluate_sponsor_model(episodes: Sequence[CorpusEpisode], model: Regression) -> Iterator[str]:
    yield "Ads             count  right  wrong  unnamed  same letters  identical"
    for group, kinds in KINDS_BY_GROUP.items():
        ads = [(episode, ad) for episode in episodes for ad in episode.ads if ad.kind in kinds]
        if predictions := [
            (select_sponsor(_list_candidates(e, ad), model, ad.kind), _parse_sponsors(ad)) for e, ad in ads
        ]:
            correct_rate = mean(is_correct_name(name, sponsors) for name, sponsors in predictions)
            unnamed_rate = mean(name is None and bool(sponsors) for name, sponsors in predictions)
            same_key_rate = mean(
                compute_key(name or "") in map(compute_key, sponsors or [""]) for name, sponsors in predictions
            )
            identical_rate = mean(name in sponsors if name else not sponsors for name, sponsors in predictions)
            yield (
                f"{group:14} {len(ads):6} {correct_rate:6.1%} {1 - correct_rate - unnamed_rate:6.1%} "
                f"{unnamed_rate:8.1%} {same_key_rate:13.1%} {identical_rate:10.1%}"
            )


def is_correct_name(name: str | None, sponsors: Sequence[str]) -> bool:
    """Return whether `name` equals a sponsor by key, or either is a word prefix of the other (Helix, Helix Sleep)."""
    if name is None:
        return not sponsors
    prefix_keys = _get_prefix_keys(name)
    return any(
        prefix_keys[-1] in other_keys or other_keys[-1] in prefix_keys for other_keys in map(_get_prefix_keys, sponsors)
    )


def _score_name_match(name: str, sponsors: Sequence[str]) -> int:
    """Return 3 for an equal key, 2 for a prefix, 1 for a similar spelling, and otherwise 0."""
    if compute_key(name) in map(compute_key, sponsors):
        return 3
    if is_correct_name(name, sponsors):
        return 2
    return any(Levenshtein.normalized_similarity(compute_key(name), compute_key(label)) >= 0.7 for label in sponsors)


def _get_prefix_keys(name: str) -> list[str]:
    """Return the prefix keys of `name`, except frequent words ("Trade" in Trade The Pool), and its full key."""
    stripped_name = re.sub(r"^The |\.(com|ai|io)$", "", name)
    *prefixes, full_key = accumulate(word.key for word in split_words([stripped_name]))
    return [prefix for prefix in prefixes if get_word_frequency(prefix) < 0.5] + [full_key]


def _list_candidates(episode: CorpusEpisode, ad: CorpusLabel) -> list[tuple[str, Features]]:
    sentences = episode.sentences[ad.first : ad.last + 1]
    return extract_candidates((sentence.text for sentence in sentences), gazetteer.load_index(ADVERTISERS_PATH))


def _parse_sponsors(ad: CorpusLabel) -> list[str]:
    """Return the comma-separated names in `ad.sponsor`, or an empty list if `ad.sponsor` is None."""
    return [name for name in (ad.sponsor or "").split(", ") if compute_key(name)]
