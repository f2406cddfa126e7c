"""Trains a window classifier on a labelled corpus."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from skipcast.core.errors import TranscriptError
from skipcast.models.experimental.windowed.classifiers import WORD_PATTERN, BayesClassifier, BayesWeights
from skipcast.models.experimental.windowed.model import WindowedMetadata
from skipcast.models.experimental.windowed.windows import WindowLayout
from skipcast.models.interfaces import CALIBRATION_FILENAME, WINDOWED_CONFIG_FILENAME
from skipcast.models.onnx_runtime import Array
from skipcast.training.data import corpus
from skipcast.training.data.corpus import CorpusEpisode
from skipcast.training.evaluation.window_metrics import count_labelled_seconds

FitFunction = Callable[[Sequence[str], Array, Path], None]  # Takes texts, targets and the output directory.

log = logging.getLogger(__name__)


def train_window_classifier(
    corpus_paths: Sequence[Path],
    extras_directory: Path | None,
    output_directory: Path,
    metadata: WindowedMetadata,
    window_seconds: int,
    fit_function: FitFunction,
) -> None:
    """Train with `fit_function` on windows of `window_seconds`, and write the model to `output_directory`."""
    episodes, window_layout = (
        corpus.read_training_episodes(corpus_paths, extras_directory),
        WindowLayout(window_seconds, metadata.segmentation),
    )
    examples = [example for episode in episodes for example in iter_labelled_windows(episode, window_layout)]
    targets = np.array([is_ad for _, is_ad in examples], np.float32)
    if len(set(targets)) < 2:
        raise TranscriptError(
            f"The reviewed episodes must yield both ad and show windows at --window {window_seconds}."
        )
    log.info(
        "Training on %d windows of %d episodes, including %d ad windows", len(targets), len(episodes), targets.sum()
    )
    output_directory.mkdir(parents=True, exist_ok=True)
    fit_function([text for text, _ in examples], targets, output_directory)
    (output_directory / CALIBRATION_FILENAME).unlink(missing_ok=True)
    (output_directory / WINDOWED_CONFIG_FILENAME).write_text(metadata.model_dump_json())


def iter_labelled_windows(episode: CorpusEpisode, window_layout: WindowLayout) -> Iterator[tuple[str, bool]]:
    """Yield each window's text, and whether ad time exceeds show time. Skip windows that are mostly `self`."""
    texts_by_window = defaultdict[int, list[str]](list)
    for sentence in episode.sentences:
        for window_index, text in window_layout.split_sentence(sentence):
            texts_by_window[window_index].append(text)
    boundaries = window_layout.compute_boundaries(episode.sentences, episode.duration)
    ad_seconds, show_seconds = count_labelled_seconds(boundaries, episode)
    for window_index, (ad_duration, show_duration, window_duration) in enumerate(
        zip(ad_seconds, show_seconds, np.diff(boundaries), strict=True)
    ):
        if window_index in texts_by_window and ad_duration + show_duration >= window_duration / 2:
            yield " ".join(texts_by_window[window_index]), bool(ad_duration > show_duration)


def fit_bayes(texts: Sequence[str], targets: Array, output_directory: Path) -> None:
    """Fit Wolf's baseline: multinomial naive Bayes on a bag of words without stop words."""
    vectoriser = CountVectorizer(token_pattern=WORD_PATTERN.pattern, stop_words="english")
    model = MultinomialNB().fit(vectoriser.fit_transform(texts), targets)
    log_ratios = np.diff(model.feature_log_prob_, axis=0)[0].round(3).tolist()
    word_weights = dict(zip(vectoriser.get_feature_names_out(), log_ratios, strict=True))
    weights = BayesWeights(prior=np.diff(model.class_log_prior_).item(), words=word_weights)
    (output_directory / BayesClassifier.FILE_NAMES[0]).write_bytes(weights.model_dump_json().encode())
