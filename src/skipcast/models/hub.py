"""Pretrained models from the Hugging Face Hub."""

from pathlib import Path

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HTTPError  # type: ignore[attr-defined]

from skipcast.core.errors import ModelError

DOWNLOAD_ERRORS = (OSError, HTTPError)

# httpcore2 passes this timeout to epoll, which overflows above 24 days.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)


def fetch_model_file(repo_id: str, filename: str) -> Path:
    """Return the local path of `filename`, downloading it from `repo_id` only if it is not cached."""
    if isinstance(cached_path := try_to_load_from_cache(repo_id, filename), str):
        return Path(cached_path)
    try:
        return Path(hf_hub_download(repo_id, filename))
    except DOWNLOAD_ERRORS as error:
        raise ModelError(
            f"Could not download {filename} of the model {repo_id}. "
            "Check that huggingface.co is reachable and that the disk has free space."
        ) from error
