import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any


class Table:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def _write_rows(self, query: str, *parameters: object) -> None:
        with self._db:
            self._db.execute(query, parameters)

    def _read_column(self, query: str, *parameters: object) -> list[Any]:
        """Return the first column of every row."""
        return [row[0] for row in self._db.execute(query, parameters)]

    def _read_value(self, query: str, *parameters: object) -> Any:
        """Return the first column of the first row, or None."""
        return next(iter(self._read_column(query, *parameters)), None)

    def _stage_rows(self, table_name: str, column_names: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Insert `rows` into the temporary table `table_name`, which takes no lock on the database.

        One INSERT ... SELECT can then copy `table_name`. Per-row inserts would hold the write lock while waiting for
        the GIL.
        """
        self._db.executescript(
            f"DROP TABLE IF EXISTS temp.{table_name}; CREATE TABLE temp.{table_name} ({', '.join(column_names)})"
        )
        with self._db:
            self._db.executemany(f"INSERT INTO temp.{table_name} VALUES ({', '.join('?' * len(column_names))})", rows)
