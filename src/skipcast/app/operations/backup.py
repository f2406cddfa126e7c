"""Backs up and restores the database, tokens and gazetteers as one ZIP file. Audio can be redownloaded."""

import glob
import shutil
import sqlite3
import zipfile
import zlib
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from skipcast.app.runtime.lock import lock_data_directory
from skipcast.app.store import DATABASE_NAME, Store
from skipcast.core.errors import SkipcastError
from skipcast.core.files import replace_atomically

TOKEN_FILENAMES = ("token", "worker_token")
FILE_PATTERNS = (*TOKEN_FILENAMES, "gazetteers/*")  # The files in a backup, besides the database.


def create_backup(data_directory: Path, backup_path: Path) -> None:
    """Write a backup to `backup_path`. The server may be running, because VACUUM INTO takes a consistent snapshot."""
    if not (data_directory / DATABASE_NAME).exists():
        raise SkipcastError(f"{data_directory} contains no database. Pass the server's data directory as --data.")
    if backup_path.exists() and not _is_backup(backup_path):
        raise SkipcastError(f"{backup_path} exists and is not a backup. Choose another output path.")
    if not backup_path.parent.is_dir():
        raise SkipcastError(f"The directory {backup_path.parent} does not exist.")
    with TemporaryDirectory(dir=backup_path.parent) as temp_directory, replace_atomically(backup_path) as archive_path:
        snapshot_path = Path(temp_directory, DATABASE_NAME)
        try:
            with closing(sqlite3.connect(data_directory / DATABASE_NAME)) as connection:
                connection.execute("VACUUM INTO ?", (str(snapshot_path),))
        except sqlite3.DatabaseError as error:
            raise SkipcastError(f"The database could not be copied: {error}.") from error
        archive_path.touch(mode=0o600)
        with zipfile.ZipFile(
            archive_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            archive.write(snapshot_path, DATABASE_NAME)
            for name in _find_file_names(data_directory, *FILE_PATTERNS):
                archive.write(data_directory / name, name)


def restore_backup(backup_path: Path, data_directory: Path) -> Path | None:
    """Restore `backup_path`. Return the directory that the replaced files were moved to, or None."""
    if not _is_backup(backup_path):
        raise SkipcastError(f"{backup_path} is not a file from `skipcast backup`.")
    with lock_data_directory(data_directory), TemporaryDirectory(dir=data_directory) as temp_directory:
        _extract_backup(backup_path, extracted_directory := Path(temp_directory))
        restored_names = _find_file_names(extracted_directory, DATABASE_NAME, *FILE_PATTERNS)
        patterns = (f"{DATABASE_NAME}*", *TOKEN_FILENAMES, *map(glob.escape, restored_names))
        previous_directory = None
        if replaced_names := _find_file_names(data_directory, *patterns):
            previous_directory = Path(mkdtemp(prefix="before-restore-", dir=data_directory))
            _move_files(replaced_names, data_directory, previous_directory)
        _move_files(restored_names, extracted_directory, data_directory)
    return previous_directory


def _find_file_names(directory: Path, *patterns: str) -> set[str]:
    """Return the paths, relative to `directory`, of the files that match any of the glob `patterns`."""
    paths = (path for pattern in patterns for path in directory.glob(pattern))
    return {str(path.relative_to(directory)) for path in paths if path.is_file()}


def _move_files(names: set[str], source_directory: Path, target_directory: Path) -> None:
    for name in names:
        (target_directory / name).parent.mkdir(exist_ok=True)
        shutil.move(source_directory / name, target_directory / name)


def _is_backup(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return DATABASE_NAME in archive.namelist()


def _extract_backup(backup_path: Path, output_directory: Path) -> None:
    """Extract `backup_path`, verifying checksums, and migrate the database."""
    try:
        with zipfile.ZipFile(backup_path) as archive:
            for name in archive.namelist():
                if any(map(Path(name).full_match, (DATABASE_NAME, *FILE_PATTERNS))):
                    Path(archive.extract(name, output_directory)).chmod(0o600)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise SkipcastError(f"{backup_path} is corrupt: {error}.") from error
    with closing((store := Store.open_database(output_directory / DATABASE_NAME)).db):
        store.editions.invalidate_pins()  # Other bytes may have been served since the backup.
