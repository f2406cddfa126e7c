"""The analysis pipeline, which loads the models once and runs inference on each episode."""

from collections.abc import Iterable, Iterator, Sequence

from skipcast.core.evidence import EvidenceBatch, Mode
from skipcast.core.sentences import Passage, TimedText
from skipcast.core.settings import Settings
from skipcast.core.spans import Span
from skipcast.models.audio_stream import AudioStream
from skipcast.models.evidence_stream import iter_evidence_batches, load_model
from skipcast.models.skim import Skim
from skipcast.models.speech import Recogniser, transcribe_stream
from skipcast.models.speech.skim_audio import AudioSkimSource

# Thorough mode transcribes one clip at a time, and an ad's lead-in must not be scored before its body arrives.
THOROUGH_LOOKAHEAD_SECONDS = 25.0


class AnalysisPipeline:
    def __init__(self, settings: Settings) -> None:
        self.tagger = load_model(settings.tagger)
        self.recogniser = Recogniser(settings.whisper, settings.cache, settings.device)
        self.version = f"{self.recogniser.name}:{self.tagger.compute_version()}"
        self._multimodal_stage = None
        if settings.multimodal:
            from skipcast.models.experimental.multimodal import MultimodalStage

            self._multimodal_stage = MultimodalStage(settings.multimodal, self.recogniser)
            self.version += f":{self._multimodal_stage.version}"

    @property
    def is_always_thorough(self) -> bool:
        """Whether skim mode is disabled: a GPU does not need it, and some models require a full transcript."""
        return self.recogniser.on_gpu or self._multimodal_stage is not None or not self.tagger.supports_skim

    def analyse_audio(
        self,
        mp3_chunks: Iterable[bytes],
        mode: Mode,
        start: float = 0.0,
        context: Sequence[TimedText] = (),
        known_ads: Sequence[Span] = (),
    ) -> Iterator[EvidenceBatch]:
        """Yield evidence batches for the audio from `start` seconds onward. `mp3_chunks` begins at byte 0."""
        audio_stream = AudioStream(mp3_chunks, start, known_ads, retain_samples=self._multimodal_stage is not None)
        passages = self._transcribe_audio(audio_stream, mode, start)
        calibration, lookahead_seconds = (
            self.tagger.load_calibration(mode),
            THOROUGH_LOOKAHEAD_SECONDS * (mode == "thorough"),
        )
        batches = audio_stream.annotate_batches(
            iter_evidence_batches(self.tagger, passages, calibration, start, context, lookahead_seconds)
        )
        for batch in (
            self._multimodal_stage.add_detections(batches, audio_stream.get_samples, start)
            if self._multimodal_stage
            else batches
        ):
            audio_stream.discard_samples_before(batch.until)
            yield batch

    def _transcribe_audio(self, audio_stream: AudioStream, mode: Mode, start: float) -> Iterator[Passage]:
        if mode == "thorough":
            return transcribe_stream(self.recogniser, audio_stream.iter_blocks(), start)
        skim_source = AudioSkimSource(self.recogniser, audio_stream.iter_blocks(), start)
        skim = Skim(
            skim_source,
            lambda sentences: self.tagger.create_scorer().add_sentences(sentences),
            start,
            audio_stream.encoder_change_times,
        )
        return skim.iter_passages()
