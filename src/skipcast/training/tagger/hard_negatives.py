"""Scores sentences with a linear n-gram model that was not trained on their show.

A high score marks a hard negative in reviewed show, and a possible unlabelled ad in unreviewed text.
"""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.linear_model import SGDClassifier
from tokenizers import Tokenizer

from skipcast.training.data.corpus import CorpusEpisode

FOLD_COUNT = 4
GROUP_TOKENS = 32  # Sentences are scored in groups of at least this size.
BUCKET_COUNT = 1 << 20

IntArray = NDArray[np.int64]


def compute_ngram_scores(episodes: Sequence[CorpusEpisode], tokenizer: Tokenizer) -> dict[str, NDArray[np.float32]]:
    """Return the log odds of each sentence, by episode id."""
    feature_rows: list[IntArray] = []
    labels, fold_indices = [], []
    row_indices: dict[str, list[int]] = {}
    for episode in episodes:
        ad_indices = episode.ad_sentence_indices
        texts = [sentence.text for sentence in episode.sentences]
        tokens: list[int] = []
        row_indices[episode.id] = []
        for i, encoding in enumerate(tokenizer.encode_batch_fast(texts, add_special_tokens=False)):
            row_indices[episode.id].append(len(feature_rows))
            tokens += encoding.ids
            if len(tokens) >= GROUP_TOKENS or i + 1 == len(texts) or (i in ad_indices) != (i + 1 in ad_indices):
                feature_rows.append(_hash_ngrams(tokens))
                labels.append(i in ad_indices)
                fold_indices.append(zlib.crc32(episode.show.encode()) % FOLD_COUNT)
                tokens = []
    log_odds = _predict_out_of_fold_log_odds(feature_rows, np.array(labels), np.array(fold_indices))
    return {episode_id: log_odds[indices] for episode_id, indices in row_indices.items()}


def _hash_ngrams(tokens: Sequence[int]) -> IntArray:
    """Return the distinct hash buckets of the unigrams and bigrams in `tokens`."""
    token_ids = np.asarray(tokens, dtype=np.int64)
    bigrams = ((token_ids[:-1] + 1) * 2_654_435_761 + token_ids[1:] * 40_503) >> 3
    return np.unique(np.concatenate([token_ids, bigrams]) % BUCKET_COUNT)


def _predict_out_of_fold_log_odds(
    feature_rows: list[IntArray], labels: NDArray[np.bool_], fold_indices: IntArray
) -> NDArray[np.float32]:
    row_lengths = np.array([len(row) for row in feature_rows])
    feature_values = np.repeat(1 / np.sqrt(np.maximum(row_lengths, 1)), row_lengths).astype(np.float32)
    csr_arrays = (feature_values, np.concatenate(feature_rows), np.concatenate([[0], row_lengths.cumsum()]))
    feature_matrix = csr_matrix(csr_arrays, shape=(len(feature_rows), BUCKET_COUNT))
    log_odds = np.zeros(len(feature_rows), np.float32)
    for fold_index in set(fold_indices):
        is_training = fold_indices != fold_index
        if len(set(labels[is_training])) == 2:
            model = SGDClassifier("log_loss", alpha=1e-6, max_iter=8, tol=None, average=True, random_state=0)
            model.fit(feature_matrix[is_training], labels[is_training], sample_weight=1 + 3 * labels[is_training])
            log_odds[~is_training] = model.decision_function(feature_matrix[~is_training])
    return log_odds
