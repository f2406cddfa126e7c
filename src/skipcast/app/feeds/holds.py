"""Decides when a newly published episode is listed. An app that downloads it during analysis gets a padded file."""

import sqlite3
import time
from contextlib import suppress
from itertools import dropwhile

from skipcast.app.store import Store

MAX_HOLD_SECONDS = 600.0


def update_holds(store: Store, feed_id: str, is_worker_expected: bool) -> tuple[str, ...]:
    """Release the holds of `feed_id` that have ended, and return the ids of the episodes that are still held.

    A processed episode waits for older ones, until its own timeout: Audiobookshelf skips backdated items.
    """
    holds, now = store.holds.list_holds(feed_id), time.time()
    # The age is negative if the clock was ahead.
    active_holds = (hold for hold in holds if is_worker_expected and 0 <= now - hold.held_since < MAX_HOLD_SECONDS)
    held_ids = tuple(hold.episode_id for hold in dropwhile(lambda hold: hold.is_processed, active_holds))
    with suppress(sqlite3.OperationalError):  # On a full disk the holds stay, and the feed is still served.
        store.holds.release_holds(hold.episode_id for hold in holds if hold.episode_id not in held_ids)
        return held_ids
    return tuple(hold.episode_id for hold in holds)
