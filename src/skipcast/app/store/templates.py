import json
from collections.abc import Collection, Iterator

from skipcast.app.rss import Channel, Extras, FeedTemplate, ItemTemplate
from skipcast.app.runtime.errors import require_resource
from skipcast.app.store.table import Table


class TemplateTable(Table):
    """The last valid document of each feed, with placeholders for per-listener values."""

    def get_template(self, feed_id: str) -> FeedTemplate:
        query = "SELECT head, tail, secrets, public_cover FROM templates WHERE feed_id = ?"
        head, tail, secrets_json, public_cover_url = require_resource(
            self._db.execute(query, (feed_id,)).fetchone(), "feed"
        )
        return FeedTemplate(head, tail, json.loads(secrets_json), public_cover_url)

    def read_item_templates(self, feed_id: str, positions: Collection[int]) -> Iterator[ItemTemplate]:
        query = """
            SELECT position, xml, extras FROM bodies
            WHERE feed_id = ? AND position IN (SELECT value FROM json_each(?)) ORDER BY position
        """
        return map(ItemTemplate._make, self._db.execute(query, (feed_id, json.dumps(list(positions)))))

    def get_extras(self, episode_id: str) -> Extras:
        query = "SELECT extras FROM episodes JOIN bodies USING (feed_id, position) WHERE id = ?"
        return Extras.model_validate_json(self._read_value(query, episode_id) or "{}")

    def stage_items(self, channel: Channel) -> None:
        self._stage_rows("staged_bodies", ("position", "xml", "extras"), channel.item_templates)

    def apply_staged_templates(self, feed_id: str, template: FeedTemplate) -> None:
        """Replace the feed's templates, within the caller's transaction."""
        column_values = (
            feed_id,
            template.head,
            template.tail,
            json.dumps(template.secret_patterns),
            template.public_cover_url,
        )
        self._db.execute("REPLACE INTO templates VALUES (?, ?, ?, ?, ?)", column_values)
        self._db.execute("DELETE FROM bodies WHERE feed_id = ?", (feed_id,))
        self._db.execute("INSERT INTO bodies SELECT ?, position, xml, extras FROM staged_bodies", (feed_id,))
