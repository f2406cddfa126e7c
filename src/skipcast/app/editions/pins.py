"""Records which edition each audio URL has served, because apps resume without If-Range."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from skipcast.app.store import Store
from skipcast.app.store.editions import EditionKey, EditionRecord, ServedState


class PinRegistry:
    """A pin is a served edition record. On a full disk it is kept in memory, and an empty file marks its URL."""

    def __init__(self, store: Store, marker_directory: Path) -> None:
        self._store, self._marker_directory = store, marker_directory
        self._unsaved_pins: dict[EditionKey, EditionRecord] = {}
        marker_directory.mkdir(exist_ok=True)
        for marker_path in marker_directory.glob("*-*-*"):
            listener_id, episode_id, revision = marker_path.name.split("-")
            key = EditionKey(listener_id, episode_id, int(revision))
            self._unsaved_pins[key] = EditionRecord(*key, served=ServedState.UNVERIFIED)

    def get_pin(self, key: EditionKey) -> EditionRecord | None:
        record = self._unsaved_pins.get(key) or self._store.editions.get_edition(*key)
        return record if record and record.served else None

    def has_pins(self, key: EditionKey) -> bool:
        """Return whether the listener may hold bytes from any revision. AntennaPod resumes at a changed URL."""
        has_unsaved_pin = any(unsaved_key[:2] == key[:2] for unsaved_key in self._unsaved_pins)
        return has_unsaved_pin or self._store.editions.has_served_edition(key.listener_id, key.episode_id)

    def save_pin(self, pin: EditionRecord) -> None:
        """Store `pin`. A live pin is never kept in memory only, because its later cuts must be stored too."""
        marker_path = self._marker_directory / "-".join(map(str, pin.key))
        try:
            self._store.editions.save_edition(pin)
        except sqlite3.OperationalError:
            if pin.live:
                raise
            self._unsaved_pins[pin.key] = pin
            with suppress(OSError):
                marker_path.touch()
        else:
            if self._unsaved_pins.pop(pin.key, None):
                marker_path.unlink(missing_ok=True)

    def mark_replaceable(self, record: EditionRecord) -> None:
        with suppress(sqlite3.OperationalError):  # On a full disk, the pin stays.
            self._store.editions.mark_replaceable(record)
