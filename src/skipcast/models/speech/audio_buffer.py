"""A sliding window over a stream of audio blocks."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from skipcast.audio.media import SAMPLE_RATE

Samples = NDArray[np.float32]


class AudioBuffer:
    """Consumes blocks lazily, and discards the samples before the latest read."""

    def __init__(self, blocks: Iterable[Samples], start: float = 0.0) -> None:
        self._blocks = iter(blocks)
        self._samples: Samples = np.zeros(0, np.float32)
        self._sample_offset = round(start * SAMPLE_RATE)

    def read_samples(self, start: float, duration_seconds: float) -> Samples:
        """Return up to `duration_seconds` of audio from `start` seconds. `start` must not decrease."""
        start_sample, sample_count = round(start * SAMPLE_RATE), round(duration_seconds * SAMPLE_RATE)
        if start_sample < self._sample_offset:
            raise ValueError(f"start={start} is before the buffer's offset of {self._sample_offset / SAMPLE_RATE} s")
        blocks = [self._samples]
        end_sample = self._sample_offset + len(self._samples)
        while end_sample < start_sample + sample_count and (block := next(self._blocks, None)) is not None:
            if end_sample <= start_sample:
                blocks, self._sample_offset = [], end_sample
            blocks.append(block)
            end_sample += len(block)
        start_sample = min(start_sample, end_sample)
        self._samples = np.concatenate(blocks)[start_sample - self._sample_offset :]
        self._sample_offset = start_sample
        return self._samples[:sample_count]
