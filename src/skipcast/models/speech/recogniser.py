"""Loads Whisper on the best available device and runs it on batches of clips."""

import ctypes
import logging
import math
import platform
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import ctranslate2
import numpy as np
from faster_whisper.vad import get_vad_model

from skipcast.audio.media import SAMPLE_RATE
from skipcast.core.cpus import get_cpu_count
from skipcast.core.errors import ModelError
from skipcast.core.sentences import TimedText
from skipcast.models.speech.audio_buffer import Samples
from skipcast.models.speech.clips import MAX_CLIP_SECONDS
from skipcast.models.speech.cuda import check_cuda
from skipcast.models.speech.features import HOP_SAMPLES, MAX_FRAMES
from skipcast.models.speech.weights import ensure_model_directory
from skipcast.models.speech.whisper import EncodedClips, Hypothesis, Whisper

log = logging.getLogger(__name__)

_MAX_THREADS, _CPU_BATCH_SIZE, _GPU_BATCH_SIZE = 4, 3, 16  # These limits bound memory use.
_MIN_LANGUAGE_PROBABILITY = 0.6
_TRAILING_FRAMES = 60  # Without trailing silence, Whisper tends to enter a repetition loop.

type _BatchFunction[T] = Callable[[Sequence[Samples]], list[T]]


class ClipTranscript(NamedTuple):
    language: str
    words: list[TimedText]


class Recogniser:
    """A loaded and warmed-up Whisper model: by default `small` on a GPU and `tiny` on the CPU."""

    name: str
    on_gpu: bool
    whisper: Whisper
    _max_batch_size: int
    gpu_error: str | None = None  # The error that caused a fallback from the GPU to the CPU.

    def __init__(self, model_name: str | None, cache_dir: Path, device: str = "auto") -> None:
        _configure_malloc()
        get_vad_model()
        if device == "auto" and ctranslate2.get_cuda_device_count():
            try:
                self._load_model(model_name, cache_dir, "cuda")
                return
            except ModelError as error:
                self.gpu_error = str(error)
                log.warning("%s Falling back to the CPU.", error)
        self._load_model(model_name, cache_dir, "cpu" if device == "auto" else device)

    @property
    def batch_size(self) -> int:
        """The number of clips per call. A larger batch amortises each decoding step, but adds playback latency."""
        return self._max_batch_size if self.on_gpu else 2 * self._thread_count

    def transcribe_clips(self, clips: Sequence[Samples], language: str = "en") -> list[ClipTranscript]:
        """Return each clip's words with clip-relative times. `language` applies until another is detected."""
        if (max_seconds := max(map(len, clips), default=0) / SAMPLE_RATE) > MAX_CLIP_SECONDS:
            raise ValueError(
                f"The longest clip is {max_seconds:.2f} s, which exceeds Whisper's limit of {MAX_CLIP_SECONDS:.0f} s"
            )
        return self._map_batches(partial(self._transcribe_batch, language=language), clips, self._max_batch_size)

    def transcribe_samples(self, clips: Sequence[Samples], language: str) -> list[str]:
        """Return the untimed text of short `clips`. Truncated windows cost half as much as packed full windows."""
        frame_count = max(map(len, clips)) // HOP_SAMPLES + _TRAILING_FRAMES

        def decode_batch(batch: Sequence[Samples]) -> list[str]:
            hypotheses = self.whisper.decode_clips(
                self.whisper.encode_clips(batch, frame_count), [language] * len(batch)
            )
            return list(map(self.whisper.get_text, hypotheses))

        return self._map_batches(decode_batch, clips, len(clips))

    def _map_batches[T](
        self, process_batch: _BatchFunction[T], clips: Sequence[Samples], max_batch_size: int
    ) -> list[T]:
        """Map `process_batch` over batches of `clips` in threads: one decoding step is too small to parallelise."""
        batch_count = min(len(clips), self._thread_count * math.ceil(len(clips) / self._thread_count / max_batch_size))
        batches = [
            clips[len(clips) * index // batch_count : len(clips) * (index + 1) // batch_count]
            for index in range(batch_count)
        ]
        return [
            result
            for results in self._thread_pool.map(partial(self._run_batch, process_batch), batches)
            for result in results
        ]

    def _run_batch[T](self, process_batch: _BatchFunction[T], clips: Sequence[Samples]) -> list[T]:
        """Return `process_batch(clips)`. On an out-of-memory error, halve the batch size and retry."""
        try:
            return process_batch(clips)
        except (RuntimeError, MemoryError) as error:
            if len(clips) == 1 or not (isinstance(error, MemoryError) or "out of memory" in str(error)):
                raise
        # Retry outside the exception handler, whose traceback would keep the failed batch's tensors allocated.
        half_size = len(clips) // 2
        self._max_batch_size = min(self._max_batch_size, half_size)
        log.warning(
            "Out of memory with %d clips in a batch; reducing the batch size to %d", len(clips), self._max_batch_size
        )
        return self._run_batch(process_batch, clips[:half_size]) + self._run_batch(process_batch, clips[half_size:])

    def _transcribe_batch(self, clips: Sequence[Samples], language: str) -> list[ClipTranscript]:
        encoded_clips = self.whisper.encode_clips(clips)
        hypotheses = self._decode_best_hypotheses(encoded_clips, language)
        languages = (hypothesis.language for hypothesis in hypotheses)
        return list(map(ClipTranscript, languages, self.whisper.align_words(encoded_clips, hypotheses)))

    def _decode_best_hypotheses(self, encoded_clips: EncodedClips, language: str) -> list[Hypothesis]:
        languages = [language]
        for detected_language, probability in self.whisper.detect_languages(encoded_clips):
            languages.append(detected_language if probability >= _MIN_LANGUAGE_PROBABILITY else languages[-1])
        hypotheses = self.whisper.decode_clips(encoded_clips, languages[1:])
        if set(languages) == {language}:
            return hypotheses
        # An accent can cause a misdetection, so another language must also produce the higher-scoring text.
        baseline_hypotheses = self.whisper.decode_clips(encoded_clips, [language] * len(hypotheses))
        return [
            max(hypothesis_pair, key=lambda hypothesis: hypothesis.score)
            for hypothesis_pair in zip(baseline_hypotheses, hypotheses, strict=True)
        ]

    def _load_model(self, model_name: str | None, cache_dir: Path, device: str) -> None:
        self.on_gpu = device == "cuda"
        if self.on_gpu:
            check_cuda()
        self._max_batch_size = _GPU_BATCH_SIZE if self.on_gpu else _CPU_BATCH_SIZE
        self.name = model_name or ("small" if self.on_gpu else "tiny")
        self._thread_count = 1 if self.on_gpu else min(get_cpu_count(), _MAX_THREADS)
        self._thread_pool = ThreadPoolExecutor(self._thread_count)
        model_directory = ensure_model_directory(self.name, cache_dir)
        try:
            self.whisper = Whisper(model_directory, device, self._thread_count)
            self._run_warmup()
        except (OSError, RuntimeError, ValueError) as error:
            raise ModelError(f"Could not run the speech model in {model_directory} on {device}: {error}.") from error

    def _run_warmup(self) -> None:
        """Fail early on invalid alignment heads, and find the batch size that fits in GPU memory."""
        silence = np.zeros(int((MAX_CLIP_SECONDS if self.on_gpu else 1) * SAMPLE_RATE), np.float32)
        frame_count = min(MAX_FRAMES, len(silence) // HOP_SAMPLES + _TRAILING_FRAMES)
        clips = [silence] * self._max_batch_size * self._thread_count
        self._map_batches(partial(self.whisper.run_warmup, frame_count=frame_count), clips, self._max_batch_size)


def _configure_malloc() -> None:
    """Make glibc reuse freed buffers. Remapping buffers for each layer costs a sixth of the CPU time in page faults."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        for option, value in ((trim_threshold, 1 << 30), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)
