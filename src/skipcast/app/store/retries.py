"""Failure counts and retry backoff for downloads and analyses."""

import time

from skipcast.app.store.table import Table

MAX_DOUBLING_SECONDS = 45.0  # The retry delay doubles up to this limit.
BACKOFF_RATIO = 0.1  # The delay is at least this fraction of the time since the first failure.
MAX_DELAY_SECONDS = 24 * 3600.0


class RetryTable(Table):
    def record_failure(self, episode_id: str, error: str | None, retry_after: float = 0) -> None:
        query = """
            UPDATE episodes SET error = ?2, failures = failures + 1,
                failing_since = coalesce(failing_since, ?3),
                retry_at = ?3 + min(?7, max(
                    ?4, min(2 << min(failures, 8), ?5), ?6 * (?3 - coalesce(failing_since, ?3))
                ))
            WHERE id = ?1
        """
        backoff_parameters = MAX_DOUBLING_SECONDS, BACKOFF_RATIO, MAX_DELAY_SECONDS
        self._write_rows(query, episode_id, error, time.time(), retry_after, *backoff_parameters)

    def clear_failures(self, episode_id: str) -> None:
        query = """
            UPDATE episodes SET error = NULL, failures = 0, failing_since = NULL, retry_at = 0
            WHERE id = ? AND failures
        """
        self._write_rows(query, episode_id)

    def list_failing_episode_ids(self) -> list[str]:
        """Return the ids of failed episodes whose analysis is requested and that are still in their feed."""
        query = "SELECT id FROM episodes WHERE error NOT NULL AND analysis_requested AND position NOT NULL"
        return self._read_column(query)
