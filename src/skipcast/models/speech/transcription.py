"""Streaming transcription of a whole episode."""

from collections.abc import Iterable, Iterator

from skipcast.core.sentences import Passage, TimedText, group_sentences, split_finished_sentences
from skipcast.models.speech.audio_buffer import AudioBuffer, Samples
from skipcast.models.speech.clip_transcription import transcribe_clips
from skipcast.models.speech.clips import MAX_CLIP_SECONDS, Clip, iter_clips
from skipcast.models.speech.recogniser import Recogniser


def transcribe_stream(recogniser: Recogniser, blocks: Iterable[Samples], start: float = 0.0) -> Iterator[Passage]:
    """Transcribe 16 kHz mono audio that begins `start` seconds into an episode."""
    language, until = "en", start
    pending_words: list[TimedText] = []
    for batch in _iter_batches(iter_clips(AudioBuffer(blocks, start), start), recogniser.batch_size):
        language, words = transcribe_clips(recogniser, [clip for clip in batch if clip.has_speech], language)
        until = batch[-1].end
        finished_sentences, pending_words = split_finished_sentences(pending_words + words, until)
        yield Passage(pending_words[0].start if pending_words else until, finished_sentences)
    if pending_words or until == start:
        yield Passage(until, list(group_sentences(pending_words)))


def _iter_batches(clips: Iterable[Clip], max_batch_size: int) -> Iterator[list[Clip]]:
    """Grow batches from one speech clip to `max_batch_size`, to minimise the latency of the first batch."""
    batch_size = 1
    batch: list[Clip] = []
    for clip in clips:
        batch.append(clip)
        if (
            sum(batch_clip.has_speech for batch_clip in batch) == batch_size
            or clip.end - batch[0].start > batch_size * MAX_CLIP_SECONDS
        ):
            yield batch
            batch, batch_size = [], min(batch_size + 1, max_batch_size)
    if batch:
        yield batch
