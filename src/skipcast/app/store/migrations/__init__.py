"""Schema migrations. The list is append-only: a released migration is never edited."""

import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path

from skipcast.app.store.migrations import v2_explicit_formats
from skipcast.core.errors import SkipcastError

# Each is an SQL script in this directory, and the Python functions that it calls.
MIGRATIONS: list[tuple[str, Sequence[Callable[[str], str]]]] = [
    ("v1_initial.sql", []),
    ("v2_explicit_formats.sql", v2_explicit_formats.SQL_FUNCTIONS),
    ("v3_feed_polling.sql", []),
    ("v4_durability.sql", []),
    ("v5_episode_holds.sql", []),
    ("v6_correction_authors.sql", []),
]


def apply_migrations(db: sqlite3.Connection, path: Path) -> None:
    """Bring `db` to the latest schema, with one transaction for each migration."""
    current_version = check_version(db, path)
    db.execute("PRAGMA journal_mode = WAL")
    for version, (script_name, functions) in enumerate(MIGRATIONS[current_version:], current_version + 1):
        for function in functions:
            db.create_function(function.__name__, 1, function)
        script = Path(__file__).with_name(script_name).read_text()
        db.executescript(f"BEGIN; {script} PRAGMA user_version = {version}; COMMIT;")


def check_version(db: sqlite3.Connection, path: Path) -> int:
    """Return the schema version of `db`. Raise SkipcastError if this release does not know it."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise SkipcastError(f"{path.name} was written by a newer Skipcast (schema {version}). Upgrade to open it.")
    return version
