"""Atomic file replacement."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path in the directory of `path`, and rename that file to `path` if the block succeeds."""
    temporary_path = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        yield temporary_path
        sync_file(temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_private_file(path: Path, content: bytes) -> None:
    """Atomically write `content` to `path`, readable by its owner only."""
    with replace_atomically(path) as temporary_path:
        temporary_path.touch(mode=0o600)
        temporary_path.write_bytes(content)


def sync_file(path: Path) -> None:
    """Flush `path` to the disk, so that a power failure cannot leave it truncated."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
