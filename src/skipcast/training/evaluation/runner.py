"""Runs the production analysis pipeline on corpus transcripts."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from skipcast.core.cpus import get_cpu_count
from skipcast.core.errors import TranscriptError
from skipcast.core.evidence import ENGLISH, Calibration, CalibrationPoint, EvidenceBatch, Mode
from skipcast.core.sentences import Passage, TimedText, group_sentences, interpolate_words
from skipcast.core.spans import Span
from skipcast.detection.decoder import Decoder, Policy
from skipcast.models.evidence_stream import iter_evidence_batches
from skipcast.models.interfaces import TextModel
from skipcast.models.skim import MAX_CELL_SECONDS, SAMPLE_SECONDS, Skim
from skipcast.training.data import corpus
from skipcast.training.data.asr_noise import AsrNoise
from skipcast.training.data.corpus import CorpusEpisode
from skipcast.training.evaluation.metrics import EpisodeCounts, evaluate_episode


class TranscriptSkimSource:
    """A SkimSource over a transcript, which returns only the words that a skim would transcribe."""

    def __init__(self, words: list[TimedText], duration: float) -> None:
        self._words, self._duration = words, duration

    def iter_cells(self) -> Iterator[Span]:
        start = 0.0
        while start < self._duration:
            yield Span(start, start := min(start + MAX_CELL_SECONDS - 1, self._duration))

    def transcribe_samples(self, cells: Sequence[Span]) -> list[str]:
        return [" ".join(word.text for word in self._get_words(start, start + SAMPLE_SECONDS)) for start, _ in cells]

    def transcribe_spans(self, spans: Sequence[Span]) -> list[TimedText]:
        return [word for span in spans for word in self._get_words(*span)]

    def discard_samples_before(self, time: float) -> None:
        pass

    def _get_words(self, start: float, end: float) -> list[TimedText]:
        start_index, stop_index = (bisect_left(self._words, time, key=lambda word: word.start) for time in (start, end))
        return self._words[start_index:stop_index]


def compute_evidence(
    model: TextModel, episode: CorpusEpisode, mode: Mode, calibration: Calibration
) -> list[EvidenceBatch]:
    words = [word for sentence in episode.sentences for word in interpolate_words(sentence)]
    if mode == "skim":
        source = TranscriptSkimSource(words, episode.duration)
        passages = Skim(source, lambda samples: model.create_scorer().add_sentences(samples)).iter_passages()
    else:
        passages = iter([Passage(episode.duration, list(group_sentences(words)))])
    return list(iter_evidence_batches(model, passages, calibration))


def select_episodes(
    corpus_paths: Sequence[Path],
    extras_directory: Path | None,
    holdout_only: bool,
    add_asr_noise: bool,
    is_english: bool = True,
) -> list[CorpusEpisode]:
    episodes = [
        e for e in corpus.read_episodes(corpus_paths, extras_directory) if (e.language == ENGLISH) == is_english
    ]
    holdout_shows = corpus.read_holdout_shows(extras_directory)
    selected_episodes = [
        episode for episode in episodes if episode.sentences and (not holdout_only or episode.show in holdout_shows)
    ]
    if not selected_episodes:
        raise TranscriptError(f"The corpus has no transcribed episode that matches {holdout_only=} and {is_english=}.")
    if add_asr_noise:
        noise = AsrNoise(sentence.text for episode in episodes for sentence in episode.sentences)
        return [noise.corrupt_episode(episode) for episode in selected_episodes]
    return selected_episodes


class EvaluationRunner:
    """Computes the evidence for `episodes` once, and decodes the evidence with any policy or threshold."""

    def __init__(
        self, model: TextModel, episodes: Sequence[CorpusEpisode], mode: Mode, calibration: Calibration
    ) -> None:
        self._episodes = episodes
        with ThreadPoolExecutor(get_cpu_count()) as pool:
            self._batches_by_episode = list(pool.map(lambda e: compute_evidence(model, e, mode, calibration), episodes))

    def evaluate_policy(self, policy: Policy) -> list[EpisodeCounts]:
        return [
            evaluate_episode(episode, Decoder(policy, batches).ads, [s for batch in batches for s in batch.sentences])
            for episode, batches in zip(self._episodes, self._batches_by_episode, strict=True)
        ]

    def evaluate_at_threshold(self, threshold: float) -> list[EpisodeCounts]:
        field_updates = {"calibration": make_fixed_calibration(threshold)}
        return [
            evaluate_episode(
                episode, Decoder(Policy(0), (batch.model_copy(update=field_updates) for batch in batches)).ads
            )
            for episode, batches in zip(self._episodes, self._batches_by_episode, strict=True)
        ]


def make_fixed_calibration(threshold: float) -> Calibration:
    return Calibration(curve=[CalibrationPoint(threshold, 0)])
