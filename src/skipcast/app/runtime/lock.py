from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from skipcast.core.errors import SkipcastError


def lock_data_directory(data_directory: Path) -> AbstractContextManager[object]:
    """Acquire an exclusive lock on `data_directory`, which is released when the context exits."""
    data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        return FileLock(data_directory / "lock").acquire(blocking=False)
    except Timeout:
        raise SkipcastError(f"Another server has locked the data directory {data_directory}.") from None
