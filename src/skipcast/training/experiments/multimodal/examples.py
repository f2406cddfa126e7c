"""Converts recordings to labelled vectors. The cache keys of transcripts and embeddings cover all their inputs."""

import hashlib
import io
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from skipcast.audio.media import decode_audio, transcode_file
from skipcast.audio.mp3 import is_mp3
from skipcast.core.errors import AudioError, TranscriptError
from skipcast.core.sentences import Passage, TimedText
from skipcast.formats.labels import AudioLabel
from skipcast.models.experimental.multimodal.classifier import write_bytes_atomically
from skipcast.models.experimental.multimodal.embedding import INPUT_TYPES, Embedder, InputType, Modality, embed_segments
from skipcast.models.experimental.multimodal.segments import Segmenter
from skipcast.models.onnx_runtime import Array
from skipcast.models.speech import Recogniser, transcribe_stream
from skipcast.models.speech.audio_buffer import AudioBuffer, Samples
from skipcast.training.experiments.multimodal.dataset import LabelledRecording

MAX_LABEL_OVERRUN_SECONDS = 5.0  # How far a label may extend past the end of the audio.
_PASSAGE_ADAPTER = TypeAdapter(Passage)


@dataclass(frozen=True)
class MultimodalExample:
    recording: LabelledRecording
    duration: float
    segments: list[TimedText]
    vectors: Array
    targets: Array  # For each segment: 1 for an ad, 0 for show, and NaN if ignored.


def load_transcript(path: Path, recogniser: Recogniser, cache_directory: Path) -> Passage:
    cache_path = cache_directory / f"{_compute_cache_key(path, recogniser.name)}.transcript"
    if not cache_path.exists():
        with _open_audio(path) as blocks:
            passages = list(transcribe_stream(recogniser, blocks))
        sentences = [sentence for passage in passages for sentence in passage.sentences]
        write_bytes_atomically(cache_path, _PASSAGE_ADAPTER.dump_json(Passage(passages[-1].until, sentences)))
    return _PASSAGE_ADAPTER.validate_json(cache_path.read_bytes())


def build_example(
    recording: LabelledRecording, transcript: Passage, embedder: Embedder, modality: Modality, cache_directory: Path
) -> MultimodalExample:
    segments = list(Segmenter().add_sentences(transcript.sentences, transcript.until, is_final=True))
    if not segments:
        raise AudioError(f"{recording.path} is too short to produce a training segment.")
    last_label_end = max((label.end for label in recording.labels), default=0)
    if last_label_end > transcript.until + MAX_LABEL_OVERRUN_SECONDS:
        raise TranscriptError(
            f"{recording.path} has duration {transcript.until:.0f} s, but a label ends at {last_label_end:.0f} s. "
            "Label times must be in seconds and refer to the same audio file."
        )
    vectors = [
        _load_vectors(recording.path, segments, embedder, input_type, cache_directory)
        for input_type in INPUT_TYPES[modality]
    ]
    targets = [_get_target(s, recording.labels) if s.text or modality != "text" else math.nan for s in segments]
    return MultimodalExample(recording, transcript.until, segments, np.hstack(vectors), np.array(targets, np.float32))


def _load_vectors(
    path: Path, segments: Sequence[TimedText], embedder: Embedder, input_type: InputType, cache_directory: Path
) -> Array:
    cache_path = cache_directory / f"{_compute_cache_key(path, embedder.name, input_type, segments)}.npy"
    if not cache_path.exists():
        with _open_audio(path) as blocks:
            buffer, npy_file = AudioBuffer(blocks), io.BytesIO()
            np.save(
                npy_file,
                embed_segments(
                    embedder, input_type, segments, lambda span: buffer.read_samples(span.start, span.duration)
                ),
            )
        write_bytes_atomically(cache_path, npy_file.getvalue())
    vectors: Array = np.load(cache_path)
    return vectors


def _get_target(segment: TimedText, labels: Sequence[AudioLabel]) -> float:
    """Return the target from the labels at the midpoint of `segment`, with precedence `show`, `ad`, `neither`."""
    categories = {label.category for label in labels if label.start <= (segment.start + segment.end) / 2 < label.end}
    return math.nan if categories == {"neither"} else float("ad" in categories and "show" not in categories)


def _compute_cache_key(path: Path, *key_parts: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, partial(hashlib.sha256, repr(key_parts).encode())).hexdigest()[:32]


@contextmanager
def _open_audio(path: Path) -> Iterator[Iterator[Samples]]:
    """Yield the sample blocks of `path`, transcoded to MP3 first, because the worker analyses only MP3."""
    with path.open("rb") if is_mp3(path) else tempfile.TemporaryFile() as file:
        if file.writable():
            try:
                transcode_file(path, file)
            except AudioError as error:
                raise AudioError(f"{path}: {error}") from error
            file.seek(0)
        yield decode_audio(iter(partial(file.read, 1 << 16), b""))
