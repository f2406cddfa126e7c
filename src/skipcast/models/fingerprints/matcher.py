"""The pipeline stage that adds fingerprint matches to evidence batches."""

from collections.abc import Iterable, Iterator

from skipcast.core.evidence import EvidenceBatch
from skipcast.models.evidence_buffer import EvidenceBuffer
from skipcast.models.fingerprints.index import FingerprintIndex
from skipcast.models.fingerprints.search import MatchSearch


def add_matches(
    batches: Iterable[EvidenceBatch], index: FingerprintIndex, start: float = 0.0
) -> Iterator[EvidenceBatch]:
    """Yield each batch with its matches, buffering evidence that a pending match could still precede."""
    match_search, buffer, until = MatchSearch(index, start), EvidenceBuffer(), start
    for batch in batches:
        buffer.add_batch(batch)
        buffer.matches += match_search.add_chunk(batch.fingerprint) if batch.fingerprint else []
        buffer.matches += match_search.get_open_matches() if batch.is_final else []
        # Release up to a sentence boundary: a job resumed mid-sentence would transcribe the remainder twice.
        release_limit = match_search.finalised_end_time
        release_limit = min(
            (sentence.start for sentence in buffer.sentences if sentence.start < release_limit < sentence.end),
            default=release_limit,
        )
        until = max(until, min(batch.until, release_limit))
        yield buffer.release_batch(batch, until)
