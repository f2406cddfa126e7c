"""Caches evidence in Redis by audio hash, model and mode, so that identical audio is analysed once."""

from collections.abc import Iterator
from contextlib import suppress
from typing import cast

from redis import Redis, RedisError

from skipcast.core.evidence import EvidenceBatch, FingerprintChunk
from skipcast.models.evidence_buffer import EvidenceBuffer

EXPIRY_SECONDS = 7 * 24 * 3600


def cache_batches(redis: Redis, cache_key: str, batches: Iterator[EvidenceBatch]) -> Iterator[EvidenceBatch]:
    """On a hit for `cache_key`, yield one merged batch. On a miss, yield `batches` and cache them when complete."""
    cache_key, cached_json = f"skipcast:evidence:v2:{cache_key}", None
    with suppress(RedisError):
        cached_json = cast(bytes | None, redis.get(cache_key))
    if cached_json:
        yield EvidenceBatch.model_validate_json(cached_json)
        return
    buffer, fingerprint_bytes = EvidenceBuffer(), bytearray()
    for batch in batches:
        buffer.add_batch(batch)
        fingerprint_bytes += batch.fingerprint.words if batch.fingerprint else b""
        if batch.is_final:
            merged_batch = buffer.release_batch(batch, batch.until)
            merged_batch.fingerprint = FingerprintChunk(first_tick=0, words=bytes(fingerprint_bytes))
            with suppress(RedisError):
                redis.set(cache_key, merged_batch.model_dump_json(), ex=EXPIRY_SECONDS)
        yield batch
