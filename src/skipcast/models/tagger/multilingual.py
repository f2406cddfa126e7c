"""The network for other languages: a frozen multilingual encoder with a head trained on English."""

import json
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from skipcast.models.hub import fetch_model_file
from skipcast.models.onnx_runtime import Array, create_session

BASE_MODEL_REPO = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENCODER_FILENAME, HEAD_FILENAME = "multilingual-encoder.onnx", "multilingual-head.onnx"
SCALE_SUFFIX = ".scale"  # Appended to a quantised matrix's input name.

START_TOKEN, END_TOKEN, UNKNOWN_TOKEN = 0, 2, 3
MAX_PIECE_CHARACTERS = 16
UNKNOWN_SCORE = -30.0


class UnigramTokenizer:
    """The base model's tokenizer. Loading it with `tokenizers` would take about 250 MB."""

    def __init__(self) -> None:
        vocabulary = json.loads(fetch_model_file(BASE_MODEL_REPO, "tokenizer.json").read_bytes())["model"]["vocab"]
        self._token_ids_by_piece = {
            piece: token for token, (piece, _) in enumerate(vocabulary) if token > UNKNOWN_TOKEN
        }
        self._token_scores = np.array([score for _, score in vocabulary])

    def tokenise_text(self, text: str) -> list[int]:
        """Return the tokens of `text`, lower-cased to match the head's training data."""
        words = unicodedata.normalize("NFKC", text).lower().split()
        return [token for word in words for token in self._segment_word("\u2581" + word)]

    def _segment_word(self, word: str) -> list[int]:
        # One row per prefix of `word`: (best score, start index of the last piece, token of the last piece).
        viterbi_table = [(0.0, 0, UNKNOWN_TOKEN)]
        for stop_index in range(1, len(word) + 1):
            candidates = [(viterbi_table[-1][0] + UNKNOWN_SCORE, stop_index - 1, UNKNOWN_TOKEN)]
            for start_index in range(max(0, stop_index - MAX_PIECE_CHARACTERS), stop_index):
                if token := self._token_ids_by_piece.get(word[start_index:stop_index]):
                    candidates.append((viterbi_table[start_index][0] + self._token_scores[token], start_index, token))
            viterbi_table.append(max(candidates))
        tokens, stop_index = [], len(word)
        while stop_index:
            _, stop_index, token = viterbi_table[stop_index]
            tokens.append(token)
        return tokens[::-1]


class FrozenEncoder:
    """An ONNX encoder whose matrices are graph inputs: the base model's weights, quantised at load time."""

    def __init__(self, model_directory: Path) -> None:
        self._session = create_session(model_directory / ENCODER_FILENAME)
        self._weights_path = fetch_model_file(BASE_MODEL_REPO, "model.safetensors")
        self._position_embeddings = self._load_tensor("embeddings.position_embeddings.weight")
        self._position_embeddings += self._load_tensor("embeddings.token_type_embeddings.weight")[0]
        self._matrices: dict[str, NDArray[np.int8] | Array] = {}
        for tensor_name in (node.name for node in self._session.get_inputs() if node.name.endswith(".weight")):
            self._matrices[tensor_name], self._matrices[tensor_name + SCALE_SUFFIX] = _quantise_matrix(
                self._load_tensor(tensor_name).T
            )

    def encode_tokens(self, tokens: Sequence[int]) -> Array:
        # The word embeddings take 384 MB, so they stay on disk and are mapped only during the lookup.
        with safe_open(self._weights_path, framework="numpy") as tensor_file:
            embeddings = tensor_file.get_slice("embeddings.word_embeddings.weight")
            vectors = np.concatenate([embeddings[token : token + 1] for token in (START_TOKEN, *tokens, END_TOKEN)])
        vectors += self._position_embeddings[: len(vectors)]
        return np.asarray(self._session.run(None, {"vectors": vectors[None], **self._matrices})[0][0, 1:-1])

    def _load_tensor(self, tensor_name: str) -> Array:
        with safe_open(self._weights_path, framework="numpy") as tensor_file:
            return np.asarray(tensor_file.get_tensor(tensor_name))


class MultilingualNetwork:
    def __init__(self, model_directory: Path) -> None:
        self._encoder = FrozenEncoder(model_directory)
        self._tokenizer = UnigramTokenizer()
        self._head_session = create_session(model_directory / HEAD_FILENAME)

    def tokenise_text(self, text: str) -> list[int]:
        return self._tokenizer.tokenise_text(text)

    def encode_tokens(self, tokens: Sequence[int], force_deep: bool) -> Array:
        return self._encoder.encode_tokens(tokens)

    def compute_logits(self, mean_states: Array, token_counts: Array) -> Array:
        return np.asarray(self._head_session.run(None, {"means": mean_states, "sizes": token_counts})[0])


def _quantise_matrix(matrix: Array) -> tuple[NDArray[np.int8], Array]:
    """Return 7-bit values and per-column scales. 8-bit values overflow on x86 processors without VNNI."""
    column_scales = np.abs(matrix).max(axis=0) / 63
    return np.rint(matrix / column_scales).astype(np.int8, order="C"), column_scales
