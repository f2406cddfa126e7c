"""Fingerprints and evidence batches for the fingerprint tests."""

import numpy as np

from skipcast.core.evidence import Calibration, EvidenceBatch, FingerprintChunk
from skipcast.core.fingerprint import TICK_SECONDS
from skipcast.models.fingerprints import FingerprintExtractor, FingerprintIndex, add_matches


def make_random_words(seconds, seed):
    """Return a random fingerprint, which matches no fingerprint with a different `seed`."""
    return np.random.default_rng(seed).integers(1, 2**32, round(seconds / TICK_SECONDS), np.uint32).tobytes()


def extract_words(samples):
    extractor = FingerprintExtractor()
    extractor.add_samples(samples)
    return extractor.pop_chunk(is_final=True).words


def build_index(recordings):
    index = FingerprintIndex()
    index.update_recordings(recordings, recordings)
    return index


def make_batch(until, chunk=None, is_final=False, sentences=(), splice_points=(), detections=()):
    return EvidenceBatch(
        until=until,
        sentences=sentences,
        calibration=Calibration(curve=[]),
        is_final=is_final,
        splice_points=splice_points,
        detections=detections,
        fingerprint=chunk,
    )


def find_matches(words, index):
    """Return the matches in `words`, sent as one final batch."""
    [batch] = add_matches([make_batch(0, FingerprintChunk(first_tick=0, words=words), is_final=True)], index)
    return batch.matches
