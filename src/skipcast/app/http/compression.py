"""Negotiates and caches the gzip encoding of feeds."""

import asyncio
import gzip
import re
from collections.abc import Mapping

from cachetools import LRUCache

CACHE_BYTES = 8 << 20

_ACCEPTED_GZIP = re.compile(r"(^|,)\s*gzip\s*(;\s*q=(1|0\.0*[1-9])[0-9.]*\s*)?(,|$)", re.IGNORECASE)

_compressed_by_etag = LRUCache[str, bytes](CACHE_BYTES, lambda body: min(len(body), CACHE_BYTES))


def accepts_gzip(request_headers: Mapping[str, str]) -> bool:
    return bool(_ACCEPTED_GZIP.search(request_headers.get("accept-encoding", "")))


def select_etag(request_headers: Mapping[str, str], document_etag: str) -> str:
    """Return the ETag of the negotiated encoding, since a strong ETag identifies the encoded bytes."""
    return document_etag.removesuffix('"') + '-gzip"' if accepts_gzip(request_headers) else document_etag


async def compress_document(etag: str, document: bytes) -> bytes:
    """Return `document` compressed with gzip. `etag` is the cache key, and must be a hash of `document`."""
    if not (body := _compressed_by_etag.get(etag)):
        body = _compressed_by_etag[etag] = await asyncio.to_thread(gzip.compress, document, 6, mtime=0)
    return body
