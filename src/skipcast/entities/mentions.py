"""Finds and timestamps mentions of a gazetteer's names in a transcript."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel, Field

from skipcast.core.evidence import Sentence
from skipcast.core.result import Status
from skipcast.core.sentences import TimedText
from skipcast.entities import gazetteer
from skipcast.entities.gazetteer import GazetteerEntry
from skipcast.entities.matching import NameMatch, drop_overlapping_matches
from skipcast.entities.regression import load_bundled_regression
from skipcast.entities.titles import FILM_CONTEXT_WORDS, MentionFeatureExtractor
from skipcast.entities.words import Word, join_words, split_words

ScoredMatch = tuple[NameMatch[GazetteerEntry], float]


class Mention(BaseModel):
    start: float = Field(description="Start time in seconds, interpolated from the offset in the sentence.")
    end: float
    name: str
    year: str | None
    heard: str
    confidence: float
    sentence: str


class Mentions(BaseModel):
    status: Status
    complete: bool = Field(default=False, description="Whether every word was transcribed and searched.")
    mentions: list[Mention] = []
    notes: list[str] = Field(default=[], description="Messages that describe limitations of the search.")
    error: str | None = None


def find_mentions(
    sentences: Sequence[Sentence | TimedText], gazetteer_path: Path, context_words: str = FILM_CONTEXT_WORDS
) -> list[Mention]:
    """Return mentions by start time. `context_words` is a comma-separated list of words that co-occur with names."""
    words, model = split_words(sentence.text for sentence in sentences), load_bundled_regression("mentions")
    candidates = MentionFeatureExtractor(words, gazetteer.load_index(gazetteer_path), context_words).iter_candidates()
    scored_matches = ((match, model.predict_probability(features)) for match, features in candidates)
    return [
        _build_mention(sentences, words, scored_match)
        for scored_match in select_matches(scored_matches, model.threshold)
    ]


def select_matches(scored_matches: Iterable[ScoredMatch], threshold: float) -> list[ScoredMatch]:
    """Return `scored_matches` with probability >= `threshold`, resolving overlaps by the highest `score`."""
    probabilities = {match: probability for match, probability in scored_matches if probability >= threshold}
    selected_matches = drop_overlapping_matches(
        sorted(probabilities, key=lambda match: (-match.score, -probabilities[match]))
    )
    return [(match, probabilities[match]) for match in sorted(selected_matches, key=lambda match: match.start)]


def _build_mention(sentences: Sequence[Sentence | TimedText], words: list[Word], scored_match: ScoredMatch) -> Mention:
    match, probability = scored_match
    sentence, matched_text = sentences[words[match.start].sentence_index], join_words(words[match.start : match.stop])
    seconds_per_character = (sentence.end - sentence.start) / len(sentence.text)
    start_seconds = sentence.start + words[match.start].offset * seconds_per_character
    return Mention(
        start=round(start_seconds, 2),
        end=round(start_seconds + len(matched_text) * seconds_per_character, 2),
        name=match.entry.name,
        year=match.entry.year,
        heard=matched_text,
        confidence=round(probability, 3),
        sentence=sentence.text,
    )
