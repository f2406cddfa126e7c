"""The worker's copy of the app's stored fingerprints."""

from skipcast.models.fingerprints import FingerprintIndex
from skipcast.worker.client import AppClient


class FingerprintCache:
    def __init__(self, client: AppClient) -> None:
        self._client, self._index = client, FingerprintIndex()
        self._version: str | None = None

    def sync_index(self, version: str | None) -> FingerprintIndex:
        """Return the index, updated to `version` or later. `version=None` selects the latest version."""
        if version is None or version != self._version:
            stored_ids = set(self._client.list_recording_ids())
            self._index.update_recordings({}, stored_ids)
            while (missing_ids := stored_ids - self._index.recording_ids) and (
                fingerprints := self._client.fetch_fingerprints(missing_ids)
            ):
                self._index.update_recordings(fingerprints, stored_ids)
            self._version = version
        return self._index
