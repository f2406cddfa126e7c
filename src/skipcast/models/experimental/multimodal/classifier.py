"""A trained multimodal classifier and its safetensors file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from skipcast.core.errors import ModelError
from skipcast.core.evidence import Calibration
from skipcast.core.files import replace_atomically
from skipcast.core.sentences import TimedText
from skipcast.models.experimental.multimodal.embedding import Embedding, Modality
from skipcast.models.experimental.multimodal.network import MultimodalNetwork
from skipcast.models.onnx_runtime import Array

CLASSIFIER_FILE = "classifier.safetensors"
MIN_LOG_ODDS = -1e6  # Below any threshold.
_LAYER_GROUPS = ("local", "superlocal", "kernel")


class MultimodalMetadata(BaseModel):
    embedding: Embedding
    base: str  # The embedder's name.
    modality: Modality
    threshold: float  # The detection threshold, in log odds.
    calibration: Calibration | None  # None if the operator chose a fixed threshold.


@dataclass(frozen=True)
class MultimodalClassifier:
    metadata: MultimodalMetadata
    network: MultimodalNetwork

    @classmethod
    def from_directory(cls, model_directory: Path) -> MultimodalClassifier:
        try:
            with safe_open(model_directory / CLASSIFIER_FILE, framework="numpy") as tensor_file:
                metadata = MultimodalMetadata.model_validate_json((tensor_file.metadata() or {}).get("card", ""))
                tensor_names = sorted(tensor_file.keys())
                layers = {
                    group: [tensor_file.get_tensor(name) for name in tensor_names if name.startswith(group)]
                    for group in _LAYER_GROUPS
                }
        except (OSError, SafetensorError, ValidationError) as error:
            hint = "Run `skipcast train` on labelled audio to create the file."
            raise ModelError(f"{CLASSIFIER_FILE} is missing or unreadable in {model_directory}. {hint}") from error
        return cls(metadata, MultimodalNetwork(**layers))

    def save_weights(self, model_directory: Path) -> None:
        layers = {
            f"{group}.{index}": layer
            for group in _LAYER_GROUPS
            for index, layer in enumerate(getattr(self.network, group))
        }
        write_bytes_atomically(
            model_directory / CLASSIFIER_FILE, save(layers, {"card": self.metadata.model_dump_json()})
        )


def score_segments(
    network: MultimodalNetwork, modality: Modality, segments: Sequence[TimedText], vectors: Array
) -> Array:
    """Return each segment's log odds. The text modality cannot score a non-speech segment."""
    is_scorable = [bool(segment.text) or modality != "text" for segment in segments]
    return np.where(is_scorable, network.compute_log_odds(vectors), MIN_LOG_ODDS)


def write_bytes_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
