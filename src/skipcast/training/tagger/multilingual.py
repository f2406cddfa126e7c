"""Trains the head for other languages. It is trained on English only, and transfers through the frozen encoder."""

import logging
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import layer_norm
from transformers import AutoModel

from skipcast.models.tagger.multilingual import (
    BASE_MODEL_REPO,
    ENCODER_FILENAME,
    HEAD_FILENAME,
    SCALE_SUFFIX,
    FrozenEncoder,
)
from skipcast.training.tagger.examples import ExampleSampler
from skipcast.training.tagger.export import export_onnx, export_quantised
from skipcast.training.tagger.fit import compute_loss, iter_encoded_examples
from skipcast.training.tagger.network import CLASS_COUNT
from skipcast.training.tagger.train import prepare_training_data

EXAMPLE_COUNT = 1200
CONTEXT_DECAY_TOKENS = 70.0  # The distance over which a neighbour's weight falls by a factor of e.
L2_PENALTY = 5e-4
MAX_ITERATIONS = 50

log = logging.getLogger(__name__)


class EmbeddedExample(NamedTuple):
    """One example, with a row for each sentence."""

    mean_states: Tensor
    token_counts: Tensor
    labels: Tensor
    starts_ad: Tensor


class EncoderLayers(nn.Module):
    """The encoder without its embedding lookup."""

    def __init__(self) -> None:
        super().__init__()
        self.bert = AutoModel.from_pretrained(BASE_MODEL_REPO, add_pooling_layer=False)

    def forward(self, vectors: Tensor) -> Tensor:
        states: Tensor = self.bert.embeddings.LayerNorm(vectors)
        for layer in self.bert.encoder.layer:
            states = layer(states)
        return states


class MultilingualHead(nn.Module):
    """A linear layer over each sentence's state and its context mean. A GRU had lower non-English recall."""

    def __init__(self, embedding_size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * embedding_size, CLASS_COUNT + 1)

    def forward(self, mean_states: Tensor, token_counts: Tensor) -> Tensor:
        logits: Tensor = self.linear(self.compute_features(mean_states, token_counts))
        return logits

    def compute_features(self, mean_states: Tensor, token_counts: Tensor) -> Tensor:
        midpoints = token_counts.cumsum(0) - token_counts / 2
        weights = token_counts * torch.exp(-(midpoints[:, None] - midpoints).abs() / CONTEXT_DECAY_TOKENS)
        context_states = weights @ mean_states / weights.sum(1, keepdim=True)
        return torch.cat(
            [layer_norm(states, [self.linear.in_features // 2]) for states in (mean_states, context_states)], 1
        )


def train_multilingual_head(
    corpus_paths: Sequence[Path], extras_directory: Path | None, output_directory: Path
) -> None:
    tokenizer, sampler = prepare_training_data(corpus_paths, extras_directory, BASE_MODEL_REPO)
    output_directory.mkdir(parents=True, exist_ok=True)
    _export_encoder(output_directory / ENCODER_FILENAME)
    log.info("Encoding %d examples", EXAMPLE_COUNT)
    embedded_examples = _embed_examples(sampler, tokenizer, FrozenEncoder(output_directory))
    export_onnx(
        _fit_head(embedded_examples),
        {"means": embedded_examples[0].mean_states, "sizes": embedded_examples[0].token_counts},
        0,
        output_directory / HEAD_FILENAME,
    )


def _embed_examples(sampler: ExampleSampler, tokenizer: Tokenizer, encoder: FrozenEncoder) -> list[EmbeddedExample]:
    embedded_examples = []
    for windows, token_counts, labelled_sentences in islice(iter_encoded_examples(sampler, tokenizer), EXAMPLE_COUNT):
        states = torch.tensor(np.concatenate([encoder.encode_tokens(window[1:-1]) for window in windows.tolist()]))
        mean_states = torch.stack([token_states.mean(0) for token_states in torch.split(states, token_counts)])
        labels = torch.tensor([sentence.label for sentence in labelled_sentences])
        starts_ad = torch.tensor([float(sentence.starts_ad) for sentence in labelled_sentences])
        embedded_examples.append(EmbeddedExample(mean_states, torch.tensor(token_counts).float(), labels, starts_ad))
    return embedded_examples


def _fit_head(embedded_examples: Sequence[EmbeddedExample]) -> MultilingualHead:
    torch.manual_seed(0)
    head = MultilingualHead(embedded_examples[0].mean_states.shape[1])
    features = torch.cat(
        [head.compute_features(example.mean_states, example.token_counts) for example in embedded_examples]
    )
    _, token_counts, labels, starts_ad = map(torch.cat, zip(*embedded_examples, strict=True))
    weights = token_counts.sqrt() / token_counts.sqrt().sum()
    optimiser = torch.optim.LBFGS(head.parameters(), max_iter=MAX_ITERATIONS, line_search_fn="strong_wolfe")

    def compute_objective() -> Tensor:
        optimiser.zero_grad()
        loss = weights @ compute_loss(head.linear(features), labels, starts_ad)
        loss += L2_PENALTY * head.linear.weight.square().sum()
        torch.autograd.backward(loss)
        return loss

    optimiser.step(compute_objective)  # type: ignore[no-untyped-call]
    return head.eval()


def _export_encoder(output_path: Path) -> None:
    """Write the quantised graph to `output_path`, with weight matrices as inputs named as in the base model."""
    layers = EncoderLayers().eval()
    export_quantised(layers, {"vectors": torch.ones((1, 16, layers.bert.config.hidden_size))}, output_path)
    model = onnx.load(output_path)
    graph, input_name_map = model.graph, {}
    for node in graph.node:
        if node.op_type == "MatMulInteger":
            name = ".".join(["encoder", *node.name.split("/")[1:-1], "weight"])
            input_name_map[node.input[1]] = name
            input_name_map[node.input[1].replace("_quantized", "_scale")] = name + SCALE_SUFFIX
    for node in graph.node:
        node.input[:] = [input_name_map.get(name, name) for name in node.input]
    for tensor in [tensor for tensor in graph.initializer if tensor.name in input_name_map]:
        graph.input.append(
            onnx.helper.make_tensor_value_info(input_name_map[tensor.name], tensor.data_type, tensor.dims)
        )
        graph.initializer.remove(tensor)
    del graph.value_info[:]
    onnx.save(model, output_path)
