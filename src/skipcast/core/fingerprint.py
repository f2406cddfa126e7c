"""Fingerprint layout: one word per tick of audio, computed around the middle of that tick."""

from skipcast.core.spans import Span

TICK_SECONDS = 0.032
WORD_BYTES = 4


def slice_fingerprint(fingerprint: bytes, span: Span) -> bytes:
    start_offset, stop_offset = (max(0, round(seconds / TICK_SECONDS)) * WORD_BYTES for seconds in span)
    return fingerprint[start_offset:stop_offset]
