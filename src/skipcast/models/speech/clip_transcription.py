"""Transcribes clips, with a second pass over speech that Whisper skipped."""

from collections.abc import Iterator, Sequence

from skipcast.core.sentences import TimedText
from skipcast.models.speech.clips import FRAME_SECONDS, Clip, bisect_clip
from skipcast.models.speech.recogniser import ClipTranscript, Recogniser
from skipcast.models.speech.word_alignment import align_words_to_pauses

_MIN_MISSED_SPEECH_SECONDS = 2.5


def transcribe_clips(recogniser: Recogniser, clips: Sequence[Clip], language: str = "en") -> ClipTranscript:
    """Return the language of the last clip and the words of all `clips`, in order and in episode time."""
    transcripts = _run_recogniser(recogniser, clips, language)
    language = transcripts[-1].language if transcripts else language
    words_by_clip = [transcript.words for transcript in transcripts]
    missed_gaps = [
        (index, gap) for index, clip in enumerate(clips) for gap in _find_missed_speech(clip, words_by_clip[index])
    ]
    retry_transcripts = _run_recogniser(recogniser, [gap for _, gap in missed_gaps], language)
    for (index, _), retry_transcript in zip(missed_gaps, retry_transcripts, strict=True):
        words_by_clip[index] = sorted(words_by_clip[index] + retry_transcript.words, key=lambda word: word.start)
    return ClipTranscript(
        language, [word for aligned_words in map(align_words_to_pauses, clips, words_by_clip) for word in aligned_words]
    )


def _run_recogniser(recogniser: Recogniser, clips: Sequence[Clip], language: str) -> list[ClipTranscript]:
    transcripts = recogniser.transcribe_clips([clip.samples for clip in clips], language)
    return [
        ClipTranscript(
            detected_language, [TimedText(clip.start + start, clip.start + end, text) for start, end, text in words]
        )
        for clip, (detected_language, words) in zip(clips, transcripts, strict=True)
    ]


def _find_missed_speech(clip: Clip, words: list[TimedText]) -> Iterator[Clip]:
    """Yield the voiced gaps between `words`, caused by a repetition loop, early stop or skipped sentence."""
    gap_starts = [clip.start, *(word.end for word in words)]
    gap_ends = [*(word.start for word in words), clip.end]
    for gap in map(clip.slice_seconds, gap_starts, gap_ends):
        if gap.voiced_mask.sum() * FRAME_SECONDS >= _MIN_MISSED_SPEECH_SECONDS:
            # Greedy decoding would repeat the failure on identical input, so a clip without words is bisected.
            yield from [gap] if words else bisect_clip(gap)
