"""Loads a text model and scores transcribed passages into evidence batches."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from skipcast.core.evidence import Calibration, EvidenceBatch, Sentence
from skipcast.core.sentences import Passage, TimedText
from skipcast.models.interfaces import WINDOWED_CONFIG_FILENAME, TextModel
from skipcast.models.tagger.model import Tagger


def load_model(model_directory: Path | None) -> TextModel:
    """Load the model that `skipcast train` wrote to `model_directory`, or the shipped tagger for None."""
    if model_directory and (model_directory / WINDOWED_CONFIG_FILENAME).exists():
        from skipcast.models.experimental.windowed.model import WindowedModel

        return WindowedModel(model_directory)
    return Tagger(model_directory)


def iter_evidence_batches(
    model: TextModel,
    passages: Iterable[Passage],
    calibration: Calibration,
    start: float = 0.0,
    context: Sequence[TimedText] = (),
    extra_lookahead_seconds: float = 0.0,
) -> Iterator[EvidenceBatch]:
    """Yield one batch per passage, then a final batch. `context` contains the sentences emitted before `start`."""
    scorer, until = model.create_scorer(), start
    pending_context_count = len(context) - len(scorer.add_sentences(context, until=-math.inf))

    def build_batch(scored_sentences: list[Sentence], is_final: bool = False) -> EvidenceBatch:
        nonlocal pending_context_count
        new_sentences = scored_sentences[pending_context_count:]
        pending_context_count = max(0, pending_context_count - len(scored_sentences))
        scored_until = max(start, scorer.first_pending_sentence.start) if scorer.first_pending_sentence else until
        return EvidenceBatch(until=scored_until, sentences=new_sentences, calibration=calibration, is_final=is_final)

    for until, sentences in passages:
        yield build_batch(scorer.add_sentences(sentences, until - extra_lookahead_seconds))
    yield build_batch(scorer.add_sentences([]), is_final=True)
