"""Loads and runs the tagger's English network."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from skipcast.core.errors import ModelError
from skipcast.models.interfaces import SentenceScorer, TextModel
from skipcast.models.onnx_runtime import Array, create_session
from skipcast.models.tagger.multilingual import HEAD_FILENAME, MultilingualNetwork
from skipcast.models.tagger.scorer import TaggerScorer

SHIPPED_WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"
GATE_LOG_ODDS, PHRASE_TOKENS = 0.2, 12  # The deep layers run if a phrase's mean shallow log odds reach the gate.

_load_multilingual_network = cache(MultilingualNetwork)


class Tagger(TextModel):
    def __init__(self, directory: Path | None = None) -> None:
        self.directory = directory or SHIPPED_WEIGHTS_DIRECTORY
        for filename in ("shallow.onnx", "deep.onnx", "context.onnx", "rest.npy", "tokenizer.json"):
            if not (self.directory / filename).is_file():
                raise ModelError(f"The tagger directory {self.directory} is missing {filename}.")
        self._tokenizer = Tokenizer.from_file(str(self.directory / "tokenizer.json"))
        self._start_token, self._end_token = self._tokenizer.encode("").ids
        self._shallow_session = create_session(self.directory / "shallow.onnx")
        self._deep_session = create_session(self.directory / "deep.onnx")
        self._early_exit_state: Array = np.load(self.directory / "rest.npy")
        self._context_session = create_session(self.directory / "context.onnx")

    def create_scorer(self) -> SentenceScorer:
        multilingual_directory = (
            self.directory if (self.directory / HEAD_FILENAME).is_file() else SHIPPED_WEIGHTS_DIRECTORY
        )
        return TaggerScorer(self, lambda: _load_multilingual_network(multilingual_directory))

    def compute_version(self) -> str:
        versioned_paths = sorted(
            [*self.directory.glob("*head.onnx"), self.directory / "context.onnx", *self.directory.glob("c*.json")]
        )
        return hashlib.sha256(b"".join(path.read_bytes() for path in versioned_paths)).hexdigest()[:12]

    def tokenise_text(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def encode_tokens(self, tokens: Sequence[int], force_deep: bool) -> Array:
        """Return one state per token. Unless `force_deep`, exit early if the shallow layers predict show.

        The shallow layers are a third of the cost, and most windows exit early.
        """
        input_ids = np.array([[self._start_token, *tokens, self._end_token]], np.int64)
        shallow_states, log_odds = self._shallow_session.run(None, {"tokens": input_ids})
        kernel_size = min(PHRASE_TOKENS, len(tokens))
        if (
            not force_deep
            and np.convolve(log_odds[0, 1:-1], np.ones(kernel_size) / kernel_size, "valid").max() < GATE_LOG_ODDS
        ):
            return np.broadcast_to(self._early_exit_state, (len(tokens), len(self._early_exit_state)))
        return np.asarray(self._deep_session.run(None, {"states": shallow_states})[0][0, 1:-1])

    def compute_logits(self, mean_states: Array, token_counts: Array) -> Array:
        return np.asarray(self._context_session.run(None, {"means": mean_states, "sizes": token_counts})[0])
