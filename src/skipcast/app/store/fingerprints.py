import json
import secrets
import time
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from skipcast.app.store.table import Table
from skipcast.core.evidence import Kind
from skipcast.core.spans import Span

RecordingRole = Literal["episode", "spot", "correction"]


class Recording(NamedTuple):
    """A span of an original whose fingerprint workers search for."""

    role: RecordingRole
    span: Span
    episode_id: str | None = None  # For role "episode".
    ads: tuple[Span, ...] = ()  # The confident cuts, for role "episode".
    kind: Kind | None = None  # For role "spot".
    correction_id: str | None = None


class FingerprintTable(Table):
    def get_recording(self, recording_id: int) -> Recording | None:
        query = "SELECT role, start, end, episode_id, ads, kind, correction_id FROM recordings WHERE id = ?"
        for role, start, end, episode_id, ads_json, kind, correction_id in self._db.execute(query, (recording_id,)):
            ad_spans = tuple(Span(*ad) for ad in json.loads(ads_json))
            return Recording(role, Span(start, end), episode_id, ad_spans, kind, correction_id)
        return None

    def list_ids(self) -> list[int]:
        return self._read_column("SELECT recording_id FROM recording_fingerprints")

    def iter_fingerprints(self, recording_ids: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        for recording_id in recording_ids:
            yield from self._db.execute("SELECT * FROM recording_fingerprints WHERE recording_id = ?", (recording_id,))

    def is_private(self, recording_id: int) -> bool:
        query = "SELECT 1 FROM recordings r JOIN corrections c ON c.id = correction_id WHERE r.id = ? AND NOT shared"
        return bool(self._read_value(query, recording_id))

    def has_correction(self, correction_id: str) -> bool:
        return bool(self._read_value("SELECT 1 FROM recordings WHERE correction_id = ?", correction_id))

    def add_recording(self, recording: Recording, fingerprint: bytes) -> None:
        recording_id = secrets.randbits(53)  # Random, so that a new database does not reuse ids cached by workers.
        role, span, episode_id, ads, kind, correction_id = recording
        row = recording_id, role, *span, episode_id, json.dumps(ads), kind, correction_id, time.time()
        with self._db:
            self._db.execute("DELETE FROM recordings WHERE episode_id = ?", (episode_id,))
            self._db.execute("INSERT INTO recordings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            self._db.execute("INSERT INTO recording_fingerprints VALUES (?, ?)", (recording_id, fingerprint))

    def record_matches(self, original_id: str, recording_ids: Iterable[int]) -> None:
        with self._db:
            for recording_id in recording_ids:
                query = "INSERT OR IGNORE INTO recording_matches SELECT ?, id FROM recordings WHERE id = ?"
                self._db.execute(query, (original_id, recording_id))
                query = "UPDATE recordings SET matched_at = ? WHERE id = ? AND role = 'spot'"
                self._db.execute(query, (time.time(), recording_id))

    def list_matching_episode_ids(self, correction_id: str) -> list[str]:
        """Return the ids of the episodes that matched the fingerprint of `correction_id`."""
        query = """
            SELECT o.episode_id FROM recordings r JOIN recording_matches ON recording_id = r.id
            JOIN originals o ON o.id = original_id WHERE correction_id = ?
        """
        return self._read_column(query, correction_id)

    def evict_excess_recordings(self, role: RecordingRole, max_count: int, max_total_seconds: float) -> None:
        """Delete the least recently matched fingerprints in excess of `max_count` or `max_total_seconds`.

        Existing matches stay valid.
        """
        query = """
            SELECT id FROM (
                SELECT id, row_number() OVER newest AS recency, sum(end - start) OVER newest AS total
                FROM recordings WHERE role = ? WINDOW newest AS (ORDER BY matched_at DESC, id)
            ) WHERE recency > ? OR total > ?
        """
        with self._db:
            rows = self._db.execute(query, (role, max_count, max_total_seconds)).fetchall()
            self._db.executemany("DELETE FROM recording_fingerprints WHERE recording_id = ?", rows)
            query = "DELETE FROM recordings WHERE id = ? AND id NOT IN (SELECT recording_id FROM recording_matches)"
            self._db.executemany(query, rows)
