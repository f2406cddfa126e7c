"""The pipeline stage, after the tagger, that adds the multimodal classifier's detections."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from skipcast.core.errors import ModelError
from skipcast.core.evidence import EvidenceBatch
from skipcast.core.sentences import TimedText
from skipcast.models.evidence_buffer import EvidenceBuffer
from skipcast.models.experimental.multimodal.classifier import CLASSIFIER_FILE, MultimodalClassifier, score_segments
from skipcast.models.experimental.multimodal.detections import DetectionBuilder
from skipcast.models.experimental.multimodal.embedding import INPUT_TYPES, AudioReader, create_embedder, embed_segments
from skipcast.models.experimental.multimodal.segments import Segmenter
from skipcast.models.onnx_runtime import Array
from skipcast.models.speech import Recogniser


class MultimodalStage:
    def __init__(self, model_directory: Path, recogniser: Recogniser) -> None:
        classifier = MultimodalClassifier.from_directory(model_directory)
        self._metadata, self._network = classifier.metadata, classifier.network
        self._embedder = create_embedder(self._metadata.embedding, self._metadata.base, recogniser)
        if self._metadata.modality != "text" and self._embedder.name != self._metadata.base:
            raise ModelError(
                f"The classifier in {model_directory} was trained with the speech model {self._metadata.base}, not "
                f"{self._embedder.name}. Set SKIPCAST_WHISPER={self._metadata.base}, or retrain the classifier."
            )
        self.version = hashlib.sha256((model_directory / CLASSIFIER_FILE).read_bytes()).hexdigest()[:12]

    def add_detections(
        self, batches: Iterable[EvidenceBatch], read_audio: AudioReader, start: float = 0.0
    ) -> Iterator[EvidenceBatch]:
        """Yield each batch with its detections, buffering evidence that a pending detection could still precede.

        `read_audio` is called only for spans at or after the last yielded `until`.
        """
        segmenter, builder = Segmenter(start), DetectionBuilder(self._metadata.threshold, self._metadata.calibration)
        buffer, modality, context_radius = EvidenceBuffer(), self._metadata.modality, self._network.context_radius
        segments: list[TimedText] = []
        vectors: list[Array] = []
        scored_count = 0  # The number of leading segments that are retained only as context.
        for batch in batches:
            buffer.add_batch(batch)
            sentences = [TimedText(sentence.start, sentence.end, sentence.text) for sentence in batch.sentences]
            if new_segments := list(segmenter.add_sentences(sentences, batch.until, batch.is_final)):
                segments += new_segments
                embeddings = [
                    embed_segments(self._embedder, input_type, new_segments, read_audio)
                    for input_type in INPUT_TYPES[modality]
                ]
                vectors += list(np.hstack(embeddings))
            stop_index = len(segments) if batch.is_final else max(scored_count, len(segments) - context_radius)
            log_odds = []
            if stop_index > scored_count:
                log_odds = score_segments(self._network, modality, segments, np.stack(vectors))[
                    scored_count:stop_index
                ].tolist()
            buffer.detections += builder.add_scores(
                zip(segments[scored_count:stop_index], log_odds, strict=True), batch.is_final
            )

            pending_segments = [segment for segment, _ in builder.open_run] + segments[stop_index:]
            until = min(batch.until, segmenter.finalised_end_time, *(segment.start for segment in pending_segments))
            yield buffer.release_batch(batch, until)

            scored_count = min(stop_index, context_radius)
            del segments[: stop_index - scored_count], vectors[: stop_index - scored_count]
