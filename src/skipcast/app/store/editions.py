import json
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from skipcast.app.store.table import Table
from skipcast.core.spans import Span
from skipcast.core.time_mapping import TimeMapping


class EditionPreference(NamedTuple):
    """A listener's most recent choice for an episode. Each revision has its own URL."""

    revision: int = 0
    uncut: bool = False


class ServedState(IntEnum):
    UNSERVED = 0  # Only prebuilt, so it may be rebuilt.
    PINNED = 1
    REPLACEABLE = 2  # Still resumable, but a new download gets the current exact edition.
    UNVERIFIED = 3  # The listener may hold other bytes, so a resume is rejected.


class EditionKey(NamedTuple):
    listener_id: str
    episode_id: str
    revision: int


class EditionRecord(NamedTuple):
    """One listener's edition. A served record outlives eviction, so that a resume request can be rejected."""

    listener_id: str
    episode_id: str
    revision: int
    original_id: str | None = None
    settings_key: str = ""
    served: ServedState = ServedState.UNSERVED
    etag: str = ""
    length: int = 0
    duration: float | None = None
    live: bool = False  # Whether `edition` is a serialised LiveCut that is incomplete.
    cuts: Sequence[Span] = ()
    time_mapping: TimeMapping | None = None  # None until all of a live edition's ads are known.
    edition: str = ""

    @property
    def key(self) -> EditionKey:
        return EditionKey(self.listener_id, self.episode_id, self.revision)


def parse_spans(spans_json: str) -> list[Span]:
    return list(map(Span._make, json.loads(spans_json)))


def parse_time_mapping(mapping_json: str | None) -> TimeMapping | None:
    if not mapping_json:
        return None
    fields = json.loads(mapping_json)
    return TimeMapping(fields.pop("duration"), **{name: list(map(Span._make, spans)) for name, spans in fields.items()})


class EditionTable(Table):
    def get_edition(self, listener_id: str, episode_id: str, revision: int) -> EditionRecord | None:
        query = "SELECT * FROM editions WHERE listener_id = ? AND episode_id = ? AND revision = ?"
        if not (row := self._db.execute(query, (listener_id, episode_id, revision)).fetchone()):
            return None
        record = EditionRecord(**row)
        return record._replace(cuts=parse_spans(row["cuts"]), time_mapping=parse_time_mapping(row["time_mapping"]))

    def save_edition(self, record: EditionRecord) -> None:
        """Save `record`, unless its listener, episode or original has been deleted concurrently."""
        time_mapping = record.time_mapping and json.dumps(record.time_mapping._asdict())
        row = record._asdict() | {"cuts": json.dumps(record.cuts), "time_mapping": time_mapping}
        query = f"""
            REPLACE INTO editions ({", ".join(row)}) SELECT {", ".join(f":{column}" for column in row)}
            WHERE :listener_id IN (SELECT id FROM listeners) AND :episode_id IN (SELECT id FROM episodes)
                AND (:original_id IS NULL OR :original_id IN (SELECT id FROM originals))
        """
        with self._db:
            self._db.execute(query, row)

    def update_edition(self, record: EditionRecord) -> None:
        """Save `record` with its stored `served` state, unless another edition is stored under its key."""
        if (stored_record := self.get_edition(*record.key)) and stored_record.etag == record.etag:
            self.save_edition(record._replace(served=stored_record.served))

    def has_served_edition(self, listener_id: str, episode_id: str) -> bool:
        query = "SELECT 1 FROM editions WHERE listener_id = ? AND episode_id = ? AND served"
        return bool(self._read_value(query, listener_id, episode_id))

    def mark_replaceable(self, record: EditionRecord) -> None:
        query = """
            UPDATE editions SET served = ?
            WHERE listener_id = ? AND episode_id = ? AND revision = ? AND etag = ? AND served = ?
        """
        self._write_rows(query, ServedState.REPLACEABLE, *record.key, record.etag, ServedState.PINNED)

    def get_preference(self, listener_id: str, episode_id: str) -> EditionPreference:
        query = "SELECT revision, uncut FROM edition_preferences WHERE listener_id = ? AND episode_id = ?"
        row = self._db.execute(query, (listener_id, episode_id)).fetchone()
        return EditionPreference(row["revision"], bool(row["uncut"])) if row else EditionPreference()

    def set_preference(self, listener_id: str, episode_id: str, preference: EditionPreference) -> None:
        """Store `preference`, and let it reach new downloads at the URLs of earlier revisions."""
        # An unverified edition must not become resumable, so it is detached from its original instead.
        release_query = f"""
            UPDATE editions SET served = max(served, {ServedState.REPLACEABLE}),
                original_id = iif(served = {ServedState.UNVERIFIED}, NULL, original_id)
            WHERE listener_id = ? AND episode_id = ? AND served
        """
        self._write_rows(release_query, listener_id, episode_id)
        query = "REPLACE INTO edition_preferences VALUES (?, ?, ?, ?)"
        self._write_rows(query, listener_id, episode_id, preference.revision, preference.uncut)

    def list_episode_ids_by_settings_key(self, settings_key: str, listener_id: str, feed_id: str) -> set[str]:
        query = """
            SELECT id FROM episodes JOIN editions ON episode_id = id
            WHERE settings_key = ? AND listener_id = ? AND feed_id = ?
        """
        return set(self._read_column(query, settings_key, listener_id, feed_id))

    def list_unbuilt_episode_ids(self) -> list[str]:
        """Return the ids of ready episodes for which some subscriber has no edition, newest first."""
        return self._read_column("""
            SELECT DISTINCT e.id FROM originals o
            CROSS JOIN episodes e ON e.id = o.episode_id
            CROSS JOIN subscriptions s ON s.feed_id = e.feed_id
            LEFT JOIN edition_preferences p ON p.listener_id = s.listener_id AND p.episode_id = e.id
            LEFT JOIN editions d ON d.listener_id = s.listener_id AND d.episode_id = e.id
                AND d.revision = coalesce(p.revision, 0)
            WHERE o.state = 'ready' AND d.etag IS NULL ORDER BY published DESC
        """)

    def invalidate_pins(self) -> None:
        """Reject every resume until a new download starts. A record with revision -1 covers each unserved episode."""
        update_query = """
            UPDATE editions SET served = ?, original_id = iif(live OR served = ?, NULL, original_id) WHERE served
        """
        insert_query = """
            INSERT INTO editions
                (listener_id, episode_id, revision, settings_key, served, etag, length, live, cuts, edition)
            SELECT listener_id, e.id, -1, 'unknown', ?, '', 0, 0, '[]', ''
            FROM subscriptions s JOIN episodes e USING (feed_id)
            WHERE NOT EXISTS (SELECT 1 FROM editions WHERE episode_id = e.id AND listener_id = s.listener_id AND served)
        """
        self._write_rows(update_query, ServedState.UNVERIFIED, ServedState.REPLACEABLE)
        self._write_rows(insert_query, ServedState.UNVERIFIED)

    def remove_unserved_editions(self, episode_id: str) -> None:
        self._write_rows("DELETE FROM editions WHERE episode_id = ? AND NOT served", episode_id)

    def remove_outdated_editions(self, listener_id: str, feed_id: str, settings_key: str) -> None:
        """Remove one subscription's unserved editions that were built with a different `settings_key`."""
        query = """
            DELETE FROM editions WHERE listener_id = ? AND NOT served AND settings_key != ?
                AND episode_id IN (
                    SELECT e.id FROM originals o CROSS JOIN episodes e ON e.id = o.episode_id WHERE feed_id = ?
                )
        """
        self._write_rows(query, listener_id, settings_key, feed_id)
