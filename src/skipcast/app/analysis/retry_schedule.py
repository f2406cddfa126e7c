"""Decides when a failed analysis is retried. The schedule is in memory, so a restart retries each one at once."""

import math
from time import monotonic

from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.store import Store
from skipcast.app.store.retries import MAX_DELAY_SECONDS
from skipcast.audio.mp3 import is_mp3

FIRST_DELAY_SECONDS = 30


class RetrySchedule:
    def __init__(self, store: Store, originals: OriginalRepository) -> None:
        self._store = store
        # By original id. A file that is not an MP3 failed to decode, so no worker can analyse it.
        self._retry_times = {
            original_id: -math.inf
            for original_id in store.originals.list_failed_originals()
            if is_mp3(originals.get_path(original_id))
        }

    def schedule_retry(self, original_id: str, retry_count: int) -> None:
        """Set the retry time of `original_id`. The delay doubles with each of the `retry_count` earlier retries."""
        self._retry_times[original_id] = monotonic() + min(FIRST_DELAY_SECONDS << retry_count, MAX_DELAY_SECONDS)

    def list_due_episode_ids(self) -> list[str]:
        return [
            episode_id
            for original_id, episode_id in self._store.originals.list_failed_originals().items()
            if self._retry_times.get(original_id, math.inf) <= monotonic()
        ]
