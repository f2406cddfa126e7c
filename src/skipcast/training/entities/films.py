"""Trains the mention model, and compares its leave-one-show-out F1 with the paper's baselines."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from pydantic import BaseModel

from skipcast.core.errors import TranscriptError
from skipcast.entities.gazetteer import GazetteerEntry
from skipcast.entities.matching import NameIndex, NameMatch
from skipcast.entities.mentions import ScoredMatch, select_matches
from skipcast.entities.regression import Features, Regression
from skipcast.entities.titles import MentionFeatureExtractor
from skipcast.entities.words import compute_key, split_words
from skipcast.training.data import corpus
from skipcast.training.entities.fitting import fit_regression

CONTEXT_SENTENCES = 60  # On each side of an excerpt.
L2_PENALTY = 1
THRESHOLDS = [i / 20 for i in range(1, 20)]
PAPER_FEATURE_PATTERN = re.compile(r"^(ratio|exact|prominence|holds |after |before )|(-gram|closeness)$")

MentionKey = tuple[int, str]  # A sentence index, and the key of a name in that sentence.
ScoreFunction = Callable[[Features], float]


class _MentionLabels(BaseModel):
    id: str
    first: int
    last: int
    mentions: list[tuple[int, str]]


class LabelledExcerpt(NamedTuple):
    show: str
    expected_mentions: set[MentionKey]
    candidates: list[tuple[NameMatch[GazetteerEntry], Features]]
    sentence_indices: list[int]  # The sentence index of each word.

    def get_mention_key(self, match: NameMatch[GazetteerEntry]) -> MentionKey:
        return self.sentence_indices[match.start], compute_key(match.entry.name)


ScoredExcerpt = tuple[LabelledExcerpt, list[ScoredMatch]]


class MentionCounts(NamedTuple):
    correct_count: int
    predicted_count: int
    expected_count: int

    @property
    def f1(self) -> float:
        return 2 * self.correct_count / max(1, self.predicted_count + self.expected_count)


def read_excerpts(
    episodes: Sequence[corpus.CorpusEpisode], labels_path: Path, name_index: NameIndex[GazetteerEntry]
) -> list[LabelledExcerpt]:
    """Return the excerpts that `labels_path` labels. Names missing from `name_index` are ignored."""
    episodes_by_id, name_keys = (
        {episode.id: episode for episode in episodes},
        {compute_key(entry.name) for entry in name_index.entries},
    )
    excerpts = []
    for record in corpus.iter_records(labels_path, _MentionLabels):
        if record.id not in episodes_by_id:
            raise TranscriptError(f"{labels_path} labels episode {record.id}, which is not in the corpus.")
        episode, start_index = episodes_by_id[record.id], max(0, record.first - CONTEXT_SENTENCES)
        words = split_words(
            sentence.text for sentence in episode.sentences[start_index : record.last + CONTEXT_SENTENCES + 1]
        )
        sentence_indices = [start_index + word.sentence_index for word in words]
        candidates = MentionFeatureExtractor(words, name_index).iter_candidates()
        excerpt_candidates = [
            (match, features)
            for match, features in candidates
            if record.first <= sentence_indices[match.start] <= record.last
        ]
        expected_mentions = {
            (sentence_index, compute_key(name))
            for sentence_index, name in record.mentions
            if compute_key(name) in name_keys
        }
        excerpts.append(LabelledExcerpt(episode.show, expected_mentions, excerpt_candidates, sentence_indices))
    if len({excerpt.show for excerpt in excerpts if excerpt.expected_mentions}) < 2:
        raise TranscriptError(f"{labels_path} must label mentions of gazetteer names in at least two shows.")
    return excerpts


def train_mention_model(excerpts: Sequence[LabelledExcerpt], paper_only: bool = False) -> Regression:
    examples = [
        (features, e.get_mention_key(match) in e.expected_mentions)
        for e in excerpts
        for match, features in e.candidates
    ]
    if paper_only:
        examples = [(_select_paper_features(features), target) for features, target in examples]
    model = fit_regression(examples, 0, L2_PENALTY)
    # For calibrated probabilities the optimal threshold is half the best F1, which is more stable than the argmax.
    scored_excerpts = _score_candidates(excerpts, model.predict_probability)
    model.threshold = round(max(_count_mentions(scored_excerpts, threshold).f1 for threshold in THRESHOLDS) / 2, 2)
    return model


def cross_validate_by_show(excerpts: Sequence[LabelledExcerpt]) -> Iterator[str]:
    methods: dict[str, Callable[[Sequence[LabelledExcerpt]], tuple[ScoreFunction, float]]] = {
        "Baseline 1: every candidate": lambda _: (lambda features: 1, 1),
        "Baseline 2: noun phrases": lambda _: (_is_noun_phrase, 1),
        "Baseline 3: keyword closeness": partial(_tune_threshold, lambda features: features["max closeness"]),
        "The paper's features": partial(_train_scorer, paper_only=True),
        "All features": partial(_train_scorer, paper_only=False),
    }
    shows = sorted({excerpt.show for excerpt in excerpts})
    mention_count = sum(len(excerpt.expected_mentions) for excerpt in excerpts)
    yield f"{mention_count} mentions in {len(excerpts)} excerpts of {len(shows)} shows"
    yield f"{len({e.show for e in excerpts if e.expected_mentions})} of the shows mention a listed name"
    yield f"{'':30} {'precision':>9} {'recall':>6} {'F1':>5} {'mean F1 of shows':>16}"
    for name, method in methods.items():
        show_counts = []
        for show in shows:
            scorer, threshold = method([excerpt for excerpt in excerpts if excerpt.show != show])
            scored_excerpts = _score_candidates((excerpt for excerpt in excerpts if excerpt.show == show), scorer)
            show_counts.append(_count_mentions(scored_excerpts, threshold))
        total_counts = MentionCounts(*map(sum, zip(*show_counts, strict=True)))
        yield (
            f"{name:30} {total_counts.correct_count / max(1, total_counts.predicted_count):9.2f} "
            f"{total_counts.correct_count / total_counts.expected_count:6.2f} "
            f"{total_counts.f1:5.2f} {mean(counts.f1 for counts in show_counts if counts.expected_count):16.2f}"
        )


def _train_scorer(excerpts: Sequence[LabelledExcerpt], paper_only: bool) -> tuple[ScoreFunction, float]:
    model = train_mention_model(excerpts, paper_only)
    return model.predict_probability, model.threshold


def _select_paper_features(features: Features) -> Features:
    return {name: value for name, value in features.items() if PAPER_FEATURE_PATTERN.search(name)}


def _is_noun_phrase(features: Features) -> float:
    pos_tags = {name.removeprefix("holds ") for name in features if name.startswith("holds ")}
    return "noun" in pos_tags and pos_tags <= {"noun", "adjective", "determiner", "number", "preposition"}


def _tune_threshold(scorer: ScoreFunction, excerpts: Sequence[LabelledExcerpt]) -> tuple[ScoreFunction, float]:
    """Return `scorer` and the threshold that maximises its F1 on `excerpts`."""
    scored_excerpts = _score_candidates(excerpts, scorer)
    return scorer, max(THRESHOLDS, key=lambda threshold: _count_mentions(scored_excerpts, threshold).f1)


def _score_candidates(excerpts: Iterable[LabelledExcerpt], scorer: ScoreFunction) -> list[ScoredExcerpt]:
    return [
        (
            excerpt,
            [(match, score) for match, features in excerpt.candidates if (score := scorer(features)) >= THRESHOLDS[0]],
        )
        for excerpt in excerpts
    ]


def _count_mentions(scored_excerpts: Iterable[ScoredExcerpt], threshold: float) -> MentionCounts:
    correct_count = predicted_count = expected_count = 0
    for excerpt, candidates in scored_excerpts:
        mention_keys = {excerpt.get_mention_key(match) for match, _ in select_matches(candidates, threshold)}
        correct_count += len(mention_keys & excerpt.expected_mentions)
        predicted_count += len(mention_keys)
        expected_count += len(excerpt.expected_mentions)
    return MentionCounts(correct_count, predicted_count, expected_count)
