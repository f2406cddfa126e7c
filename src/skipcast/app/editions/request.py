"""The listener, episode and revision that an audio URL names."""

from typing import NamedTuple

from skipcast.app.store.editions import EditionKey
from skipcast.app.store.episodes import Episode
from skipcast.app.store.listeners import Subscription


class EditionRequest(NamedTuple):
    subscription: Subscription
    episode: Episode
    revision: int

    @property
    def key(self) -> EditionKey:
        return EditionKey(self.subscription.listener.id, self.episode.id, self.revision)
