"""Inference for the window classifiers, without torch or scikit-learn."""

import math
import re
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from tokenizers import Tokenizer

from skipcast.models.onnx_runtime import create_session

WORD_PATTERN = re.compile(r"\w\w+")


class RadiaClassifier:
    FILE_NAMES = ("radia.onnx", "tokenizer.json")

    def __init__(self, onnx_path: Path, tokenizer_path: Path) -> None:
        self._network, self._tokenizer = create_session(onnx_path), Tokenizer.from_file(str(tokenizer_path))

    def __call__(self, text: str) -> float:
        token_ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        return float(self._network.run(None, {"tokens": token_ids})[0].item())


class BayesWeights(BaseModel):
    """The prior log odds of an ad, and each word's log likelihood ratio. Stop words are omitted."""

    prior: float
    words: dict[str, float]


class BayesClassifier:
    FILE_NAMES = ("bayes.json",)

    def __init__(self, weights_path: Path) -> None:
        self._weights = BayesWeights.model_validate_json(weights_path.read_bytes())

    def __call__(self, text: str) -> float:
        log_ratios = [
            self._weights.words[word] for word in WORD_PATTERN.findall(text.lower()) if word in self._weights.words
        ]
        # Words are not independent, so the raw sum is too large in magnitude to calibrate. Scaling preserves the sign.
        return (self._weights.prior + sum(log_ratios)) / math.sqrt(max(1, len(log_ratios)))
