import json
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from sqlite3 import Row
from typing import NamedTuple

from skipcast.app.rss import Item, get_public_guid, match_episodes
from skipcast.app.store.editions import EditionPreference, parse_spans
from skipcast.app.store.originals import OriginalState
from skipcast.app.store.table import Table
from skipcast.core.chapters import FeedChapter
from skipcast.core.spans import Span

_COLUMNS = "e.id, feed_id, guid, item, analysis_requested, error, o.id, state"
_WITH_ORIGINAL = "episodes e LEFT JOIN originals o ON o.episode_id = e.id"
_IS_LISTED = "held_since IS NULL AND (shown OR video OR NOT json_extract(options, '$.ready_only'))"
_WITH_EDITION = f"""{_WITH_ORIGINAL}
    LEFT JOIN edition_preferences p ON p.listener_id = ?1 AND p.episode_id = e.id
    LEFT JOIN editions d ON d.listener_id = ?1 AND d.episode_id = e.id AND d.revision = coalesce(p.revision, 0)
"""


@dataclass(frozen=True)
class Episode:
    id: str
    feed_id: str
    guid: str
    item: Item
    analysis_requested: bool
    error: str | None
    original_id: str | None
    state: OriginalState | None


class ListenerEpisode(NamedTuple):
    episode: Episode
    preference: EditionPreference
    cuts: list[Span] | None  # None until the listener has a finished edition.


class ListingRow(NamedTuple):
    """The values needed to render one episode in one listener's feed."""

    id: str
    guid: str
    published: float | None
    video: bool
    is_listed: bool
    analysis_requested: bool
    shown: bool
    is_processed: bool
    revision: int
    length: int | None
    duration: float | None
    time_mapping: str | None  # JSON. Kept after eviction, since the listener still has the download.
    analysed_original_id: str | None


class EpisodeTable(Table):
    def get_episode(self, episode_id: str) -> Episode | None:
        return next(self._select_episodes("e.id = ?", episode_id), None)

    def get_listener_episode(self, episode_id: str, listener_id: str | None) -> ListenerEpisode | None:
        return next(self._select_listener_episodes("e.id = ?2", listener_id, episode_id), None)

    def list_listener_episodes(
        self, feed_id: str, listener_id: str | None, offset: int, limit: int | None
    ) -> Iterator[ListenerEpisode]:
        """Return up to `limit` of the feed's current episodes from `offset`, newest first."""
        condition = "feed_id = ?2 AND position NOT NULL ORDER BY published DESC, position LIMIT ?3 OFFSET ?4"
        return self._select_listener_episodes(condition, listener_id, feed_id, limit or -1, offset)

    def list_newest_ids(self, feed_id: str, limit: int = -1, audio_only: bool = False) -> list[str]:
        query = """
            SELECT id FROM episodes WHERE feed_id = ? AND position NOT NULL AND NOT (? AND video)
            ORDER BY published DESC, position LIMIT ?
        """
        return self._read_column(query, feed_id, audio_only, limit)

    def get_current_items(self, feed_id: str) -> dict[str, Item]:
        """Map the id of each episode that the feed currently lists to its item."""
        episodes = self._select_episodes("feed_id = ? AND position NOT NULL", feed_id)
        return {episode.id: episode.item for episode in episodes}

    def get_next_download(self) -> Episode | None:
        condition = "analysis_requested AND o.id IS NULL AND position NOT NULL AND retry_at <= ?"
        return next(self._select_episodes(f"{condition} ORDER BY published LIMIT 1", time.time()), None)

    def list_labelled_episodes(self) -> list[Episode]:
        """Return the ready episodes that have a marker or a shared correction."""
        condition = "state = 'ready' AND (markers != '[]' OR e.id IN (SELECT episode_id FROM corrections WHERE shared))"
        return list(self._select_episodes(condition))

    def get_show_key(self, episode_id: str) -> str | None:
        """Return the lowercase feed title, which is usually equal for a show's public and private feeds."""
        query = "SELECT lower(title) FROM feeds JOIN episodes e ON feeds.id = feed_id WHERE e.id = ?"
        title: str | None = self._read_value(query, episode_id)
        return title

    def list_listing_rows(self, feed_id: str, listener_id: str) -> list[ListingRow]:
        """Return one row for each item of the feed document, in document order."""
        query = f"""
            SELECT e.id, guid, published, video, {_IS_LISTED}, analysis_requested, shown,
                state IS 'ready' OR e.error NOT NULL OR d.original_id NOT NULL,
                coalesce(p.revision, 0), iif(d.original_id = o.id, d.length, NULL),
                iif(d.original_id = o.id, d.duration, NULL), time_mapping,
                iif(d.original_id = o.id AND state = 'ready' AND time_mapping NOT NULL, o.id, NULL)
            FROM {_WITH_EDITION} JOIN feeds f ON f.id = feed_id
            WHERE feed_id = ?2 AND position NOT NULL ORDER BY position
        """
        return list(map(ListingRow._make, self._db.execute(query, (listener_id, feed_id))))

    def list_newest_positions(self, listener_id: str, limit: int) -> list[tuple[str, int]]:
        """Return the feed id and position of the newest `limit` episodes in the feeds of `listener_id`."""
        query = f"""
            SELECT feed_id, position FROM subscriptions JOIN feeds f ON f.id = feed_id JOIN episodes USING (feed_id)
            WHERE listener_id = ? AND position NOT NULL AND {_IS_LISTED}
            ORDER BY published DESC, position LIMIT ?
        """
        return list(self._db.execute(query, (listener_id, limit)))

    def get_chapters(self, episode_id: str) -> list[FeedChapter]:
        """Return the feed chapters that were stored at the last download of `episode_id`."""
        chapters_json = self._read_value("SELECT chapters FROM episodes WHERE id = ?", episode_id)
        return list(map(FeedChapter._make, json.loads(chapters_json or "[]")))

    def set_chapters(self, episode_id: str, chapters: list[FeedChapter]) -> None:
        self._write_rows("UPDATE episodes SET chapters = ? WHERE id = ?", json.dumps(chapters), episode_id)

    def stage_items(self, feed_id: str, feed_url: str, items: Sequence[Item]) -> None:
        """Match `items` to the feed's stored episodes, and stage their rows. No write lock is held."""
        stored_items = {episode.id: episode.item for episode in self._select_episodes("feed_id = ?", feed_id)}
        rows = []
        for position, (stored_id, item) in enumerate(zip(match_episodes(stored_items, items), items, strict=True)):
            episode_id, guid = (stored_id, "") if stored_id else (secrets.token_hex(8), get_public_guid(item, feed_url))
            rows.append((episode_id, guid, position, item.published, item.video, json.dumps(vars(item))))
        self._stage_rows("staged_episodes", ("id", "guid", "position", "published", "video", "item"), rows)

    def apply_staged_episodes(self, feed_id: str, held_since: float | None) -> None:
        """Upsert the staged rows of `feed_id` in the caller's transaction. `held_since` applies to new rows only."""
        self._db.execute("UPDATE episodes SET position = NULL WHERE feed_id = ?", (feed_id,))
        query = """
            INSERT INTO episodes (feed_id, held_since, id, guid, position, published, video, item)
            SELECT ?, ?, * FROM staged_episodes WHERE true
            ON CONFLICT DO UPDATE SET position = excluded.position, published = excluded.published,
                video = excluded.video, item = excluded.item
        """
        self._db.execute(query, (feed_id, held_since))

    def request_analysis(self, episode_id: str) -> None:
        self._write_rows("UPDATE episodes SET explicitly_requested = 1 WHERE id = ?", episode_id)

    def request_prefetch(self, episode_ids: Iterable[str]) -> None:
        with self._db:
            self._db.executemany("UPDATE episodes SET prefetch_requested = 1 WHERE id = ?", zip(episode_ids))

    def cancel_prefetch(self, feed_id: str, excluded_ids: list[str]) -> None:
        """Cancel the feed's prefetches that have not started, except those of `excluded_ids`."""
        query = """
            UPDATE episodes SET prefetch_requested = 0 WHERE analysis_requested AND +feed_id = ?
                AND id NOT IN (SELECT value FROM json_each(?)) AND id NOT IN (SELECT episode_id FROM originals)
        """
        self._write_rows(query, feed_id, json.dumps(excluded_ids))

    def cancel_analysis(self, episode_id: str) -> None:
        query = "UPDATE episodes SET explicitly_requested = 0, prefetch_requested = 0 WHERE id = ?"
        self._write_rows(query, episode_id)

    def is_analysis_requested(self, episode_id: str) -> bool:
        return bool(self._read_value("SELECT analysis_requested FROM episodes WHERE id = ?", episode_id))

    def mark_episodes_shown(self, episode_ids: Iterable[str]) -> None:
        with self._db:
            self._db.executemany("UPDATE episodes SET shown = 1 WHERE id = ?", zip(episode_ids))

    def _select_episodes(self, condition: str, *parameters: object) -> Iterator[Episode]:
        query = f"SELECT {_COLUMNS} FROM {_WITH_ORIGINAL} WHERE {condition}"
        return map(_parse_episode, self._db.execute(query, parameters))

    def _select_listener_episodes(self, condition: str, *parameters: object) -> Iterator[ListenerEpisode]:
        query = f"SELECT {_COLUMNS}, p.revision, uncut, cuts, live FROM {_WITH_EDITION} WHERE {condition}"
        for row in self._db.execute(query, parameters):
            cuts = parse_spans(row["cuts"]) if row["cuts"] and not row["live"] else None
            preference = EditionPreference(row["revision"] or 0, bool(row["uncut"]))
            yield ListenerEpisode(_parse_episode(row), preference, cuts)


def _parse_episode(row: Row) -> Episode:
    return Episode(row[0], row[1], row[2], Item(**json.loads(row[3])), bool(row[4]), row[5], row[6], row[7])
