import json
from collections.abc import Sequence
from typing import NamedTuple

from skipcast.app.store.table import Table
from skipcast.reporting.records import AiredAd, Programme

_FROM_READY = """
    FROM originals o
    CROSS JOIN episodes e ON e.id = o.episode_id
    CROSS JOIN feeds f ON f.id = e.feed_id
    LEFT JOIN airings a ON a.episode_id = e.id
    WHERE o.state = 'ready'
"""
_SETTINGS_KEY = "json_array(o.id, coalesce(json_extract(f.options, '$.mtbfp'), ?1), ?2)"


class AiringSettings(NamedTuple):
    """The inputs to ad naming, other than the original and the feed's options."""

    mtbfp: float
    gazetteer_version: str


class AiringRow(NamedTuple):
    """A row with `ads` still as JSON, so that it can be parsed in a worker thread."""

    id: str
    show: str
    title: str
    duration: float
    ads: str
    published: float | None

    def to_programme(self) -> Programme:
        ads = list(map(AiredAd._make, json.loads(self.ads)))
        return Programme(self.id, self.show, self.title, self.duration, ads, self.published)


class AiringTable(Table):
    def list_outdated_ids(self, settings: AiringSettings) -> list[str]:
        """Return the ids of ready episodes whose row is missing or does not match `settings`, newest first."""
        query = f"SELECT e.id {_FROM_READY} AND a.settings_key IS NOT {_SETTINGS_KEY} ORDER BY published DESC"
        return self._read_column(query, *settings)

    def save_airings(self, episode_id: str, settings: AiringSettings, duration: float, ads: Sequence[AiredAd]) -> None:
        query = f"REPLACE INTO airings SELECT e.id, {_SETTINGS_KEY}, ?3, ?4 {_FROM_READY} AND o.episode_id = ?5"
        self._write_rows(query, *settings, duration, json.dumps(ads), episode_id)

    def invalidate_airings(self, episode_id: str) -> None:
        self._write_rows("UPDATE airings SET settings_key = NULL WHERE episode_id = ?", episode_id)

    def list_rows(
        self, feed_id: str | None, published_since: float | None, published_before: float | None
    ) -> list[AiringRow]:
        query = """
            SELECT e.id, f.title, json_extract(item, '$.title'), duration, ads, published
            FROM airings a CROSS JOIN episodes e ON e.id = a.episode_id CROSS JOIN feeds f ON f.id = e.feed_id
            WHERE (?1 IS NULL OR f.id = ?1)
                AND (?2 IS NULL OR published >= ?2) AND (?3 IS NULL OR published < ?3)
            ORDER BY published DESC
        """
        return list(map(AiringRow._make, self._db.execute(query, (feed_id, published_since, published_before))))
