"""LanguageBind's aligned text and audio encoders, which Wolf used."""

import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from skipcast.audio.media import SAMPLE_RATE
from skipcast.core.errors import ModelError
from skipcast.models.onnx_runtime import Array
from skipcast.models.speech.audio_buffer import Samples

DEFAULT_REPOSITORY = "LanguageBind/LanguageBind_Audio_FT"
_HOP_SAMPLES, _WINDOW_SAMPLES = 160, 400  # The hop and window sizes of the library's filter bank.


class LanguageBindEmbedder:
    def __init__(self, model_name: str | None, on_gpu: bool) -> None:
        model_name = model_name or DEFAULT_REPOSITORY
        model_module, tokenizer_module, processor_module = import_audio_modules()
        self.name = str(Path(model_name).resolve()) if Path(model_name).is_dir() else model_name
        self._device = "cuda" if on_gpu and torch.cuda.is_available() else "cpu"
        try:
            self._model = model_module.LanguageBindAudio.from_pretrained(self.name).to(self._device).eval()
            tokenizer = tokenizer_module.LanguageBindAudioTokenizer.from_pretrained(self.name)
        except OSError as error:
            hint = "Check the model name or directory, and that huggingface.co is reachable."
            raise ModelError(f"Could not load LanguageBind from {model_name}. {hint}") from error
        _patch_clip_layers(self._model)
        self._processor = processor_module.LanguageBindAudioProcessor(self._model.config, tokenizer)

    @torch.inference_mode()
    def embed_text(self, text: str) -> Array:
        tokens = self._processor(text=[text], return_tensors="pt").to(self._device)
        return _normalise_features(self._model.get_text_features(**tokens))

    @torch.inference_mode()
    def embed_audio(self, samples: Samples) -> Array:
        """Embed crops at the start, middle and end of `samples`, instead of the library's three random crops."""
        transform = self._processor.transform
        crop_length = (transform.target_length - 1) * _HOP_SAMPLES + _WINDOW_SAMPLES
        offsets = np.linspace(0, max(0, len(samples) - crop_length), 3, dtype=int)
        crops = [
            transform((torch.tensor(samples[None, offset : offset + crop_length]), SAMPLE_RATE))[0]
            for offset in offsets
        ]
        return _normalise_features(self._model.get_image_features(torch.stack(crops)[None].to(self._device)))


def import_audio_modules() -> tuple[Any, Any, Any]:
    """Import the library's audio model, tokenizer and processor modules, without its video stack.

    The package's `__init__` imports pytorchvideo, which no current torchvision supports, so it is never executed.
    The processor imports cv2 and torchvision and uses neither, so it gets stub modules.
    """
    if not (package_spec := find_spec("languagebind")):
        raise ModuleNotFoundError(name="languagebind")
    sys.modules.setdefault(package_spec.name, module_from_spec(package_spec))
    model_module = import_module("languagebind.audio.modeling_audio")
    tokenizer_module = import_module("languagebind.audio.tokenization_audio")
    # Import these modules before stubbing, because transformers probes for torchvision while loading them.
    import_module("transformers.processing_utils")
    import_module("transformers.image_processing_utils")
    stub_names = {"cv2", "torchvision"} - sys.modules.keys()
    for module_name in stub_names:
        sys.modules[module_name] = ModuleType(module_name)
        vars(sys.modules[module_name]).update(transforms=None)
    try:
        return model_module, tokenizer_module, import_module("languagebind.audio.processing_audio")
    finally:
        for module_name in stub_names:
            del sys.modules[module_name]


def _patch_clip_layers(model: Any) -> None:
    """Patch the CLIP layers of `model` for the current transformers interface, which LanguageBind predates."""
    for config in (model.config.text_config, model.config.vision_config):
        config._attn_implementation = "eager"
    # CLIP rejects non-square input unless it may interpolate the position embeddings, which are already resized.
    patch_embeddings = model.vision_model.embeddings
    patch_embeddings.forward = partial(patch_embeddings.forward, interpolate_pos_encoding=True)
    patch_embeddings.interpolate_pos_encoding = lambda *_: patch_embeddings.position_embedding(
        patch_embeddings.position_ids
    )


def _normalise_features(features: torch.Tensor) -> Array:
    return torch.nn.functional.normalize(features)[0].cpu().numpy()
