"""Holds, which omit newly published episodes from served feeds during their prefetch."""

from collections.abc import Iterable
from typing import NamedTuple

from skipcast.app.store.table import Table


class Hold(NamedTuple):
    episode_id: str
    held_since: float
    is_processed: bool


class HoldTable(Table):
    def list_holds(self, feed_id: str) -> list[Hold]:
        """Return the holds of `feed_id`, oldest episode first."""
        query = """
            SELECT e.id, held_since, state IS 'ready' OR error NOT NULL OR position IS NULL
            FROM episodes e LEFT JOIN originals o ON o.episode_id = e.id
            WHERE feed_id = ? AND held_since NOT NULL ORDER BY published, position DESC
        """
        return list(map(Hold._make, self._db.execute(query, (feed_id,))))

    def release_holds(self, episode_ids: Iterable[str]) -> None:
        if parameters := list(zip(episode_ids)):  # An empty list needs no write lock.
            with self._db:
                self._db.executemany("UPDATE episodes SET held_since = NULL WHERE id = ?", parameters)

    def release_unqueued_holds(self, feed_id: str) -> None:
        query = "SELECT id FROM episodes WHERE feed_id = ? AND held_since NOT NULL AND NOT analysis_requested"
        self.release_holds(self._read_column(query, feed_id))
