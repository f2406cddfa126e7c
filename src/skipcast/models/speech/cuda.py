"""Checks that CTranslate2 can use a GPU, before a model is downloaded for that device."""

import ctypes
import sys
from pathlib import Path

import ctranslate2

from skipcast.core.errors import ModelError

CUBLAS_NAME = "cublas64_12.dll" if sys.platform == "win32" else "libcublas.so.12"


def check_cuda() -> None:
    """Raise ModelError unless there is a CUDA device and cuBLAS loads."""
    if not ctranslate2.get_cuda_device_count():
        raise ModelError("SKIPCAST_DEVICE is cuda, but no NVIDIA GPU or driver was found.")
    load_cublas()


def load_cublas() -> None:
    """Load cuBLAS from the `cuda` extra, falling back to the system library.

    CTranslate2 opens the library by name on first use, which resolves to the copy that is already loaded.
    """
    library_paths = (Path(search_path, "nvidia/cublas/lib", CUBLAS_NAME) for search_path in sys.path)
    try:
        ctypes.CDLL(str(next(filter(Path.exists, library_paths), CUBLAS_NAME)))
    except OSError as error:
        raise ModelError(
            f"A GPU was found, but cuBLAS 12 failed to load ({error}). Install Skipcast with its `cuda` extra."
        ) from error
