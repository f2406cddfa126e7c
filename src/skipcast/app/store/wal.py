"""Makes commits durable on demand. With `synchronous = FULL`, every commit would block the event loop on an fsync."""

import asyncio
import sqlite3
from pathlib import Path

from skipcast.core.files import sync_file


class WriteAheadLog:
    def __init__(self, db: sqlite3.Connection, database_path: Path) -> None:
        self._db, self._path = db, Path(f"{database_path}-wal")
        self._lock = asyncio.Lock()
        self._request_count = self._synced_request_count = 0

    @property
    def change_count(self) -> int:
        """The number of rows that the connection has modified."""
        return self._db.total_changes

    async def sync_commits(self) -> None:
        """Fsync the earlier commits of every connection, in a thread. Callers that are queued share one fsync."""
        self._request_count = request_number = self._request_count + 1
        async with self._lock:
            if self._synced_request_count < request_number:
                request_count = self._request_count
                # SQLite holds no POSIX lock on this file, so closing another descriptor for it releases none.
                await asyncio.to_thread(sync_file, self._path)
                self._synced_request_count = request_count
