import json
import secrets
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Literal

import httpx2
from pydantic import BaseModel, ConfigDict, Field

from skipcast.app.rss import Channel
from skipcast.app.store.episodes import EpisodeTable
from skipcast.app.store.table import Table
from skipcast.app.store.templates import TemplateTable
from skipcast.core.evidence import PAID_KINDS, Kind
from skipcast.core.settings import Minutes


class Options(BaseModel):
    """The per-feed options that an operator can set."""

    model_config = ConfigDict(extra="forbid")

    prefetch: int = Field(default=1, ge=0, le=100, description="The number of newest episodes to analyse in advance.")
    mtbfp: Minutes | None = Field(
        default=None, description="The mean time between false cuts in minutes, or null to use the server's setting."
    )
    kinds: tuple[Kind, ...] = Field(default=PAID_KINDS, description="The ad kinds to cut. An empty list disables cuts.")
    treatment: Literal["cut", "tone", "chapters"] = Field(
        default="cut", description="Whether ads are cut, replaced by a short tone, or marked as skippable chapters."
    )
    ready_only: bool = Field(default=False, description="Whether to list episodes only when ready, in date order.")
    other_languages: bool = Field(default=False, description="Whether to also cut ads that are not in English.")
    user_agent: str | None = Field(default=None, pattern=r"^[!-~]([ -~]{0,200}[!-~])?$")


@dataclass
class Feed:
    url: str
    options: Options
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    former_urls: list[str] = field(default_factory=list)
    title: str = ""
    author: str = ""
    cover_url: str = ""  # The publisher's URL, which may contain credentials.
    digest: str = ""
    etag: str | None = None
    last_modified: str | None = None
    checked_at: float = 0
    failures: int = 0
    retry_after_seconds: float = 0  # The delay after `checked_at` that the host requested.
    error: str | None = None  # Why the last poll failed or, if `failures` is 0, what it omitted.
    changes: int = 0  # Incremented by triggers whenever the rendered feed would change.

    @property
    def host(self) -> str:
        return httpx2.URL(self.url).host

    def add_notice(self, message: str) -> None:
        """Append `message` to `error`, and clear `digest` so that the next poll reevaluates the document."""
        self.error, self.digest = f"{self.error or ''} {message}".lstrip(), ""


class FeedTable(Table):
    def list_feeds(self) -> list[Feed]:
        return list(self._select_feeds("1 ORDER BY title COLLATE NOCASE"))

    def get_feed(self, feed_id: str) -> Feed | None:
        return next(self._select_feeds("id = ?", feed_id), None)

    def get_feed_by_url(self, url: str) -> Feed | None:
        condition = "url = ?1 OR (former_urls != '[]' AND ?1 IN (SELECT value FROM json_each(former_urls)))"
        return next(self._select_feeds(condition, url), None)

    def save_feed(self, feed: Feed, channel: Channel | None = None, is_new: bool = False) -> None:
        """Save `feed` and `channel` in one transaction. Do nothing if the feed was removed during the poll."""
        episode_table, template_table = EpisodeTable(self._db), TemplateTable(self._db)
        if channel:
            episode_table.stage_items(feed.id, feed.url, channel.items)
            template_table.stage_items(channel)
        row = asdict(feed) | {"options": feed.options.model_dump_json(), "former_urls": json.dumps(feed.former_urls)}
        assignments = ", ".join(f"{column} = :{column}" for column in row if column not in ("id", "options", "changes"))
        insert_query = f"INSERT INTO feeds ({', '.join(row)}) VALUES ({', '.join(f':{column}' for column in row)})"
        update_query = f"UPDATE feeds SET {assignments} WHERE id = :id"
        with self._db:
            if self._db.execute(insert_query if is_new else update_query, row).rowcount and channel:
                template_table.apply_staged_templates(feed.id, channel.template)
                episode_table.apply_staged_episodes(feed.id, held_since=None if is_new else time.time())

    def set_options(self, feed: Feed) -> None:
        self._write_rows("UPDATE feeds SET options = ? WHERE id = ?", feed.options.model_dump_json(), feed.id)

    def remove_feed(self, feed: Feed) -> None:
        self._write_rows("DELETE FROM feeds WHERE id = ?", feed.id)

    def _select_feeds(self, condition: str, *parameters: object) -> Iterator[Feed]:
        for row in map(dict, self._db.execute(f"SELECT * FROM feeds WHERE {condition}", parameters)):
            options = Options.model_validate_json(row.pop("options"))
            yield Feed(options=options, former_urls=json.loads(row.pop("former_urls")), **row)
