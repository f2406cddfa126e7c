import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skipcast.core.evidence import EvidenceBatch, FingerprintMatch, SplicePoint
from skipcast.detection.decoder import Decoder, Policy
from skipcast.detection.snapping import MAX_SNAP_SECONDS
from tests.scripted_worker import CALIBRATION, make_scored_sentence

SNAPPED_EVIDENCE = ["text", "splice"]


def make_sentences(start, end, log_odds=-8.0):
    return [make_scored_sentence(time, time + 2, log_odds) for time in range(start, end, 2)]


def make_batch(sentences, points=(), until=300, is_final=True, **fields):
    points = [SplicePoint(*point) if isinstance(point, tuple) else SplicePoint(point, 1) for point in points]
    return EvidenceBatch(
        until=until, sentences=sentences, splice_points=points, calibration=CALIBRATION, is_final=is_final, **fields
    )


def decode_ads(*batches):
    return [(ad.start, ad.end, ad.evidence) for ad in Decoder(Policy(120), batches).ads]


SENTENCES = make_sentences(0, 90) + make_sentences(100, 130, 8) + make_sentences(140, 300)


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        pytest.param([], (99.5, 130.5, ["text"]), id="no splice point"),
        pytest.param([98, 133], (98, 133, SNAPPED_EVIDENCE), id="lead-in and tail"),
        pytest.param([97, 98.5, 131, 133], (98.5, 131, SNAPPED_EVIDENCE), id="theme beyond first point"),
        pytest.param([97, 100.2, 129.8, 133], (100, 130, SNAPPED_EVIDENCE), id="point just inside speech"),
        pytest.param([95, 135], (99.5, 130.5, ["text"]), id="beyond snap distance"),
        pytest.param(
            [96.5, (97, 0.5), (131.5, 0.5)], (99.5, 131.5, SNAPPED_EVIDENCE), id="weak point has shorter snap distance"
        ),
        pytest.param([50, 110, 200, 230], (99.5, 130.5, ["text"]), id="points alone cause no cut"),
    ],
)
def test_edges_snap_to_first_splice_point_outwards(points, expected):
    assert decode_ads(make_batch(SENTENCES, points)) == [expected]


def test_edge_never_snaps_into_show_speech():
    sentences = [
        *make_sentences(0, 98),
        make_scored_sentence(98, 99),
        *make_sentences(100, 130, 8),
        *make_sentences(131, 299),
    ]
    assert decode_ads(make_batch(sentences, [98.9, 131.1])) == [(99.5, 130.5, ["text"])]


@pytest.mark.parametrize(
    ("outer_seconds", "outer_log_odds", "points", "expected_span"),
    [
        pytest.param(8, 1, [100, 130], (100, 130), id="uncertain speech beyond clear splices"),
        pytest.param(8, 1, [100.2], (100, 138), id="one splice just inside speech"),
        pytest.param(8, 1, [], (92, 138), id="no splice"),
        pytest.param(8, 1, [(100, 0.6), (130, 0.6)], (92, 138), id="weak splices"),
        pytest.param(8, 6, [100, 130], (92, 138), id="certain speech"),
        pytest.param(20, 1, [100, 130], (80, 150), id="too long for spillover"),
    ],
)
def test_cut_does_not_cross_clear_splice_into_show(outer_seconds, outer_log_odds, points, expected_span):
    sentences = [
        *make_sentences(0, 100 - outer_seconds),
        *make_sentences(100 - outer_seconds, 100, outer_log_odds),
        *make_sentences(100, 130, 8),
        *make_sentences(130, 130 + outer_seconds, outer_log_odds),
        *make_sentences(130 + outer_seconds, 300),
    ]
    assert [ad[:2] for ad in decode_ads(make_batch(sentences, points))] == [expected_span]


def test_pre_roll_and_post_roll_keep_theme_but_not_subsecond_remainder():
    sentences = make_sentences(4, 30, 8) + make_sentences(30, 270) + make_sentences(270, 296, 8)
    assert decode_ads(make_batch(sentences, [3, 297])) == [(3, 30, SNAPPED_EVIDENCE), (270, 297, SNAPPED_EVIDENCE)]
    assert decode_ads(make_batch(sentences, [0.4, 299.6])) == [(0, 30, ["text"]), (270, 300, ["text"])]


def test_adjacent_ads_split_at_strongest_splice_point():
    second_ad = [make_scored_sentence(124, 126, 8, opening_probability=0.9), *make_sentences(126, 140, 8)]
    sentences = make_sentences(0, 100) + make_sentences(100, 120, 8) + second_ad + make_sentences(140, 300)
    assert decode_ads(make_batch(sentences, [121, (122, 0.6)])) == [
        (100, 121, SNAPPED_EVIDENCE),
        (121, 140, SNAPPED_EVIDENCE),
    ]


def test_edge_snaps_to_fingerprint_match_of_theme():
    assert decode_ads(make_batch(SENTENCES, [97], matches=[FingerprintMatch(91, 99, 1, 91)])) == [
        (99, 130.5, SNAPPED_EVIDENCE)
    ]


def test_splice_point_delays_finalisation_only_within_snap_distance():
    def get_finalised_end_time(points, until):
        return Decoder(
            Policy(120), [make_batch(make_sentences(0, 90), points, until, is_final=False)]
        ).finalised_end_time

    assert [get_finalised_end_time([], 99), get_finalised_end_time([97], 99), get_finalised_end_time([97], 102)] == [
        98.5,
        97,
        101.5,
    ]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 0.4, 3, 6, 50]),
            st.floats(0.1, 20),
            st.sampled_from([-9, 0, 9]),
            st.lists(st.tuples(st.floats(0, 0.99), st.floats(0.5, 1)), max_size=3),
        ),
        min_size=1,
        max_size=25,
    )
)
def test_splice_points_only_move_edges_and_respect_finalised_end_time(sentence_specs):
    batches, current_time = [], 0.0
    for pause_seconds, duration, log_odds, points in sentence_specs:
        pause_points = [(current_time + pause_seconds * fraction, strength) for fraction, strength in points]
        split_time = current_time + pause_seconds * 0.7
        sentence = make_scored_sentence(
            current_time + pause_seconds, current_time := current_time + pause_seconds + duration, log_odds
        )
        batches.append(
            make_batch([], [point for point in pause_points if point[0] < split_time], split_time, is_final=False)
        )
        batches.append(
            make_batch(
                [sentence], [point for point in pause_points if point[0] >= split_time], current_time, is_final=False
            )
        )
    batches.append(make_batch([], until=current_time + 2))
    decoder = Decoder(Policy(30))
    for batch in batches:
        finalised_end_time, previous_count = decoder.finalised_end_time, len(decoder.ads)
        decoder.add_batch(batch)
        assert all(finalised_end_time - 0.01 <= ad.start < ad.end for ad in decoder.ads[previous_count:])
    baseline_decoder = Decoder(Policy(30), [batch.model_copy(update={"splice_points": []}) for batch in batches])
    for ad, baseline_ad in zip(decoder.ads, baseline_decoder.ads, strict=True):
        assert ad.confidence == baseline_ad.confidence
        assert baseline_ad.start - MAX_SNAP_SECONDS <= ad.start < ad.end <= baseline_ad.end + MAX_SNAP_SECONDS
