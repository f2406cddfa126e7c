import json
from collections.abc import Iterator
from typing import Literal, NamedTuple

from skipcast.app.store.table import Table
from skipcast.core.evidence import Kind
from skipcast.core.spans import Span
from skipcast.detection.overrides import MoveOverride, Override

CorrectionAction = Literal["mark", "unmark", "move"]


class AudioDigest(NamedTuple):
    """A hash of the byte range of an original that holds a correction's span."""

    start_offset: int
    end_offset: int
    sha256: str


class Correction(NamedTuple):
    """A user's correction to a span of one original. In other originals, it is located by fingerprint."""

    id: str
    episode_id: str
    original_id: str
    sha256: str | None
    action: CorrectionAction
    span: Span
    ad: Span | None
    kind: Kind | None
    created: float
    audio_digest: AudioDigest | None
    author_id: str | None  # The listener whose review link was used, or None for the operator.
    shared: bool

    @property
    def owner_id(self) -> str | None:
        """The id of the only listener that the correction applies to, or None if it is shared."""
        return None if self.shared else self.author_id

    @property
    def override(self) -> Override:
        override_type = MoveOverride if self.action == "move" else Override
        return override_type(self.span, self.ad, self.kind, ("correction",))


class CorrectionTable(Table):
    def get_correction(self, correction_id: str) -> Correction | None:
        return next(self._select_corrections("id = ?", correction_id), None)

    def list_episode_corrections(self, episode_id: str) -> list[Correction]:
        return list(self._select_corrections("episode_id = ?", episode_id))

    def list_feed_corrections(self, feed_id: str) -> list[Correction]:
        return list(self._select_corrections("episode_id IN (SELECT id FROM episodes WHERE feed_id = ?)", feed_id))

    def add_correction(self, correction: Correction) -> None:
        row = correction._asdict()
        for prefix in ("span", "ad"):
            row[f"{prefix}_start"], row[f"{prefix}_end"] = row.pop(prefix) or (None, None)
        row["audio_digest"] = correction.audio_digest and json.dumps(correction.audio_digest._asdict())
        query = f"INSERT INTO corrections ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        self._write_rows(query, *row.values())

    def share_correction(self, correction: Correction) -> None:
        self._write_rows("UPDATE corrections SET shared = 1 WHERE id = ?", correction.id)

    def remove_correction(self, correction: Correction) -> None:
        self._write_rows("DELETE FROM corrections WHERE id = ?", correction.id)

    def _select_corrections(self, condition: str, *parameters: object) -> Iterator[Correction]:
        query = f"SELECT * FROM corrections WHERE {condition} ORDER BY created"
        for row in map(dict, self._db.execute(query, parameters)):
            span, ad = (Span(row.pop(f"{prefix}_start"), row.pop(f"{prefix}_end")) for prefix in ("span", "ad"))
            row["audio_digest"] = row["audio_digest"] and AudioDigest(**json.loads(row["audio_digest"]))
            yield Correction(span=span, ad=ad if ad.end else None, **row)
