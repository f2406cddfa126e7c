"""The SQLite database, with one module for each table."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Self

from anyio import CapacityLimiter, to_thread

from skipcast.app.store.airings import AiringTable
from skipcast.app.store.corrections import CorrectionTable
from skipcast.app.store.editions import EditionTable
from skipcast.app.store.episodes import EpisodeTable
from skipcast.app.store.evidence import EvidenceTable
from skipcast.app.store.feeds import FeedTable
from skipcast.app.store.fingerprints import FingerprintTable
from skipcast.app.store.holds import HoldTable
from skipcast.app.store.listeners import ListenerTable
from skipcast.app.store.migrations import apply_migrations
from skipcast.app.store.originals import OriginalTable
from skipcast.app.store.retries import RetryTable
from skipcast.app.store.sessions import SessionTable
from skipcast.app.store.statistics import StatisticsTable
from skipcast.app.store.templates import TemplateTable
from skipcast.app.store.wal import WriteAheadLog
from skipcast.core.errors import SkipcastError

DATABASE_NAME = "skipcast.sqlite"


class Store:
    """One database connection. Run short queries on the event loop, and long ones with `run_query_in_thread`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # mode=rw: a thread that outlives the database must not create an empty one.
        self.db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, check_same_thread=False)
        self.db.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;")
        self.db.row_factory = sqlite3.Row
        self.wal = WriteAheadLog(self.db, path)
        self.feeds = FeedTable(self.db)
        self.episodes = EpisodeTable(self.db)
        self.holds = HoldTable(self.db)
        self.retries = RetryTable(self.db)
        self.templates = TemplateTable(self.db)
        self.originals = OriginalTable(self.db)
        self.evidence = EvidenceTable(self.db)
        self.editions = EditionTable(self.db)
        self.listeners = ListenerTable(self.db)
        self.corrections = CorrectionTable(self.db)
        self.fingerprints = FingerprintTable(self.db)
        self.airings = AiringTable(self.db)
        self.sessions = SessionTable(self.db)
        self.statistics = StatisticsTable(self.db)

    @classmethod
    def open_database(cls, path: Path) -> Self:
        """Open the database at `path`, creating the file and applying migrations if needed."""
        path.touch(mode=0o600)
        try:
            with closing(sqlite3.connect(path)) as db:
                apply_migrations(db, path)
        except sqlite3.DatabaseError as error:
            raise SkipcastError(f"{path} cannot be opened: {error}.") from error
        return cls(path)

    async def run_query_in_thread[T](self, function: Callable[[Store], T], limiter: CapacityLimiter | None = None) -> T:
        """Call `function` in a thread with a separate connection. `limiter` bounds the number of threads."""

        def call_function() -> T:
            with closing(Store(self.path)) as store:
                return function(store)

        return await to_thread.run_sync(call_function, limiter=limiter)

    def close(self) -> None:
        self.db.close()
