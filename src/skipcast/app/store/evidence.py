"""The evidence batches of each original, in order of arrival."""

import json
from collections.abc import Iterator

from skipcast.app.store.table import Table
from skipcast.core.evidence import EvidenceBatch, Mode, Sentence
from skipcast.core.fingerprint import WORD_BYTES

_RECORD_LISTS = ("sentences", "splice_points", "matches", "private_matches", "detections")


class EvidenceTable(Table):
    def add_batch(self, original_id: str, batch: EvidenceBatch, mode: Mode) -> None:
        """Store `batch` with its records as JSON objects, so that no row depends on the order of fields."""
        body = batch.model_dump(include={"until", "is_final", "calibration"})
        body |= {name: [record._asdict() for record in getattr(batch, name)] for name in _RECORD_LISTS}
        fingerprint_columns = (
            (batch.fingerprint.first_tick, batch.fingerprint.words) if batch.fingerprint else (None, None)
        )
        query = "INSERT INTO evidence_batches VALUES (NULL, ?, ?, ?, ?, ?)"
        self._write_rows(query, original_id, mode, json.dumps(body, separators=(",", ":")), *fingerprint_columns)

    def read_batches(self, original_id: str) -> Iterator[EvidenceBatch]:
        query = "SELECT body FROM evidence_batches WHERE original_id = ? ORDER BY id"
        return map(EvidenceBatch.model_validate_json, self._read_column(query, original_id))

    def get_sentences(self, original_id: str) -> list[Sentence]:
        return [sentence for batch in self.read_batches(original_id) for sentence in batch.sentences]

    def count_batches(self, original_id: str) -> int:
        return int(self._read_value("SELECT count(*) FROM evidence_batches WHERE original_id = ?", original_id))

    def is_thorough(self, original_id: str) -> bool:
        """Return whether every batch came from a full transcription."""
        query = "SELECT DISTINCT mode FROM evidence_batches WHERE original_id = ?"
        return self._read_column(query, original_id) == ["thorough"]

    def get_fingerprint(self, original_id: str) -> bytes:
        """Concatenate the original's stored fingerprint chunks, which overlap where a job resumed."""
        fingerprint = bytearray()
        query = """
            SELECT first_tick, fingerprint FROM evidence_batches
            WHERE original_id = ? AND length(fingerprint) ORDER BY id
        """
        for first_tick, chunk in self._db.execute(query, (original_id,)):
            fingerprint += bytes(max(0, first_tick * WORD_BYTES - len(fingerprint)))
            fingerprint += chunk[len(fingerprint) - first_tick * WORD_BYTES :]
        return bytes(fingerprint)

    def remove_batches(self, original_id: str) -> None:
        self._write_rows("DELETE FROM evidence_batches WHERE original_id = ?", original_id)
