"""Decodes an MP3 for the recogniser, and extracts its fingerprint and splice points in the same pass."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from skipcast.audio.media import SAMPLE_RATE
from skipcast.core.evidence import EvidenceBatch
from skipcast.core.spans import Span, clip_spans
from skipcast.models.fingerprints import FingerprintExtractor
from skipcast.models.speech.audio_buffer import Samples
from skipcast.models.splices import SplicePointDetector


class AudioStream:
    def __init__(
        self, mp3_chunks: Iterable[bytes], start: float, known_ads: Sequence[Span], retain_samples: bool
    ) -> None:
        """`known_ads` may grow during decoding. If `retain_samples`, blocks are buffered until discarded."""
        self._mp3_chunks, self._start, self._known_ads = mp3_chunks, start, known_ads
        self._extractor, self._splice_detector = FingerprintExtractor(start), SplicePointDetector(start)
        self.encoder_change_times = self._splice_detector.encoder_change_times
        self._retained_blocks: deque[tuple[int, Samples]] = deque(maxlen=None if retain_samples else 0)

    def iter_blocks(self) -> Iterator[Samples]:
        """Yield decoded blocks, with known ads zeroed so that the recogniser skips them."""
        sample_offset = round(self._start * SAMPLE_RATE)
        for block in self._splice_detector.decode_mp3(self._mp3_chunks):
            self._extractor.add_samples(block)
            for span in clip_spans(
                self._known_ads, Span(sample_offset / SAMPLE_RATE, (sample_offset + len(block)) / SAMPLE_RATE)
            ):
                block = block.copy()
                block[_to_slice(span, sample_offset)] = 0
            self._retained_blocks.append((sample_offset, block))
            sample_offset += len(block)
            yield block

    def annotate_batches(self, batches: Iterable[EvidenceBatch]) -> Iterator[EvidenceBatch]:
        """Yield each batch with the splice points and fingerprint extracted since the previous batch."""
        for batch in batches:
            splice_points = self._splice_detector.pop_splice_points(math.inf if batch.is_final else batch.until)
            yield batch.model_copy(
                update={"splice_points": splice_points, "fingerprint": self._extractor.pop_chunk(batch.is_final)}
            )

    def get_samples(self, span: Span) -> Samples:
        block_slices = [block[_to_slice(span, offset)] for offset, block in self._retained_blocks]
        return np.concatenate([np.zeros(0, np.float32), *block_slices])

    def discard_samples_before(self, time_seconds: float) -> None:
        while (
            self._retained_blocks
            and self._retained_blocks[0][0] + len(self._retained_blocks[0][1]) <= time_seconds * SAMPLE_RATE
        ):
            self._retained_blocks.popleft()


def _to_slice(span: Span, block_offset: int) -> slice:
    return slice(*(max(0, round(seconds * SAMPLE_RATE) - block_offset) for seconds in span))
