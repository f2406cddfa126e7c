from itertools import pairwise

import numpy as np
import pytest

from skipcast.audio.media import SAMPLE_RATE
from skipcast.core.sentences import Passage, TimedText, split_finished_sentences
from skipcast.models.speech import transcribe_stream


def make_silence(seconds):
    return np.zeros(seconds * SAMPLE_RATE, np.float32)


def collect_sentences(passages):
    return [sentence for passage in passages for sentence in passage.sentences]


@pytest.fixture(scope="module")
def passages(recogniser, speech_samples):
    return list(transcribe_stream(recogniser, np.array_split(speech_samples, 50)))


def test_transcribes_whole_episode(passages, reference_segments):
    text = " ".join(sentence.text for sentence in collect_sentences(passages)).lower()
    assert all(phrase in text for phrase in ("car insurance", "brought to you by", "potatoes"))
    assert len(text.split()) == pytest.approx(
        sum(len(segment["text"].split()) for segment in reference_segments), rel=0.08
    )


def test_passages_are_in_time_order(passages, speech_samples):
    assert all(
        previous_sentence.start < previous_sentence.end <= next_sentence.start
        for previous_sentence, next_sentence in pairwise(collect_sentences(passages))
    )
    for previous_passage, next_passage in pairwise([Passage(0, []), *passages]):
        assert all(
            previous_passage.until <= start and end <= next_passage.until for start, end, _ in next_passage.sentences
        )
    assert passages[0].until <= 30
    assert passages[-1].until == pytest.approx(len(speech_samples) / SAMPLE_RATE)


@pytest.mark.parametrize("boundary", ["start", "end"])
def test_sentence_boundaries_match_reference(passages, reference_segments, boundary):
    boundary_errors = [
        min(abs(getattr(sentence, boundary) - segment[boundary]) for segment in reference_segments)
        for sentence in collect_sentences(passages)
    ]
    assert np.percentile(boundary_errors, 75) < 0.1


def test_resumes_from_passage_boundary(recogniser, passages, speech_samples):
    until = passages[0].until
    resumed_sentence = next(
        transcribe_stream(recogniser, [speech_samples[round(until * SAMPLE_RATE) :]], until)
    ).sentences[0]
    expected_sentence = passages[1].sentences[0]
    assert resumed_sentence.start == pytest.approx(expected_sentence.start, abs=0.1)
    assert resumed_sentence.text.split()[:2] == expected_sentence.text.split()[:2]


def test_first_passage_consumes_only_initial_blocks(recogniser, speech_samples):
    blocks = iter(np.array_split(speech_samples, 50))
    next(transcribe_stream(recogniser, blocks))
    assert len(list(blocks)) > 35


def test_passages_advance_through_silence(recogniser):
    passages = list(transcribe_stream(recogniser, (make_silence(10) for _ in range(30)), start=5))
    assert len(passages) > 2
    assert collect_sentences(passages) == []
    assert passages[-1].until == pytest.approx(305)


def test_empty_audio_yields_one_empty_passage(recogniser):
    assert list(transcribe_stream(recogniser, [], start=7)) == [Passage(7, [])]


def test_no_sentence_spans_long_silence(recogniser, speech_samples):
    sentences = collect_sentences(
        transcribe_stream(
            recogniser,
            [speech_samples[: 6 * SAMPLE_RATE], make_silence(12), speech_samples[6 * SAMPLE_RATE : 12 * SAMPLE_RATE]],
        )
    )
    assert {sentence.start < 6 for sentence in sentences} == {True, False}
    assert all(sentence.end < 6.5 or sentence.start > 17.5 for sentence in sentences)


def test_transcribes_radio_speech_and_skips_music(recogniser, radio_samples):
    sentences = collect_sentences(
        transcribe_stream(recogniser, [radio_samples[20 * SAMPLE_RATE : 90 * SAMPLE_RATE]], start=20)
    )
    assert all(sentence.end < 31 or sentence.start > 74 for sentence in sentences)
    assert any("news" in sentence.text.lower() for sentence in sentences)


def test_unfinished_sentence_stays_pending_until_long_pause():
    words = [TimedText(0, 1, "Hello."), TimedText(1, 2, "And"), TimedText(2, 3, "then")]
    assert split_finished_sentences(words, 3.2) == (words[:1], words[1:])
    assert split_finished_sentences(words, 9) == ([words[0], TimedText(1, 3, "And then")], [])
