"""Recognises a correction's audio in another download, without a complete file or an analysis."""

import hashlib
from pathlib import Path

from skipcast.app.store.corrections import AudioDigest

SAMPLE_COUNT = 32
SAMPLE_BYTES = 256


def compute_audio_digest(path: Path, start_offset: int, end_offset: int) -> AudioDigest:
    """Hash evenly spaced samples of a byte range of `path`, so that a long range does not block the event loop."""
    sha256 = hashlib.sha256()
    with path.open("rb") as file:
        for offset in range(start_offset, end_offset, (end_offset - start_offset) // SAMPLE_COUNT + 1):
            file.seek(offset)
            sha256.update(file.read(min(SAMPLE_BYTES, end_offset - offset)))
    return AudioDigest(start_offset, end_offset, sha256.hexdigest())


def matches_audio_digest(path: Path, digest: AudioDigest) -> bool:
    return path.exists() and compute_audio_digest(path, digest.start_offset, digest.end_offset) == digest
