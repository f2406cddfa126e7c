"""Buffers evidence until a pipeline stage has finalised its start time."""

import math

from skipcast.core.evidence import Detection, EvidenceBatch, FingerprintMatch, Sentence, SplicePoint


class EvidenceBuffer:
    def __init__(self) -> None:
        self.sentences: list[Sentence] = []
        self.splice_points: list[SplicePoint] = []
        self.matches: list[FingerprintMatch] = []
        self.detections: list[Detection] = []

    def add_batch(self, batch: EvidenceBatch) -> None:
        self.sentences += batch.sentences
        self.splice_points += batch.splice_points
        self.matches += batch.matches
        self.detections += batch.detections

    def release_batch(self, batch: EvidenceBatch, until: float) -> EvidenceBatch:
        """Return `batch` with the buffered items that start before `until` seconds. A final batch gets all items."""
        cutoff_time = math.inf if batch.is_final else until
        released_batch = batch.model_copy(update={"until": batch.until if batch.is_final else until})
        released_batch.sentences = _pop_items_before(self.sentences, cutoff_time)
        released_batch.splice_points = _pop_items_before(self.splice_points, cutoff_time)
        released_batch.matches = sorted(_pop_items_before(self.matches, cutoff_time))
        released_batch.detections = _pop_items_before(self.detections, cutoff_time)
        return released_batch


def _pop_items_before[T: (Sentence, SplicePoint, FingerprintMatch, Detection)](
    items: list[T], cutoff_time: float
) -> list[T]:
    popped_items = [item for item in items if item[0] < cutoff_time]
    items[:] = [item for item in items if item[0] >= cutoff_time]
    return popped_items
