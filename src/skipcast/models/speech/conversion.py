"""Converts OpenAI's safetensors weights to CTranslate2's format without torch.

Run as `python -m skipcast.models.speech.conversion CONFIG GENERATION_CONFIG TOKENIZER WEIGHTS TARGET`.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from safetensors import safe_open
from tokenizers import Tokenizer


def convert_model(
    config_path: Path, generation_config_path: Path, tokenizer_path: Path, weights_path: Path, output_directory: Path
) -> None:
    model_config = json.loads(config_path.read_bytes())
    generation_settings = json.loads(generation_config_path.read_bytes())
    spec = WhisperSpec(
        model_config["encoder_layers"],
        model_config["encoder_attention_heads"],
        model_config["decoder_layers"],
        model_config["decoder_attention_heads"],
    )
    with safe_open(weights_path, framework="numpy") as tensor_file:
        _fill_encoder(spec.encoder, _TensorGroup(tensor_file, "model.encoder"))
        _fill_decoder(spec.decoder, _TensorGroup(tensor_file, "model.decoder"))
    spec.config.alignment_heads = generation_settings["alignment_heads"]
    spec.config.suppress_ids = generation_settings["suppress_tokens"]
    spec.config.suppress_ids_begin = generation_settings["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation_settings["lang_to_id"].values())
    id_to_token = Tokenizer.from_file(str(tokenizer_path)).id_to_token
    spec.register_vocabulary([id_to_token(token_id) for token_id in range(model_config["vocab_size"])])
    spec.register_file(str(tokenizer_path), "tokenizer.json")
    spec.validate()
    spec.optimize(quantization="float16")
    spec.save(str(output_directory))


@dataclass(frozen=True)
class _TensorGroup:
    """The tensors whose names start with `prefix`."""

    tensors: Any
    prefix: str

    def __truediv__(self, name: str) -> _TensorGroup:
        return _TensorGroup(self.tensors, f"{self.prefix}.{name}")

    def __getitem__(self, name: str) -> Any:
        # Whisper was trained in half precision, so the cast is lossless.
        return self.tensors.get_tensor(f"{self.prefix}.{name}").astype(np.float16)


def _fill_encoder(spec: Any, encoder_tensors: _TensorGroup) -> None:
    _fill_affine(spec.conv1, encoder_tensors / "conv1")
    _fill_affine(spec.conv2, encoder_tensors / "conv2")
    _fill_stack(spec, encoder_tensors)


def _fill_decoder(spec: Any, decoder_tensors: _TensorGroup) -> None:
    spec.embeddings.weight = spec.projection.weight = decoder_tensors["embed_tokens.weight"]
    _fill_stack(spec, decoder_tensors)
    for index, layer_spec in enumerate(spec.layer):
        layer_tensors = decoder_tensors / f"layers.{index}"
        _fill_attention(layer_spec.attention, layer_tensors / "encoder_attn", fused_projections=("q", "kv", "o"))
        _fill_norm(layer_spec.attention.layer_norm, layer_tensors / "encoder_attn_layer_norm")


def _fill_stack(spec: Any, stack_tensors: _TensorGroup) -> None:
    spec.position_encodings.encodings = stack_tensors["embed_positions.weight"]
    _fill_norm(spec.layer_norm, stack_tensors / "layer_norm")
    for index, layer_spec in enumerate(spec.layer):
        layer_tensors = stack_tensors / f"layers.{index}"
        _fill_attention(layer_spec.self_attention, layer_tensors / "self_attn", fused_projections=("qkv", "o"))
        _fill_norm(layer_spec.self_attention.layer_norm, layer_tensors / "self_attn_layer_norm")
        _fill_affine(layer_spec.ffn.linear_0, layer_tensors / "fc1")
        _fill_affine(layer_spec.ffn.linear_1, layer_tensors / "fc2")
        _fill_norm(layer_spec.ffn.layer_norm, layer_tensors / "final_layer_norm")


def _fill_attention(spec: Any, attention_tensors: _TensorGroup, fused_projections: tuple[str, ...]) -> None:
    """CTranslate2 fuses the projections that share an input. Whisper's key projection has no bias."""
    query, key, value, output = (attention_tensors / f"{name}_proj" for name in ("q", "k", "v", "out"))
    weights = {"q": query["weight"], "k": key["weight"], "v": value["weight"], "o": output["weight"]}
    biases = {"q": query["bias"], "k": np.zeros_like(value["bias"]), "v": value["bias"], "o": output["bias"]}
    for linear_spec, projections in zip(spec.linear, fused_projections, strict=True):
        linear_spec.weight = np.concatenate([weights[name] for name in projections])
        linear_spec.bias = np.concatenate([biases[name] for name in projections])


def _fill_affine(spec: Any, module_tensors: _TensorGroup) -> None:
    spec.weight, spec.bias = module_tensors["weight"], module_tensors["bias"]


def _fill_norm(spec: Any, module_tensors: _TensorGroup) -> None:
    spec.gamma, spec.beta = module_tensors["weight"], module_tensors["bias"]


if __name__ == "__main__":
    convert_model(*map(Path, sys.argv[1:]))
