"""Adapter for faster-whisper's CTranslate2 model. All transcription steps share one encoder pass."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ctranslate2
import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.tokenizer import Tokenizer

from skipcast.audio.media import SAMPLE_RATE
from skipcast.core.cpus import get_cpu_count
from skipcast.core.sentences import TimedText
from skipcast.models.speech.audio_buffer import Samples
from skipcast.models.speech.features import HOP_SAMPLES, MAX_FRAMES, compute_log_mel
from skipcast.models.speech.tokens import join_words, truncate_repetition

_MAX_TOKENS_PER_SECOND = 6  # Fast English speech has 5. The limit bounds the cost of a repetition loop.
_ALIGNMENT_STEP_SECONDS = 0.02


class EncodedClips(NamedTuple):
    states: Any
    durations: list[float]


class Hypothesis(NamedTuple):
    language: str
    tokens: list[int]
    score: float


class Whisper:
    def __init__(self, model_directory: Path, device: str, thread_count: int) -> None:
        """Support `thread_count` concurrent callers, which share the weights and divide the CPU cores."""
        compute_type = "float16" if device == "cuda" else "int8"
        if compute_type not in ctranslate2.get_supported_compute_types(device):
            compute_type = "auto"
        cpu_threads = get_cpu_count() // thread_count
        self._whisper_model = WhisperModel(
            str(model_directory), device, compute_type=compute_type, cpu_threads=cpu_threads, num_workers=thread_count
        )
        self._model = self._whisper_model.model
        # A converted model may lack the preprocessor_config.json from which faster-whisper reads the mel count.
        self._mel_filters = FeatureExtractor(feature_size=self._model.n_mels).mel_filters
        self._suppressed_tokens = [-1, *self._create_tokenizer("en").non_speech_tokens]

    def encode_clips(self, clips: Sequence[Samples], frame_count: int = MAX_FRAMES) -> EncodedClips:
        features = np.stack([compute_log_mel(clip, self._mel_filters, frame_count) for clip in clips])
        durations = [len(clip) / SAMPLE_RATE for clip in clips]
        if self._model.device == "cuda":
            return EncodedClips(self._whisper_model.encode(features), durations)
        # On a CPU, batched encoding is no faster and allocates memory for all clips simultaneously.
        states = np.concatenate([np.array(self._whisper_model.encode(clip_features)) for clip_features in features])
        return EncodedClips(ctranslate2.StorageView.from_array(states), durations)

    def detect_languages(self, encoded_clips: EncodedClips) -> list[tuple[str, float]]:
        """Return each clip's most likely language and its probability."""
        if not self._model.is_multilingual:
            return [("en", 1.0) for _ in encoded_clips.durations]
        language_rankings = self._model.detect_language(encoded_clips.states)
        return [(token.strip("<|>"), probability) for (token, probability), *_ in language_rankings]

    def decode_clips(self, encoded_clips: EncodedClips, languages: Sequence[str]) -> list[Hypothesis]:
        tokenizers = map(self._create_tokenizer, languages)
        max_tokens = 16 + round(_MAX_TOKENS_PER_SECOND * max(encoded_clips.durations))
        results = self._model.generate(
            encoded_clips.states,
            [[*tokenizer.sot_sequence, tokenizer.no_timestamps] for tokenizer in tokenizers],
            beam_size=1,
            max_length=2 * max_tokens,  # CTranslate2 reserves half of max_length for a prompt.
            suppress_tokens=self._suppressed_tokens,
            return_scores=True,
            return_no_speech_prob=True,
        )
        return list(map(self._build_hypothesis, languages, results, strict=True))

    def align_words(self, encoded_clips: EncodedClips, hypotheses: Sequence[Hypothesis]) -> list[list[TimedText]]:
        words_by_clip: list[list[TimedText]] = [[] for _ in hypotheses]
        frame_counts = [max(2, int(duration * SAMPLE_RATE / HOP_SAMPLES)) for duration in encoded_clips.durations]
        for language in {hypothesis.language for hypothesis in hypotheses if hypothesis.tokens}:
            tokenizer = self._create_tokenizer(language)
            token_sequences = [hypothesis.tokens or [tokenizer.eot] for hypothesis in hypotheses]
            results = self._model.align(encoded_clips.states, tokenizer.sot_sequence, token_sequences, frame_counts)
            for index, (hypothesis, result) in enumerate(zip(hypotheses, results, strict=True)):
                if hypothesis.tokens and hypothesis.language == language:
                    words_by_clip[index] = _build_timed_words(tokenizer, hypothesis.tokens, result.alignments)
        return words_by_clip

    def run_warmup(self, clips: Sequence[Samples], frame_count: int) -> list[list[TimedText]]:
        """Run every inference step on `clips`. Silence decodes to no tokens, so a fixed text is aligned instead."""
        encoded_clips = self.encode_clips(clips, frame_count)
        self.detect_languages(encoded_clips)
        self.decode_clips(encoded_clips, ["en"] * len(clips))
        tokens = self._create_tokenizer("en").encode(
            " test" * round(_MAX_TOKENS_PER_SECOND * max(encoded_clips.durations))
        )
        return self.align_words(encoded_clips, [Hypothesis("en", tokens, 0.0)] * len(clips))

    def get_text(self, hypothesis: Hypothesis) -> str:
        return str(self._create_tokenizer(hypothesis.language).decode(hypothesis.tokens)).strip()

    def _build_hypothesis(self, language: str, result: Any) -> Hypothesis:
        end_of_text = self._create_tokenizer(language).eot
        generated_tokens = [token for token in result.sequences_ids[0] if token < end_of_text]
        score = result.scores[0]
        # Whisper hallucinates over silence, so a higher no-speech probability requires a higher score.
        if not generated_tokens or (result.no_speech_prob > 0.6 and score * result.no_speech_prob < -0.6):
            return Hypothesis(language, [], -np.inf)
        tokens = truncate_repetition(generated_tokens)
        # Repetition loops get the highest scores, so their score is discarded.
        return Hypothesis(language, tokens, score if tokens == generated_tokens else -np.inf)

    def _create_tokenizer(self, language: str) -> Any:
        return Tokenizer(self._whisper_model.hf_tokenizer, self._model.is_multilingual, "transcribe", language)


def _build_timed_words(tokenizer: Any, tokens: list[int], alignment: list[tuple[int, int]]) -> list[TimedText]:
    """Return the timed words of `tokens`, given `alignment`, a list of (token index, time step) pairs."""
    if not alignment:
        return []
    token_indices, time_steps = np.array(alignment).T
    texts, token_groups = tokenizer.split_tokens_on_unicode(tokens)
    boundaries = np.searchsorted(token_indices, np.cumsum([0, *map(len, token_groups)]))
    boundary_times = (time_steps.take(boundaries, mode="clip") * _ALIGNMENT_STEP_SECONDS).tolist()
    return join_words(map(TimedText, boundary_times, boundary_times[1:], texts))
