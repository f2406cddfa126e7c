"""Decode MP3 to mono samples for the models, on the same timeline as the frame index."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, groupby
from typing import cast

import av
import numpy as np
from numpy.typing import NDArray

from skipcast.audio.mp3.frame_parser import Mp3Frame, iter_frames
from skipcast.audio.mp3.header import TICKS_PER_SECOND

SAMPLE_RATE = 16000

Samples = NDArray[np.float32]

_TICKS_PER_SAMPLE = TICKS_PER_SECOND // SAMPLE_RATE
_BLOCK_SECONDS = 2
_MIN_SUM_ENERGY_RATIO = 0.1  # Sum energy over difference energy. A lower ratio means a correlation below -0.8.
_PREROLL_SECONDS = 1  # Frames depend on earlier frames, so decoding starts early.
_ALIGNMENT_PERIOD_SECONDS = 2.6  # At every sample rate, a frame starts exactly on an output sample this often.


def decode_audio(chunks: Iterable[bytes], start: float = 0.0) -> Iterator[Samples]:
    """Yield mono sample blocks of about 2 s, starting at `start` seconds. `chunks` must begin at byte offset 0."""
    return decode_frames(iter_frames(chunks), start)


def decode_frames(frames: Iterator[Mp3Frame], start: float = 0.0) -> Iterator[Samples]:
    ticks, frames = _skip_frames(frames, start)
    samples_to_skip = round(start * SAMPLE_RATE) - round(ticks / _TICKS_PER_SAMPLE)
    for block in _decode_blocks(frames, ticks):
        if len(block) > samples_to_skip:
            yield block[max(samples_to_skip, 0) :]
        samples_to_skip -= len(block)


def _skip_frames(frames: Iterator[Mp3Frame], start: float) -> tuple[int, Iterator[Mp3Frame]]:
    """Skip `frames` to a sample-aligned frame before `start`. Return its start tick and the remaining frames."""
    ticks, latest_ticks = 0, (start - _PREROLL_SECONDS) * TICKS_PER_SECOND
    earliest_ticks = latest_ticks - _ALIGNMENT_PERIOD_SECONDS * TICKS_PER_SECOND
    for frame in frames:
        if ticks >= latest_ticks or (ticks >= earliest_ticks and ticks % _TICKS_PER_SAMPLE == 0):
            return ticks, chain([frame], frames)
        ticks += frame.header.ticks
    return ticks, frames


def _decode_blocks(frames: Iterator[Mp3Frame], ticks: int) -> Iterator[Samples]:
    sample_position = round(ticks / _TICKS_PER_SAMPLE)
    frame_runs = groupby(frames, lambda frame: (frame.header.sample_rate, frame.header.channels, frame.header.ticks))
    for (sample_rate, _, frame_ticks), frame_run in frame_runs:
        decoder = _FrameDecoder(sample_rate)
        for batch in batched(frame_run, 1 + _BLOCK_SECONDS * TICKS_PER_SECOND // frame_ticks, strict=False):
            block = decoder.decode_batch(batch)
            ticks += len(batch) * frame_ticks
            sample_position += len(block)
            yield block
        # Pad or trim each run to its frames' duration, so that the resampler's rounding errors cannot accumulate.
        missing_samples = max(0, round(ticks / _TICKS_PER_SAMPLE) - sample_position)
        sample_position += missing_samples
        yield np.pad(decoder.flush_resampler(), (0, missing_samples))[:missing_samples]


class _FrameDecoder:
    """Decodes and resamples frames of one sample rate and channel count."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._codec = cast(av.AudioCodecContext, av.CodecContext.create("mp3float", "r"))
        self._resampler = av.AudioResampler("fltp", "mono", SAMPLE_RATE)
        self._previous_batch: Sequence[Mp3Frame] = ()

    def decode_batch(self, frames: Sequence[Mp3Frame]) -> Samples:
        if (samples := self._decode_mono_samples(frames)) is None:
            samples = self._decode_corrupt_batch(frames)
        self._previous_batch = frames
        # A corrupt frame that still decodes can exceed full scale by a factor of thousands.
        block = av.AudioFrame.from_ndarray(samples.clip(-1, 1, out=samples)[np.newaxis], "fltp", "mono")
        block.sample_rate = self._sample_rate
        return self._resample_block(block)

    def flush_resampler(self) -> Samples:
        return self._resample_block(None)

    def _decode_mono_samples(self, frames: Sequence[Mp3Frame]) -> Samples | None:
        """Decode `frames` in one codec call, for speed. Return None if any frame is corrupt."""
        fifo = av.AudioFifo()
        try:
            for decoded_frame in self._codec.decode(av.Packet(b"".join(frame.data for frame in frames))):
                fifo.write(decoded_frame)
        except av.FFmpegError:
            return None
        joined_frame = fifo.read()
        if joined_frame is None or joined_frame.samples != len(frames) * frames[0].header.sample_count:
            return None
        planes = cast(Iterable[memoryview], joined_frame.planes)
        channels = [np.frombuffer(plane, np.float32, joined_frame.samples) for plane in planes]
        return _downmix_channels(channels[0], channels[-1], len(frames))

    def _decode_corrupt_batch(self, frames: Sequence[Mp3Frame]) -> Samples:
        self._codec.flush_buffers()
        silence = np.zeros(frames[0].header.sample_count, np.float32)
        blocks = [self._decode_mono_samples([frame]) for frame in chain(self._previous_batch, frames)]
        return np.concatenate([silence if block is None else block for block in blocks[-len(frames) :]])

    def _resample_block(self, block: av.AudioFrame | None) -> Samples:
        resampled_blocks = [frame.to_ndarray()[0] for frame in self._resampler.resample(block)]
        return np.concatenate([np.empty(0, np.float32), *resampled_blocks])


def _downmix_channels(left_samples: Samples, right_samples: Samples, frame_count: int) -> Samples:
    """Return the channels' mean, negating `right_samples` in each frame where the channels are in antiphase."""
    sums = (left_samples + right_samples).reshape(frame_count, -1)
    differences = (left_samples - right_samples).reshape(frame_count, -1)
    sum_energy, difference_energy = (np.einsum("ij,ij->i", signal, signal) for signal in (sums, differences))
    is_inverted = sum_energy < _MIN_SUM_ENERGY_RATIO * difference_energy
    sums[is_inverted] = differences[is_inverted]
    sums /= 2
    return sums.ravel()
