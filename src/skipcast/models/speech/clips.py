"""Splits audio at pauses into clips that fit Whisper's window, and the non-speech clips between them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from faster_whisper.vad import get_vad_model
from numpy.typing import NDArray

from skipcast.audio.media import SAMPLE_RATE
from skipcast.models.speech.audio_buffer import AudioBuffer, Samples

MAX_CLIP_SECONDS = 30.0
FRAME_SAMPLES = 512
FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE

_MIN_VOICED_PROBABILITY = 0.25  # Silero's default of 0.5 misses speech over loud music.
_MARGIN_FRAMES = round(0.5 / FRAME_SECONDS)
_MIN_SPEECH_FRAMES = round(0.25 / FRAME_SECONDS)
_LONG_GAP_FRAMES = round(4 / FRAME_SECONDS)
_PAUSE_FRAMES = round(0.5 / FRAME_SECONDS)
_PAUSE_KERNEL = np.hanning(_PAUSE_FRAMES) / np.hanning(_PAUSE_FRAMES).sum()


@dataclass(frozen=True)
class Clip:
    start: float
    samples: Samples
    speech_probabilities: NDArray[np.float32]  # One probability per frame.

    @classmethod
    def from_samples(cls, samples: Samples, start: float = 0.0) -> Clip:
        # The voice activity model requires whole frames, and modifies its input.
        padded_samples = np.pad(samples, (0, -len(samples) % FRAME_SAMPLES))
        return cls(start, samples, get_vad_model()(padded_samples).ravel())

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / SAMPLE_RATE

    @property
    def voiced_mask(self) -> NDArray[np.bool_]:
        return self.speech_probabilities >= _MIN_VOICED_PROBABILITY

    @property
    def has_speech(self) -> bool:
        return bool(self.voiced_mask.sum() >= _MIN_SPEECH_FRAMES)

    def slice_seconds(self, start: float, end: float) -> Clip:
        return self.slice_frames(*(max(0, round((time - self.start) / FRAME_SECONDS)) for time in (start, end)))

    def slice_frames(self, start_frame: int, stop_frame: int) -> Clip:
        samples = self.samples[start_frame * FRAME_SAMPLES : stop_frame * FRAME_SAMPLES]
        return Clip(
            self.start + start_frame * FRAME_SECONDS, samples, self.speech_probabilities[start_frame:stop_frame]
        )


def iter_clips(buffer: AudioBuffer, start: float) -> Iterator[Clip]:
    """Yield clips that cover `buffer` from `start` to its end. No clip contains both speech and a long gap."""
    while len(samples := buffer.read_samples(start, MAX_CLIP_SECONDS)):
        window = Clip.from_samples(samples, start)
        clip = window.slice_frames(0, _find_split_frame(window, is_last=len(samples) < MAX_CLIP_SECONDS * SAMPLE_RATE))
        yield clip
        start = clip.end


def bisect_clip(clip: Clip) -> list[Clip]:
    frame_count = len(clip.speech_probabilities)
    split_frame = _find_pause_frame(clip, frame_count // 3, 2 * frame_count // 3)
    return [clip.slice_frames(0, split_frame), clip.slice_frames(split_frame, frame_count)]


def find_runs(mask: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """Return the half-open index ranges over which `mask` is true."""
    transition_indices = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(transition_indices[::2], transition_indices[1::2], strict=True))


def _find_split_frame(window: Clip, is_last: bool) -> int:
    frame_count = len(window.speech_probabilities)
    for start_frame, stop_frame in find_runs(~window.voiced_mask):
        if stop_frame - start_frame >= _LONG_GAP_FRAMES:
            if start_frame > 0:
                return start_frame + _MARGIN_FRAMES
            return frame_count if is_last and stop_frame == frame_count else stop_frame - _MARGIN_FRAMES
    return frame_count if is_last else _find_pause_frame(window, 2 * frame_count // 3, frame_count - _PAUSE_FRAMES // 2)


def _find_pause_frame(clip: Clip, start_frame: int, stop_frame: int) -> int:
    """Return the centre frame of the longest pause, a likely sentence boundary, with a bias to later pauses."""
    smoothed_probabilities = np.convolve(clip.speech_probabilities, _PAUSE_KERNEL, "same")[start_frame:stop_frame]
    return start_frame + int(np.argmin(smoothed_probabilities + np.linspace(0.4, 0, len(smoothed_probabilities))))
