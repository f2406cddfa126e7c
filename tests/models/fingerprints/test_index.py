import random

from skipcast.models.fingerprints import FingerprintIndex
from tests.models.fingerprints.factories import build_index, find_matches, make_random_words


def test_index_contains_only_retained_recordings_after_many_updates(monkeypatch):
    monkeypatch.setattr("skipcast.models.fingerprints.index._SHARD_TICKS", 2000)
    rng, index, live_ids = random.Random(0), FingerprintIndex(), set()
    for iteration in range(40):
        live_ids -= set(rng.sample(sorted(live_ids), len(live_ids) // 10))
        added_fingerprints = {
            recording_id: make_random_words(4, recording_id)
            for recording_id in range(iteration * 30, iteration * 30 + rng.choice([0, 1, 2, 30]))
        }
        live_ids |= added_fingerprints.keys()
        index.update_recordings(added_fingerprints, live_ids)
        assert index.recording_ids == live_ids
    query_words = b"".join(make_random_words(4, recording_id) for recording_id in range(1200))
    assert [match.recording_id for match in find_matches(query_words, index)] == sorted(live_ids)


def test_removed_recording_can_be_added_again():
    recordings = {recording_id: make_random_words(5, recording_id) for recording_id in range(10)}
    index = build_index(recordings)
    index.update_recordings({}, range(1, 10))
    assert find_matches(recordings[0], index) == []
    index.update_recordings(recordings, recordings)
    assert [match.recording_id for match in find_matches(recordings[0] + recordings[1], index)] == [0, 1]


def test_empty_and_silent_recordings_match_nothing():
    for recording in (b"", bytes(4000)):
        index = build_index({1: recording})
        assert index.recording_ids == {1}
        assert find_matches(bytes(4000) + make_random_words(5, 0), index) == []
