"""Identifies the sponsor of each ad."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from skipcast.core.evidence import Kind, Sentence
from skipcast.core.result import Ad
from skipcast.core.sentences import TimedText
from skipcast.entities import gazetteer
from skipcast.entities.brands import SponsorFeatureExtractor
from skipcast.entities.gazetteer import GazetteerEntry
from skipcast.entities.lexicon import DATA_DIRECTORY
from skipcast.entities.matching import NameIndex
from skipcast.entities.regression import Features, Regression, load_bundled_regression
from skipcast.entities.words import split_words

ADVERTISERS_PATH = DATA_DIRECTORY / "advertisers.csv"
MAX_AD_WORDS = 800  # Five minutes of speech. The running time is quadratic in the word count.
SELF_PROMO_THRESHOLD = 0.5  # Self-promotion seldom names a brand, so it needs a higher probability.


def assign_sponsors(
    ads: Iterable[Ad], sentences: Iterable[Sentence | TimedText], custom_gazetteer_path: Path | None = None
) -> list[Ad]:
    """Return copies of `ads` with `sponsor` set from their text. `custom_gazetteer_path` overrides bundled names."""
    sorted_sentences = sorted(sentences, key=lambda sentence: sentence.start + sentence.end)
    midpoints = [(sentence.start + sentence.end) / 2 for sentence in sorted_sentences]
    advertisers, assigned_ads = gazetteer.load_index(*filter(None, [custom_gazetteer_path, ADVERTISERS_PATH])), []
    for ad in ads:
        start_index, stop_index = bisect_left(midpoints, ad.start), bisect_right(midpoints, ad.end)
        ad_texts = tuple(sentence.text for sentence in sorted_sentences[start_index:stop_index])
        assigned_ads.append(
            ad.model_copy(update={"sponsor": ad.sponsor or _identify_sponsor(ad_texts, advertisers, ad.kind)})
        )
    return assigned_ads


def extract_candidates(sentences: Iterable[str], advertisers: NameIndex[GazetteerEntry]) -> list[tuple[str, Features]]:
    return list(SponsorFeatureExtractor(split_words(sentences)[:MAX_AD_WORDS], advertisers).iter_candidates())


def select_sponsor(candidates: list[tuple[str, Features]], model: Regression, kind: Kind) -> str | None:
    name, features = max(candidates, key=lambda candidate: model.predict_probability(candidate[1]), default=(None, {}))
    threshold = SELF_PROMO_THRESHOLD if kind == "self" else model.threshold
    return name if model.predict_probability(features) >= threshold else None


@lru_cache(1024)  # Web pages poll for the same ads during an analysis.
def _identify_sponsor(sentences: tuple[str, ...], advertisers: NameIndex[GazetteerEntry], kind: Kind) -> str | None:
    return select_sponsor(extract_candidates(sentences, advertisers), load_bundled_regression("sponsors"), kind)
