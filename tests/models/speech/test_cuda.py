import ctypes
import shutil
from pathlib import Path

import ctranslate2
import pytest

from skipcast.core.errors import ModelError
from skipcast.models.speech import Recogniser, cuda, recogniser
from skipcast.models.speech.weights import ensure_model_directory


@pytest.fixture
def gpu_without_cublas(monkeypatch):
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(cuda, "CUBLAS_NAME", "libcublas.so.missing")


def test_requests_only_cpu_model_without_cublas(gpu_without_cublas, cache_dir, monkeypatch):
    requested_names = []

    def record_request(model_name, cache_directory):
        requested_names.append(model_name)
        return ensure_model_directory(model_name, cache_directory)

    monkeypatch.setattr(recogniser, ensure_model_directory.__name__, record_request)
    cpu_recogniser = Recogniser(None, cache_dir)
    assert (requested_names, cpu_recogniser.on_gpu) == (["tiny"], False)
    assert "`cuda` extra" in cpu_recogniser.gpu_error


def test_required_gpu_fails_before_download(gpu_without_cublas, tmp_path):
    with pytest.raises(ModelError, match="cuBLAS 12 failed to load"):
        Recogniser(None, tmp_path, "cuda")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="the cuda extra is for Linux")
def test_loads_cublas_from_site_packages(gpu_without_cublas, tmp_path, monkeypatch):
    library_path = tmp_path / "nvidia/cublas/lib" / cuda.CUBLAS_NAME
    library_path.parent.mkdir(parents=True)
    ctypes.CDLL("libdl.so.2")
    memory_map_fields = Path("/proc/self/maps").read_text().split()
    shutil.copy(next(path for path in memory_map_fields if "/libdl" in path), library_path)
    monkeypatch.syspath_prepend(tmp_path)
    cuda.check_cuda()
    assert str(library_path) in Path("/proc/self/maps").read_text()
