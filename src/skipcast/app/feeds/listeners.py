"""Manages listeners and their sets of subscriptions."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from skipcast.app.feeds.subscriptions import SubscriptionService
from skipcast.app.http.urls import SubscriptionUrls, get_combined_feed_url
from skipcast.app.runtime.errors import require_resource
from skipcast.app.store import Store
from skipcast.app.store.listeners import Listener, ValidListenerName
from skipcast.core.evidence import Kind


class KindChoice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kinds: tuple[Kind, ...] | None = Field(default=None, description="Ad kinds to cut; null uses each feed's.")


class NewListener(KindChoice):
    name: ValidListenerName


class ListenerView(NewListener):
    id: str
    feed_url: str = Field(description="The URL of the listener's combined feed.")
    feeds: dict[str, str] = Field(description="The listener's feed URLs, keyed by feed id.")


class ListenerChange(KindChoice):
    feeds: set[Annotated[str, Field(max_length=100)]] | None = Field(
        default=None, description="The ids of all the listener's feeds."
    )


@dataclass(frozen=True)
class ListenerService:
    store: Store
    subscriptions: SubscriptionService

    def list_listeners(self) -> list[Listener]:
        return self.store.listeners.list_listeners()

    def get_listener(self, listener_id: str) -> Listener:
        return require_resource(self.store.listeners.get_listener(listener_id), "listener")

    def get_view(self, listener_id: str, base_url: str) -> ListenerView:
        listener = self.get_listener(listener_id)
        subscriptions = self.subscriptions.list_subscriptions(listener)
        return ListenerView(
            id=listener.id,
            name=listener.name,
            kinds=listener.kinds,
            feed_url=get_combined_feed_url(base_url, listener),
            feeds={
                subscription.feed.id: SubscriptionUrls(base_url, subscription).feed_url
                for subscription in subscriptions
            },
        )

    def find_listener_by_token(self, token: str) -> Listener | None:
        return self.store.listeners.get_listener_by_token(token)

    def ensure_listener(self, name: str) -> Listener:
        return self.store.listeners.get_or_create_listener(name)

    def count_subscriptions(self) -> dict[str, int]:
        """Return the number of feeds for each listener id."""
        return self.store.statistics.count_subscriptions_by_listener()

    def update_listener(self, listener_id: str, listener_change: ListenerChange) -> None:
        """Apply the fields of `listener_change` that are set. Served editions are unaffected."""
        listener = self.get_listener(listener_id)
        if listener_change.feeds is not None:
            self._replace_feeds(listener, listener_change.feeds)
        if "kinds" in listener_change.model_fields_set:
            self.store.listeners.set_kinds(listener, listener_change.kinds)
            for subscription in self.subscriptions.list_subscriptions(listener):
                self.subscriptions.prebuilder.invalidate_subscription(subscription)

    def revoke_tokens(self, listener_id: str) -> None:
        self.store.listeners.rotate_tokens(self.get_listener(listener_id))

    def remove_listener(self, listener_id: str) -> None:
        self.store.listeners.remove_listener(self.get_listener(listener_id))

    def _replace_feeds(self, listener: Listener, feed_ids: set[str]) -> None:
        current_ids = {subscription.feed.id for subscription in self.subscriptions.list_subscriptions(listener)}
        for feed in list(map(self.subscriptions.get_feed, feed_ids - current_ids)):  # Validates all ids first.
            self.subscriptions.add_subscription(feed, listener)
        for feed_id in current_ids - feed_ids:
            self.subscriptions.remove_subscription(feed_id, listener)
