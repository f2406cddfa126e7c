import random
from itertools import repeat

import pytest

from skipcast.core.evidence import Detection, EvidenceBatch, FingerprintChunk, Sentence, SplicePoint
from skipcast.core.fingerprint import TICK_SECONDS, WORD_BYTES
from skipcast.models.fingerprints import add_matches
from tests.models.fingerprints.factories import build_index, find_matches, make_batch, make_random_words

SPOT_WORDS, RERUN_WORDS = make_random_words(32, 1), make_random_words(320, 2)
EPISODE_WORDS = (
    make_random_words(40, 3)
    + SPOT_WORDS
    + make_random_words(40, 4)
    + RERUN_WORDS
    + make_random_words(16, 5)
    + SPOT_WORDS
)
DURATION_SECONDS = 480
INDEX = build_index({1: SPOT_WORDS, 2: RERUN_WORDS})
SENTENCES = [Sentence(time, time + 2.5, "Hello.", (0, 0, 0, 0), 0) for time in range(0, DURATION_SECONDS, 3)]
SPLICE_POINTS = [SplicePoint(time, 1) for time in range(0, DURATION_SECONDS, 7)]
DETECTIONS = [Detection(time, time + 2.5, 1, None) for time in range(0, DURATION_SECONDS, 33)]


def iter_batches(lookaheads, start=0):
    """Yield a batch every 6 s, with a fingerprint that ends `next(lookaheads)` seconds after its `until`."""
    start_tick = round(start / TICK_SECONDS)
    for batch_start in range(start, DURATION_SECONDS, 6):
        until = min(batch_start + 6, DURATION_SECONDS)
        is_final = until == DURATION_SECONDS
        stop_tick = round(min(until + (0 if is_final else next(lookaheads)), DURATION_SECONDS) / TICK_SECONDS)
        chunk = (
            FingerprintChunk(
                first_tick=start_tick, words=EPISODE_WORDS[start_tick * WORD_BYTES : stop_tick * WORD_BYTES]
            )
            if stop_tick > start_tick
            else None
        )
        start_tick = max(start_tick, stop_tick)
        evidence_lists = [
            [item for item in items if batch_start <= item[0] < until]
            for items in (SENTENCES, SPLICE_POINTS, DETECTIONS)
        ]
        yield make_batch(until, chunk, is_final, *evidence_lists)


def collect_matches(batches):
    return [match for batch in batches for match in batch.matches]


@pytest.mark.parametrize("seed", range(5))
def test_each_item_is_released_once_in_the_batch_that_covers_its_start(seed):
    rng = random.Random(seed)
    input_batches: list[EvidenceBatch] = list(iter_batches(iter(lambda: rng.uniform(-8, 40), None)))
    output_batches = list(add_matches(input_batches, INDEX))
    assert [batch.fingerprint for batch in output_batches] == [batch.fingerprint for batch in input_batches]
    assert (output_batches[-1].until, output_batches[-1].is_final) == (DURATION_SECONDS, True)
    for batch_start, batch, input_batch in zip(
        [0] + [batch.until for batch in output_batches], output_batches, input_batches, strict=False
    ):
        assert batch_start <= batch.until <= input_batch.until
        items = [*batch.sentences, *batch.splice_points, *batch.detections, *batch.matches]
        assert all(batch_start <= item[0] < batch.until for item in items)
        assert all(sentence.end <= batch.until for sentence in batch.sentences)
    assert [sentence for batch in output_batches for sentence in batch.sentences] == SENTENCES
    assert [point for batch in output_batches for point in batch.splice_points] == SPLICE_POINTS
    assert [detection for batch in output_batches for detection in batch.detections] == DETECTIONS
    assert collect_matches(output_batches) == find_matches(EPISODE_WORDS, INDEX)


def test_buffers_evidence_only_while_a_match_is_open():
    batches = add_matches(iter_batches(repeat(10)), INDEX)
    assert [next(batches).until for _ in range(14)] == [6, 12, 18, 24, 30, 36, 39, 39, 39, 39, 66, 72, 78, 84]


def test_resumed_job_finds_the_match_that_was_open():
    batches = add_matches(iter_batches(repeat(10), start=39), INDEX, start=39)
    assert collect_matches(batches) == find_matches(EPISODE_WORDS, INDEX)


def test_job_resumed_inside_a_match_reports_the_remainder():
    batches = add_matches(iter_batches(repeat(10), start=51), INDEX, start=51)
    assert collect_matches(batches)[0] == pytest.approx((51, 72, 1, 40), abs=TICK_SECONDS)


def test_without_a_fingerprint_evidence_is_buffered_until_the_final_batch():
    splice_points = [SplicePoint(5, 1)]
    first_batch, last_batch = add_matches(
        [make_batch(30, splice_points=splice_points), make_batch(60, is_final=True)], INDEX
    )
    assert (first_batch.until, first_batch.splice_points, last_batch.until, last_batch.splice_points) == (
        0,
        [],
        60,
        splice_points,
    )
