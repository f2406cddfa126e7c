"""The audio source for a skim: splits audio into cells that end in pauses, and transcribes them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from skipcast.audio.media import SAMPLE_RATE
from skipcast.core.evidence import ENGLISH
from skipcast.core.sentences import TimedText
from skipcast.core.spans import Span
from skipcast.models.skim import MAX_CELL_SECONDS, SAMPLE_SECONDS
from skipcast.models.speech.audio_buffer import AudioBuffer, Samples
from skipcast.models.speech.clip_transcription import transcribe_clips
from skipcast.models.speech.clips import iter_clips
from skipcast.models.speech.recogniser import Recogniser

_FRAME_SAMPLES = SAMPLE_RATE // 20
_SEARCH_FRAMES = 50  # A cell ends at the quietest point of this many trailing frames.
_PAUSE_KERNEL = np.hanning(7)
_LEVEL_FRAMES = 50  # The number of frames measured on each side of a loudness step.
_SPLICE_POWER_RATIO = 2.5  # 4 dB.


class AudioSkimSource:
    def __init__(self, recogniser: Recogniser, blocks: Iterable[Samples], start: float = 0.0) -> None:
        self._recogniser, self._buffer, self._start = recogniser, AudioBuffer(blocks, start), start
        self._samples_by_cell: dict[Span, Samples] = {}
        self._language = ENGLISH

    def iter_cells(self) -> Iterator[Span]:
        start = self._start
        while len(samples := self._buffer.read_samples(start, MAX_CELL_SECONDS)):
            if len(samples) == round(MAX_CELL_SECONDS * SAMPLE_RATE):
                power = _compute_power(samples[-_SEARCH_FRAMES * _FRAME_SAMPLES :])
                pause_frame = int(np.convolve(power, _PAUSE_KERNEL, "valid").argmin()) + len(_PAUSE_KERNEL) // 2
                samples = samples[: (pause_frame - _SEARCH_FRAMES) * _FRAME_SAMPLES]
            cell = Span(start, start + len(samples) / SAMPLE_RATE)
            self._samples_by_cell[cell] = samples.copy()
            yield cell
            start = cell.end

    def transcribe_samples(self, cells: Sequence[Span]) -> list[str]:
        return self._recogniser.transcribe_samples(
            [_select_sample(self._samples_by_cell[cell]) for cell in cells], self._language
        )

    def transcribe_spans(self, spans: Sequence[Span]) -> list[TimedText]:
        clips = []
        for span in spans:
            blocks = [samples for cell, samples in self._samples_by_cell.items() if span.start <= cell.start < span.end]
            clips += [clip for clip in iter_clips(AudioBuffer(blocks, span.start), span.start) if clip.has_speech]
        self._language, words = transcribe_clips(self._recogniser, clips, self._language)
        return words

    def discard_samples_before(self, time_seconds: float) -> None:
        self._samples_by_cell = {
            cell: samples for cell, samples in self._samples_by_cell.items() if cell.end > time_seconds
        }


def _select_sample(cell_samples: Samples) -> Samples:
    """Return the start of `cell_samples`, or the samples after a splice point, where an inserted ad would begin."""
    sample_count = round(SAMPLE_SECONDS * SAMPLE_RATE)
    start_sample = min(_find_splice_offset(cell_samples), max(0, len(cell_samples) - sample_count))
    return cell_samples[start_sample : start_sample + sample_count]


def _find_splice_offset(cell_samples: Samples) -> int:
    """Return the sample offset of the largest upward step in loudness, or 0 if no step reaches _SPLICE_POWER_RATIO."""
    power = _compute_power(cell_samples)
    if len(power) <= 2 * _LEVEL_FRAMES:
        return 0
    levels = np.percentile(np.lib.stride_tricks.sliding_window_view(power, _LEVEL_FRAMES), 75, axis=1) + 1e-9
    power_ratios = levels[_LEVEL_FRAMES:] / levels[:-_LEVEL_FRAMES]
    return (
        (int(power_ratios.argmax()) + _LEVEL_FRAMES) * _FRAME_SAMPLES
        if power_ratios.max() >= _SPLICE_POWER_RATIO
        else 0
    )


def _compute_power(samples: Samples) -> NDArray[np.float32]:
    frames = samples[: len(samples) // _FRAME_SAMPLES * _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES)
    return np.asarray(np.square(frames).mean(axis=1))
