import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated

from pydantic import Field

from skipcast.app.store.feeds import Feed, FeedTable
from skipcast.app.store.table import Table
from skipcast.core.evidence import Kind

DEFAULT_LISTENER_NAME = ""

ValidListenerName = Annotated[str, Field(max_length=100, pattern=r"^[^\x00-\x1f\uFFFE\uFFFF]*$")]  # Valid in XML.


@dataclass(frozen=True)
class Listener:
    id: str
    name: str
    token: str  # Part of the combined feed's URL.
    kinds: tuple[Kind, ...] | None  # If None, each feed's `kinds` option applies.


@dataclass(frozen=True)
class Subscription:
    token: str  # Part of this listener's URLs for this feed.
    feed: Feed
    listener: Listener

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """The ad kinds to cut. `listener.kinds` overrides the feed's `kinds` option unless that option is empty."""
        feed_kinds, listener_kinds = self.feed.options.kinds, self.listener.kinds
        return listener_kinds if feed_kinds and listener_kinds is not None else feed_kinds


class ListenerTable(Table):
    def list_listeners(self) -> list[Listener]:
        return list(self._select_listeners("1 ORDER BY rowid"))

    def get_listener(self, listener_id: str) -> Listener | None:
        return next(self._select_listeners("id = ?", listener_id), None)

    def get_listener_by_token(self, token: str) -> Listener | None:
        return next(self._select_listeners("token = ?", token), None)

    def get_or_create_listener(self, name: str) -> Listener:
        query = "INSERT OR IGNORE INTO listeners VALUES (?, ?, ?, NULL)"
        self._write_rows(query, secrets.token_hex(6), name, _generate_token())
        return next(self._select_listeners("name = ?", name))

    def set_kinds(self, listener: Listener, kinds: tuple[Kind, ...] | None) -> None:
        kinds_json = None if kinds is None else json.dumps(kinds)
        self._write_rows("UPDATE listeners SET kinds = ? WHERE id = ?", kinds_json, listener.id)

    def rotate_tokens(self, listener: Listener) -> None:
        """Replace the tokens of `listener` and their subscriptions, which invalidates their URLs."""
        with self._db:
            self._db.execute("UPDATE listeners SET token = ? WHERE id = ?", (_generate_token(), listener.id))
            rows = [(_generate_token(), subscription.token) for subscription in self.list_subscriptions(listener)]
            self._db.executemany("UPDATE subscriptions SET token = ? WHERE token = ?", rows)

    def remove_listener(self, listener: Listener) -> None:
        self._write_rows("DELETE FROM listeners WHERE id = ?", listener.id)

    def add_subscription(self, feed: Feed, listener: Listener) -> Subscription:
        self._write_rows(
            "INSERT OR IGNORE INTO subscriptions VALUES (?, ?, ?)", _generate_token(), feed.id, listener.id
        )
        return next(self._select_subscriptions("feed_id = ? AND listener_id = ?", feed.id, listener.id))

    def remove_subscription(self, subscription: Subscription) -> None:
        self._write_rows("DELETE FROM subscriptions WHERE token = ?", subscription.token)

    def get_subscription(self, token: str) -> Subscription | None:
        return next(self._select_subscriptions("token = ?", token), None)

    def list_subscriptions(self, listener: Listener) -> list[Subscription]:
        return list(self._select_subscriptions("listener_id = ?", listener.id))

    def list_feed_subscriptions(self, feed_id: str) -> list[Subscription]:
        return list(self._select_subscriptions("feed_id = ?", feed_id))

    def get_oldest_subscription(self, feed: Feed) -> Subscription | None:
        return next(self._select_subscriptions("feed_id = ?", feed.id), None)

    def _select_listeners(self, condition: str, *parameters: object) -> Iterator[Listener]:
        for row in self._db.execute(f"SELECT * FROM listeners WHERE {condition}", parameters):
            yield Listener(row["id"], row["name"], row["token"], row["kinds"] and tuple(json.loads(row["kinds"])))

    def _select_subscriptions(self, condition: str, *parameters: object) -> Iterator[Subscription]:
        query = f"SELECT * FROM subscriptions WHERE {condition} ORDER BY rowid"
        get_feed = cache(FeedTable(self._db).get_feed)
        for token, feed_id, listener_id in self._db.execute(query, parameters):
            if (feed := get_feed(feed_id)) and (listener := self.get_listener(listener_id)):
                yield Subscription(token, feed, listener)


def _generate_token() -> str:
    return secrets.token_urlsafe(18)
