import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from skipcast.core.errors import ModelError
from skipcast.models import hub
from skipcast.models.speech.weights import ensure_model_directory


def test_concurrent_conversions_share_one_directory(tmp_path):
    with ThreadPoolExecutor() as pool:
        directories = set(pool.map(ensure_model_directory, ["tiny", "tiny"], [tmp_path, tmp_path]))
    assert directories == set(tmp_path.iterdir()) == {tmp_path / "whisper-tiny"}
    assert (tmp_path / "whisper-tiny/model.bin").exists()


def test_existing_directory_is_returned_unchanged(tmp_path):
    assert ensure_model_directory(str(tmp_path), tmp_path / "cache") == tmp_path


def test_unknown_model_error_lists_valid_names(tmp_path):
    with pytest.raises(ModelError, match="tiny, base, small"):
        ensure_model_directory("unknown-model", tmp_path)


def test_cached_file_is_not_downloaded_again(monkeypatch):
    cached_path = hub.fetch_model_file("openai/whisper-tiny", "config.json")
    monkeypatch.delattr(hub, "hf_hub_download")
    assert hub.fetch_model_file("openai/whisper-tiny", "config.json") == cached_path


def test_failed_download_raises_model_error(monkeypatch):
    def raise_dns_error(*_):
        raise socket.gaierror

    monkeypatch.setattr(hub, "hf_hub_download", raise_dns_error)
    with pytest.raises(ModelError, match="Could not download"):
        hub.fetch_model_file("example/model", "weights")
