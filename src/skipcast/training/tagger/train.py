"""Trains the tagger on a labelled corpus, and writes its weights."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from skipcast.core.errors import TranscriptError
from skipcast.core.evidence import ENGLISH
from skipcast.models.hub import fetch_model_file
from skipcast.models.interfaces import CALIBRATION_FILENAME
from skipcast.training.data import corpus
from skipcast.training.tagger.examples import ExampleSampler
from skipcast.training.tagger.export import export_tagger
from skipcast.training.tagger.fit import fit_tagger
from skipcast.training.tagger.hard_negatives import compute_ngram_scores

log = logging.getLogger(__name__)


def train_tagger(
    corpus_paths: Sequence[Path],
    extras_directory: Path | None,
    output_directory: Path,
    base_model: str,
    step_count: int,
) -> None:
    tokenizer, sampler = prepare_training_data(corpus_paths, extras_directory, base_model)
    output_directory.mkdir(parents=True, exist_ok=True)
    export_tagger(
        fit_tagger(base_model, tokenizer, sampler, step_count, output_directory / "checkpoint.pt"), output_directory
    )
    tokenizer.save(str(output_directory / "tokenizer.json"), pretty=False)
    # A calibration is specific to the weights, so retraining invalidates the calibration file.
    (output_directory / CALIBRATION_FILENAME).unlink(missing_ok=True)


def prepare_training_data(
    corpus_paths: Sequence[Path], extras_directory: Path | None, base_model: str
) -> tuple[Tokenizer, ExampleSampler]:
    episodes = [
        episode
        for episode in corpus.read_training_episodes(corpus_paths, extras_directory)
        if episode.language == ENGLISH
    ]
    if not any(episode.ads for episode in episodes):
        raise TranscriptError("The corpus has no reviewed English episode with ads to train on.")
    log.info("Training on %d episodes of %d shows", len(episodes), len({e.show for e in episodes}))
    tokenizer = load_tokenizer(base_model)
    synthetic_transcripts = corpus.read_synthetic_transcripts(extras_directory)
    return tokenizer, ExampleSampler(episodes, synthetic_transcripts, compute_ngram_scores(episodes, tokenizer), seed=0)


def load_tokenizer(base_model: str) -> Tokenizer:
    """Load the tokenizer of `base_model`, a local directory or a Hub repository, without padding or truncation."""
    path = Path(base_model, "tokenizer.json")
    tokenizer = Tokenizer.from_file(str(path if path.is_file() else fetch_model_file(base_model, path.name)))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
