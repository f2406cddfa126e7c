"""Aggregate and paginated queries across tables, which scale to large episode counts."""

from skipcast.app.store.table import Table

_FROM_QUEUED = """
    FROM episodes e LEFT JOIN originals o ON o.episode_id = e.id
    WHERE analysis_requested AND error IS NULL
        AND (state IN ('downloading', 'waiting') OR (state IS NULL AND position NOT NULL))
"""


class StatisticsTable(Table):
    def count_episodes(self, feed_id: str) -> int:
        return int(self._read_value("SELECT count(*) FROM episodes WHERE feed_id = ? AND position NOT NULL", feed_id))

    def get_latest_episode_dates(self) -> dict[str, float | None]:
        subquery = "SELECT max(published) FROM episodes WHERE feed_id = f.id AND position NOT NULL"
        return dict(self._db.execute(f"SELECT id, ({subquery}) FROM feeds f"))

    def count_subscriptions_by_listener(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT listener_id, count(*) FROM subscriptions GROUP BY 1"))

    def count_queued_episodes(self) -> int:
        return int(self._read_value(f"SELECT count(*) {_FROM_QUEUED}"))

    def list_queued_ids(self, limit: int) -> list[str]:
        return self._read_column(f"SELECT e.id {_FROM_QUEUED} ORDER BY published LIMIT ?", limit)

    def list_failed_ids(self, limit: int) -> list[str]:
        return self._read_column("SELECT id FROM episodes WHERE error NOT NULL ORDER BY published DESC LIMIT ?", limit)

    def get_savings(self) -> tuple[int, float]:
        """Return the number of served editions and the seconds cut, counting each listener's last revision only."""
        return tuple(self._db.execute("SELECT count(*), total(seconds) FROM savings").fetchone())
