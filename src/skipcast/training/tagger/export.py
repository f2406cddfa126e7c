"""Exports trained networks to ONNX."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from skipcast.training.tagger.network import GatedTaggerNetwork


def export_tagger(network: GatedTaggerNetwork, output_directory: Path) -> None:
    export_quantised(
        network.shallow, {"tokens": torch.ones((1, 16), dtype=torch.int64)}, output_directory / "shallow.onnx"
    )
    export_quantised(
        network.deep, {"states": torch.ones((1, 16, network.embedding_size))}, output_directory / "deep.onnx"
    )
    context_inputs = {"means": torch.ones((4, network.embedding_size)), "sizes": torch.ones(4)}
    export_onnx(network.context, context_inputs, 0, output_directory / "context.onnx")
    np.save(output_directory / "rest.npy", network.rest.numpy())


def export_quantised(module: nn.Module, example_inputs: dict[str, Tensor], output_path: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        export_onnx(module, example_inputs, 1, float_path := Path(temporary_directory, output_path.name))
        # `reduce_range` selects 7-bit weights, because 8-bit weights overflow on x86 processors without VNNI.
        quantize_dynamic(float_path, output_path, per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)


def export_onnx(module: nn.Module, example_inputs: dict[str, Tensor], dynamic_axis: int, output_path: Path) -> None:
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but the dynamo exporter hard-codes the GRU length and renames nodes.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(example_inputs.values()),
            output_path,
            input_names=list(example_inputs),
            dynamic_axes={name: {dynamic_axis: "length"} for name in example_inputs},
            opset_version=17,
            dynamo=False,
        )
