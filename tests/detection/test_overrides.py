from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skipcast.core.evidence import Detection
from skipcast.core.result import get_cut_spans
from skipcast.core.spans import Span, clip_spans, measure_coverage
from skipcast.detection.decoder import Decoder, Policy
from skipcast.detection.overrides import Override
from tests.scripted_worker import make_evidence_batch


def make_decoder(text_ads, *overrides, detections=()):
    decoder = Decoder(
        Policy(120),
        [make_evidence_batch(0, 900, text_ads, is_final=True).model_copy(update={"detections": detections})],
    )
    decoder.set_overrides(overrides)
    return decoder


def summarise_ads(decoder):
    return [(ad.start, ad.end, ad.cut, *ad.evidence) for ad in decoder.ads]


def make_cut_override(start, end, source="marker", kind="spot"):
    return Override.from_ad(Span(start, end), kind, source)


def make_restore_override(start, end):
    return Override(Span(start, end), None, None, ("correction",))


def test_override_replaces_text_edge_and_keeps_next_ad():
    assert summarise_ads(make_decoder([(100, 160)], make_cut_override(101.5, 130))) == [
        (101.5, 130, True, "text", "marker"),
        (130, 160, True, "text"),
    ]


def test_cuts_short_gap_between_two_overrides():
    assert (
        measure_coverage(
            get_cut_spans(make_decoder([(100, 160)], make_cut_override(100, 129), make_cut_override(131, 160)).ads)
        )
        == 60
    )


def test_drops_short_remainder_beside_moved_ad():
    correction = Override(Span(100.5, 160), Span(110, 160), None, ("correction",))
    assert get_cut_spans(make_decoder([(100, 160)], correction).ads) == [(110, 160)]


def test_restored_ad_is_listed_but_not_cut():
    assert summarise_ads(make_decoder([(100, 160)], make_restore_override(140, 200))) == [
        (100, 140, True, "text"),
        (140, 160, False, "text", "correction"),
    ]


def test_correction_is_cut_regardless_of_kind_unless_kinds_is_empty():
    decoder = make_decoder([(300, 330)], make_cut_override(100, 130, "correction", "self"))
    assert get_cut_spans(decoder.select_ads(["promo"])) == [(100, 130)]
    assert get_cut_spans(decoder.select_ads([])) == []


@pytest.mark.parametrize(("text_ads", "expected"), [([], []), ([(100, 220)], [(100, 280)])])
def test_long_sponsor_chapter_requires_text_confirmation(text_ads, expected):
    assert get_cut_spans(make_decoder(text_ads, make_cut_override(100, 280, "chapter")).ads) == expected


def test_detection_must_reach_policy_mtbfp():
    detections = [Detection(100, 130, 0.9, 60), Detection(200, 230, 0.99, 500), Detection(300, 330, 0.7, None)]
    assert get_cut_spans(make_decoder([], detections=detections).ads) == [(200, 230), (300, 330)]


SPANS = st.builds(lambda start, duration: Span(start, start + duration), st.integers(0, 300), st.integers(1, 90))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(SPANS, st.booleans()), min_size=1, max_size=6))
def test_ads_never_overlap_and_last_override_takes_precedence(corrections):
    overrides = [
        make_cut_override(*span, "correction") if is_cut else make_restore_override(*span)
        for span, is_cut in corrections
    ]
    ads = make_decoder([(50, 120), (200, 260)], *overrides).ads
    assert all(previous_ad.start < previous_ad.end <= next_ad.start for previous_ad, next_ad in pairwise(ads))
    span, is_cut = corrections[-1]
    assert measure_coverage(clip_spans(get_cut_spans(ads), span)) == span.duration * is_cut
