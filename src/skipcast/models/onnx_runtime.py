"""ONNX Runtime sessions and their tensor type."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[np.float32]


def create_session(model_path: Path) -> onnxruntime.InferenceSession:
    """Return a single-threaded CPU session: inputs are small, and the recogniser needs the other cores."""
    session_options = onnxruntime.SessionOptions()
    session_options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model_path, session_options, providers=["CPUExecutionProvider"])
