"""Aligns word times to the pauses in the audio, so that a cut between sentences truncates no word.

Whisper's alignment starts most sentences slightly late, and includes a pause in an adjacent word.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from skipcast.audio.media import SAMPLE_RATE
from skipcast.core.sentences import TimedText, is_sentence_end
from skipcast.models.speech.clips import FRAME_SECONDS, Clip, find_runs

Float64Array = NDArray[np.float64]
Pause = tuple[float, float]

_STEP_SECONDS = 0.01
_MIN_PAUSE_SECONDS = 0.08
_MIN_WORD_SECONDS = 0.02
_PADDING_SECONDS = 0.03
_PAUSE_RADIUS_SECONDS = 0.4
_SEARCH_RADIUS_SECONDS = 0.1
_MAX_EXTENSION_SECONDS = 1.0
_PUNCTUATION_BIAS_SECONDS = 0.125
_PAUSE_DEPTH_DB = 30
_MAX_PAUSE_SPEECH_PROBABILITY = 0.35


def align_words_to_pauses(clip: Clip, words: list[TimedText]) -> list[TimedText]:
    """Return `words` in order and within `clip`, with each pause at its most likely word boundary."""
    if not words:
        return []
    loudness = _compute_loudness(clip)
    # Boundary n precedes word n, and the last boundary follows the last word.
    end_times = np.array([clip.start, *(word.end for word in words)]) - clip.start
    start_times = np.array([*(word.start for word in words), clip.end]) - clip.start
    bias_seconds = _PUNCTUATION_BIAS_SECONDS * np.array(
        [2, *(_get_punctuation_weight(word.text) for word in words[:-1]), 2]
    )
    pauses = _assign_pauses(end_times, start_times, bias_seconds, list(_iter_pauses(clip, loudness)))
    for index, (start, end) in pauses.items():
        # If music separates two words, a pause adjacent to one word must not shift the other word's boundary.
        if start - end_times[index] < _MAX_EXTENSION_SECONDS:
            end_times[index] = start + _PADDING_SECONDS
        if start_times[index] - end < _MAX_EXTENSION_SECONDS:
            start_times[index] = end - _PADDING_SECONDS
    for index, word in enumerate(words[:-1], start=1):
        if (
            is_sentence_end(word.text)
            and index not in pauses
            and start_times[index] - end_times[index] < _PAUSE_RADIUS_SECONDS
        ):
            end_times[index] = start_times[index] = _find_min_loudness_time(
                loudness, end_times[index], start_times[index]
            )
    spans = _remove_overlaps(clip.start + np.column_stack([start_times[:-1], end_times[1:]]), clip)
    return [TimedText(start, end, word.text) for (start, end), word in zip(spans.tolist(), words, strict=True)]


def _get_punctuation_weight(word_text: str) -> int:
    return 2 if is_sentence_end(word_text) else 0 if word_text[-1].isalnum() else 1


def _compute_loudness(clip: Clip) -> Float64Array:
    """Return decibels per step, after pre-emphasis, because low frequencies mask weak consonants."""
    step_samples = round(_STEP_SECONDS * SAMPLE_RATE)
    filtered_samples = clip.samples[1:] - 0.9 * clip.samples[:-1]
    power = (
        np.square(np.pad(filtered_samples, (0, -len(filtered_samples) % step_samples)))
        .reshape(-1, step_samples)
        .mean(axis=1)
    )
    return np.asarray(10 * np.log10(np.convolve(power, [0.25, 0.5, 0.25], "same") + 1e-10))


def _iter_pauses(clip: Clip, loudness: Float64Array) -> Iterator[Pause]:
    """Yield the pauses in `clip`, detected by `loudness` or, under music, by the coarser speech probabilities."""
    frame_times = np.arange(len(clip.speech_probabilities)) * FRAME_SECONDS
    probabilities = np.interp(np.arange(len(loudness)) * _STEP_SECONDS, frame_times, clip.speech_probabilities)
    is_quiet = loudness < np.percentile(loudness, 90) - _PAUSE_DEPTH_DB
    for first_index, stop_index in find_runs(is_quiet | (probabilities < _MAX_PAUSE_SPEECH_PROBABILITY)):
        if (stop_index - first_index) * _STEP_SECONDS >= _MIN_PAUSE_SECONDS:
            yield first_index * _STEP_SECONDS, stop_index * _STEP_SECONDS


def _assign_pauses(
    end_times: Float64Array, start_times: Float64Array, bias_seconds: Float64Array, pauses: list[Pause]
) -> dict[int, Pause]:
    """Assign each pause, longest first, to the boundary index with the least distance minus `bias_seconds`."""
    pause_by_boundary: dict[int, Pause] = {}
    for start, end in sorted(pauses, key=lambda pause: pause[1] - pause[0], reverse=True):
        distance = np.maximum(end_times - end, start - start_times).clip(0)
        tie_break = 0.1 * np.abs(start_times - end).clip(0, 1)
        index = int(np.argmin(distance + tie_break - bias_seconds))
        if distance[index] <= _PAUSE_RADIUS_SECONDS:
            pause_by_boundary.setdefault(index, (start, end))
    return pause_by_boundary


def _find_min_loudness_time(loudness: Float64Array, start: float, end: float) -> float:
    first_index = min(max(0, round((start - _SEARCH_RADIUS_SECONDS) / _STEP_SECONDS)), len(loudness) - 1)
    last_index = max(first_index, round((end + _SEARCH_RADIUS_SECONDS) / _STEP_SECONDS))
    return (first_index + int(np.argmin(loudness[first_index : last_index + 1])) + 0.5) * _STEP_SECONDS


def _remove_overlaps(spans: Float64Array, clip: Clip) -> Float64Array:
    """Shift `spans` so that no span overlaps the next, is empty, or extends outside `clip`."""
    reserved_seconds = (np.arange(1, spans.size + 1) // 2) * _MIN_WORD_SECONDS
    times = (spans.ravel() - reserved_seconds).clip(clip.start, clip.end - reserved_seconds[-1])
    return np.reshape((np.maximum.accumulate(times) + reserved_seconds).clip(clip.start, clip.end), (-1, 2))
