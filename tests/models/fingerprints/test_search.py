from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from skipcast.audio.media.decoding import SAMPLE_RATE, decode_audio
from skipcast.core.fingerprint import TICK_SECONDS, WORD_BYTES, slice_fingerprint
from skipcast.core.spans import Span
from skipcast.models.fingerprints.search import MAX_EPISODE_MATCHES
from tests.audio_fixtures import make_modulated_tone, make_mp3
from tests.models.fingerprints.factories import build_index, extract_words, find_matches, make_random_words

SPOT_WORDS = make_random_words(32, 1)


def approximate_matches(*matches):
    return [pytest.approx(match, abs=0.2) for match in matches]


def make_silent_words(seconds):
    return bytes(round(seconds / TICK_SECONDS) * WORD_BYTES)


@pytest.mark.parametrize(("bitrate", "gain", "offset"), [(32000, 0.1, 2.016), (64000, 2, 1.7771)])
def test_finds_a_spot_reencoded_at_another_gain_and_offset(bitrate, gain, offset):
    source_samples = make_modulated_tone(14, SAMPLE_RATE, seed=1)
    index = build_index({7: slice_fingerprint(extract_words(source_samples), Span(2, 12))})
    episode_samples = np.concatenate(
        [
            make_modulated_tone(offset, SAMPLE_RATE, 2),
            source_samples[2 * SAMPLE_RATE : 12 * SAMPLE_RATE],
            make_modulated_tone(2, SAMPLE_RATE, 3),
        ]
    )
    samples = np.concatenate(
        list(decode_audio([make_mp3(rate=SAMPLE_RATE, bitrate=bitrate, samples=episode_samples * gain)]))
    )
    assert find_matches(extract_words(samples), index) == approximate_matches((offset, offset + 10, 7, offset))


def test_shared_background_music_is_not_a_match():
    music, first_voice, second_voice = (make_modulated_tone(10, SAMPLE_RATE, seed) for seed in range(3))
    index = build_index({1: extract_words(first_voice + music / 3)})
    assert find_matches(extract_words(first_voice + music / 3), index)
    assert (
        find_matches(extract_words(second_voice + music / 3), index) == find_matches(extract_words(music), index) == []
    )


def test_finds_each_full_and_partial_occurrence():
    query_words = (
        make_random_words(8, 2)
        + SPOT_WORDS
        + SPOT_WORDS
        + make_random_words(8, 3)
        + slice_fingerprint(SPOT_WORDS, Span(16, 24))
        + make_random_words(8, 4)
    )
    assert find_matches(query_words, build_index({1: SPOT_WORDS})) == approximate_matches(
        (8, 40, 1, 8), (40, 72, 1, 40), (80, 88, 1, 64)
    )


@pytest.mark.parametrize(
    ("stored_seconds", "shared_seconds", "expected_count"), [(60, 2.5, 0), (60, 3, 1), (400, 9, 0), (400, 10, 1)]
)
def test_match_requires_3_seconds_of_a_spot_or_10_of_an_episode(stored_seconds, shared_seconds, expected_count):
    recording_words = make_random_words(stored_seconds, 1)
    query_words = (
        make_random_words(15, 2)
        + slice_fingerprint(recording_words, Span(20, 20 + shared_seconds))
        + make_random_words(15, 3)
    )
    assert len(find_matches(query_words, build_index({1: recording_words}))) == expected_count


def test_match_spans_pauses_and_includes_silence_at_its_edges():
    spot_words = (
        make_silent_words(1)
        + make_random_words(4, 1)
        + make_silent_words(3)
        + make_random_words(4, 2)
        + make_silent_words(1)
    )
    query_words = make_random_words(8, 3) + make_silent_words(4) + spot_words + make_silent_words(4)
    assert find_matches(query_words, build_index({1: spot_words})) == approximate_matches((12, 25, 1, 12))


def test_gap_in_a_stored_fingerprint_is_not_matched():
    stored_words = (
        slice_fingerprint(SPOT_WORDS, Span(0, 8)) + make_silent_words(16) + slice_fingerprint(SPOT_WORDS, Span(24, 32))
    )
    assert find_matches(SPOT_WORDS, build_index({1: stored_words})) == approximate_matches((0, 8, 1, 0), (24, 32, 1, 0))


def test_long_match_is_split_into_contiguous_parts():
    episode_words = make_random_words(504, 1)
    matches = find_matches(
        make_random_words(8, 2) + episode_words + make_random_words(8, 3), build_index({1: episode_words})
    )
    assert (matches[0].start, matches[-1].end) == pytest.approx((8, 512))
    assert all(match.end - match.start <= 120 for match in matches)
    assert all(previous_match.end == next_match.start for previous_match, next_match in pairwise(matches))


def test_limits_episode_matches_per_range_but_not_spot_matches():
    shared_words = make_random_words(12, 2)
    episodes = {recording_id: SPOT_WORDS + make_random_words(300, recording_id) for recording_id in range(100, 200)} | {
        99: make_random_words(300, 99) + shared_words
    }
    index = build_index(episodes | dict.fromkeys(range(40), SPOT_WORDS))
    recording_ids = [
        match.recording_id
        for match in find_matches(make_random_words(12, 3) + SPOT_WORDS + shared_words + make_random_words(8, 4), index)
    ]
    assert sorted(recording_id for recording_id in recording_ids if recording_id < 100) == [*range(40), 99]
    assert sum(recording_id >= 100 for recording_id in recording_ids) == MAX_EPISODE_MATCHES


def test_looping_spot_is_matched_once_in_full():
    spot_words = make_random_words(4, 1) * 8
    assert find_matches(
        make_random_words(8, 2) + spot_words + make_random_words(8, 3), build_index({1: spot_words})
    ) == approximate_matches((8, 40, 1, 8))


def test_looped_audio_yields_bounded_match_count():
    loop_words = make_random_words(1, 1)
    matches = find_matches(
        loop_words * 300, build_index({0: loop_words * 30} | dict.fromkeys(range(1, 11), loop_words * 400))
    )
    match_counts = Counter(match.recording_id for match in matches)
    assert match_counts[0] > 0
    assert max(match_counts.values()) <= 20
