"""Repeated audio: fingerprint extraction, indexing and matching."""

from skipcast.models.fingerprints.extractor import FingerprintExtractor
from skipcast.models.fingerprints.index import FingerprintIndex
from skipcast.models.fingerprints.matcher import add_matches

__all__ = ["FingerprintExtractor", "FingerprintIndex", "add_matches"]
