import time

from skipcast.app.store.table import Table


class SessionTable(Table):
    def add_session(self, digest: str, expires_at: float) -> None:
        self._write_rows("DELETE FROM sessions WHERE expires < ?", time.time())
        self._write_rows("INSERT INTO sessions VALUES (?, ?)", digest, expires_at)

    def is_session_valid(self, digest: str) -> bool:
        return bool(self._read_value("SELECT 1 FROM sessions WHERE digest = ? AND expires > ?", digest, time.time()))

    def remove_session(self, digest: str) -> None:
        self._write_rows("DELETE FROM sessions WHERE digest = ?", digest)
