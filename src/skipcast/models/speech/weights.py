"""Locates, downloads and converts Whisper models."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from faster_whisper import download_model

from skipcast.core.errors import ModelError
from skipcast.models.hub import DOWNLOAD_ERRORS, fetch_model_file

OPENAI_MODEL_NAMES = ("tiny", "base", "small")


def ensure_model_directory(model_name: str, cache_dir: Path) -> Path:
    """Return a directory that faster-whisper can load, downloading and converting the model on first use."""
    if model_name in OPENAI_MODEL_NAMES:
        model_directory = cache_dir / f"whisper-{model_name}"
        if not model_directory.is_dir():
            _convert_model(f"openai/whisper-{model_name}", model_directory)
        return model_directory
    if (model_directory := Path(model_name).expanduser()).is_dir():
        return model_directory
    try:
        return _get_or_download_model(model_name)
    except (ValueError, *DOWNLOAD_ERRORS) as error:
        raise ModelError(
            f"The speech model {model_name} is not a directory and could not be downloaded. "
            f"Check the model name, or use one of {', '.join(OPENAI_MODEL_NAMES)}."
        ) from error


def _get_or_download_model(model_name: str) -> Path:
    with suppress(FileNotFoundError):
        cached_directory = Path(download_model(model_name, local_files_only=True))
        if (cached_directory / "model.bin").exists():
            return cached_directory
    return Path(download_model(model_name))


def _convert_model(repo_id: str, model_directory: Path) -> None:
    filenames = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")
    source_paths = [fetch_model_file(repo_id, filename) for filename in filenames]
    try:
        model_directory.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".converting-", dir=model_directory.parent) as temporary_directory:
            output_directory = Path(temporary_directory, model_directory.name)
            output_directory.mkdir()
            # A subprocess frees its memory on exit, and ctranslate2.specs imports torch if it is installed.
            subprocess.run(
                [sys.executable, "-m", "skipcast.models.speech.conversion", *source_paths, output_directory], check=True
            )
            output_directory.rename(model_directory)
    except (OSError, subprocess.CalledProcessError) as error:
        if not model_directory.is_dir():  # The directory exists if another worker finished the conversion first.
            raise ModelError(
                f"Could not convert {repo_id} into {model_directory}. Check free disk space and write permission."
            ) from error
