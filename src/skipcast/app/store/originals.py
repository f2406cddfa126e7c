import secrets
import time
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from skipcast.app.store.table import Table
from skipcast.detection.overrides import Override

OriginalState = Literal["downloading", "waiting", "ready", "failed"]

_OVERRIDE_LIST = TypeAdapter(list[Override])


class OriginalUsage(NamedTuple):
    id: str
    episode_id: str
    feed_id: str
    used_at: float
    was_played: bool
    is_queued: bool
    is_corrected: bool


class OriginalTable(Table):
    def create_original(self, episode_id: str) -> str:
        original_id = secrets.token_hex(12)
        query = "INSERT INTO originals (id, episode_id, state) VALUES (?, ?, 'downloading')"
        self._write_rows(query, original_id, episode_id)
        return original_id

    def list_ids(self) -> set[str]:
        return set(self._read_column("SELECT id FROM originals"))

    def list_downloading_originals(self) -> dict[str, str]:
        """Return the episode id for each original whose download is incomplete."""
        return dict(self._db.execute("SELECT id, episode_id FROM originals WHERE state = 'downloading'"))

    def list_failed_originals(self) -> dict[str, str]:
        """Return the episode id for each original whose decoding or analysis failed."""
        return dict(self._db.execute("SELECT id, episode_id FROM originals WHERE state = 'failed'"))

    def list_waiting_episode_ids(self, limit: int) -> list[str]:
        """Return up to `limit` ids of downloaded episodes whose analysis is requested, oldest first."""
        query = """
            SELECT episode_id FROM originals JOIN episodes e ON e.id = episode_id
            WHERE state = 'waiting' AND analysis_requested ORDER BY attempts, published LIMIT ?
        """
        return self._read_column(query, limit)

    def list_usage_records(self) -> list[OriginalUsage]:
        query = """
            SELECT o.id, e.id, feed_id, used_at, played, analysis_requested AND state = 'waiting',
                e.id IN (SELECT episode_id FROM corrections)
            FROM originals o JOIN episodes e ON e.id = episode_id
        """
        return list(map(OriginalUsage._make, self._db.execute(query)))

    def get_sha256(self, original_id: str) -> str | None:
        sha256: str | None = self._read_value("SELECT sha256 FROM originals WHERE id = ?", original_id)
        return sha256

    def set_sha256(self, original_id: str, sha256: str) -> None:
        self._write_rows("UPDATE originals SET sha256 = ? WHERE id = ?", sha256, original_id)

    def set_state(self, original_id: str, state: OriginalState) -> None:
        query = "UPDATE originals SET state = ?1, attempts = iif(?1 = 'failed', attempts, 0) WHERE id = ?2"
        self._write_rows(query, state, original_id)

    def increment_attempts(self, original_id: str) -> int:
        query = "UPDATE originals SET attempts = attempts + 1 WHERE id = ? RETURNING attempts"
        with self._db:
            return self._read_value(query, original_id) or 0

    def reset_attempts(self, original_id: str) -> None:
        self._write_rows("UPDATE originals SET attempts = 0 WHERE id = ? AND attempts", original_id)

    def get_markers(self, original_id: str) -> list[Override]:
        return _OVERRIDE_LIST.validate_json(self._read_value("SELECT markers FROM originals WHERE id = ?", original_id))

    def set_markers(self, original_id: str, markers: list[Override]) -> None:
        query = "UPDATE originals SET markers = ? WHERE id = ?"
        self._write_rows(query, _OVERRIDE_LIST.dump_json(markers).decode(), original_id)

    def mark_original_played(self, original_id: str) -> None:
        """Update `used_at` at most once a minute, since a player sends many requests."""
        query = "UPDATE originals SET played = 1, used_at = ?2 WHERE id = ?1 AND (NOT played OR used_at < ?2 - 60)"
        self._write_rows(query, original_id, time.time())

    def remove_original(self, original_id: str) -> None:
        """Delete `original_id`. Keep its served edition records, so that a resume request can be rejected."""
        with self._db:
            self._db.execute("DELETE FROM editions WHERE original_id = ? AND NOT served", (original_id,))
            self._db.execute("UPDATE editions SET edition = '' WHERE original_id = ?", (original_id,))
            self._db.execute("DELETE FROM originals WHERE id = ?", (original_id,))
