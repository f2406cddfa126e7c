import pytest

from skipcast.audio.media import SAMPLE_RATE
from skipcast.models.speech.clip_transcription import transcribe_clips
from skipcast.models.speech.clips import Clip


class LossyRecogniser:
    """Drops the words from `start` to `end` on the first call, as Whisper occasionally does."""

    def __init__(self, recogniser, start, end):
        self.recogniser, self.dropped_span = recogniser, (start, end)

    def transcribe_clips(self, clips, language):
        (start, end), self.dropped_span = self.dropped_span, (0, 0)
        return [
            transcript._replace(words=[word for word in transcript.words if not start <= word.start < end])
            for transcript in self.recogniser.transcribe_clips(clips, language)
        ]


@pytest.mark.parametrize("dropped_span", [(8, 30), (3, 9), (0, 30)])
def test_retranscribes_missed_speech(recogniser, speech_samples, reference_segments, dropped_span):
    clip = Clip.from_samples(
        speech_samples[22 * SAMPLE_RATE : round(reference_segments[8]["end"] * SAMPLE_RATE)], start=22
    )
    words = transcribe_clips(LossyRecogniser(recogniser, *dropped_span), [clip]).words
    assert len(words) == pytest.approx(sum(len(segment["text"].split()) for segment in reference_segments[5:9]), abs=3)
    assert words == sorted(words)
