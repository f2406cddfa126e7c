"""Embeds a segment's text and audio with frozen pretrained encoders."""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

from skipcast.audio.media import SAMPLE_RATE
from skipcast.core.errors import ModelError
from skipcast.core.sentences import TimedText
from skipcast.core.spans import Span
from skipcast.models.experimental.multimodal.spectral import SpectralEmbedder
from skipcast.models.hub import fetch_model_file
from skipcast.models.onnx_runtime import Array, create_session
from skipcast.models.speech import Recogniser
from skipcast.models.speech.audio_buffer import Samples
from skipcast.models.speech.clips import MAX_CLIP_SECONDS
from skipcast.models.speech.features import HOP_SAMPLES

Embedding = Literal["whisper", "languagebind", "spectral"]
Modality = Literal["text", "audio", "both"]
InputType = Literal["text", "audio"]
AudioReader = Callable[[Span], Samples]

INPUT_TYPES: dict[Modality, tuple[InputType, ...]] = {"text": ("text",), "audio": ("audio",), "both": ("text", "audio")}
MINILM_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MIN_CLIP_SAMPLES = SAMPLE_RATE // 2  # LanguageBind's feature extractor fails on much shorter clips.


class Embedder(Protocol):
    name: str  # The name of the pretrained audio encoder.

    def embed_text(self, text: str) -> Array: ...

    def embed_audio(self, samples: Samples) -> Array: ...


class WhisperMiniLMEmbedder:
    """Embeds audio with Whisper's encoder and text with MiniLM. Requires neither a GPU nor torch."""

    def __init__(self, recogniser: Recogniser) -> None:
        self.name = recogniser.name
        self._whisper = recogniser.whisper
        self._tokenizer = Tokenizer.from_file(str(fetch_model_file(MINILM_REPOSITORY, "tokenizer.json")))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(128)
        self._minilm_session = create_session(fetch_model_file(MINILM_REPOSITORY, "onnx/model.onnx"))

    def embed_text(self, text: str) -> Array:
        token_ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        mask_inputs = {"attention_mask": np.ones_like(token_ids), "token_type_ids": np.zeros_like(token_ids)}
        mean_state: Array = self._minilm_session.run(None, {"input_ids": token_ids, **mask_inputs})[0][0].mean(axis=0)
        return mean_state / np.linalg.norm(mean_state)

    def embed_audio(self, samples: Samples) -> Array:
        """Return the mean and standard deviation of the encoder's states, over a window shortened to `samples`."""
        encoded_clips = self._whisper.encode_clips([samples], frame_count=len(samples) // HOP_SAMPLES)
        states = np.array(encoded_clips.states.to_device(ctranslate2.Device.cpu), np.float32)[0]
        return np.concatenate([states.mean(axis=0), states.std(axis=0)])


def create_embedder(embedding: Embedding, base_model: str | None, recogniser: Recogniser) -> Embedder:
    """Return the embedder for `embedding`. `base_model` is LanguageBind's model name or directory."""
    if embedding == "whisper":
        return WhisperMiniLMEmbedder(recogniser)
    if embedding == "spectral":
        return SpectralEmbedder()
    try:
        from skipcast.models.experimental.multimodal.languagebind import LanguageBindEmbedder

        return LanguageBindEmbedder(base_model, recogniser.on_gpu)
    except ModuleNotFoundError as error:
        raise ModelError(
            f"LanguageBind requires the module {error.name}. Run pip install '.[languagebind]' in the repository."
        ) from error


def embed_segments(
    embedder: Embedder, input_type: InputType, segments: Sequence[TimedText], read_audio: AudioReader
) -> Array:
    """Return one row per segment. Segments are not batched, so training and inference give equal vectors."""
    if input_type == "text":
        return np.stack([embedder.embed_text(segment.text) for segment in segments])
    clips = (
        read_audio(Span(segment.start, segment.end))[: int(MAX_CLIP_SECONDS * SAMPLE_RATE)] for segment in segments
    )
    return np.stack([embedder.embed_audio(np.pad(clip, (0, max(0, MIN_CLIP_SAMPLES - len(clip))))) for clip in clips])
