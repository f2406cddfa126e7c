from hypothesis import given, settings
from hypothesis import strategies as st

from skipcast.core.evidence import EvidenceBatch
from skipcast.detection.decoder import Decoder, Policy
from tests.scripted_worker import CALIBRATION, make_evidence_batch, make_scored_sentence


def make_sentences(start, end, log_odds=-8.0, **options):
    return [make_scored_sentence(time, time + 2, log_odds, **options) for time in range(start, end, 2)]


def decode_sentences(sentences, until=600, policy=Policy(120)):  # noqa: B008
    return Decoder(
        policy, [EvidenceBatch(until=until, sentences=sentences, calibration=CALIBRATION, is_final=True)]
    ).get_result()


def get_ad_spans(result, is_cut=True):
    return [(ad.start, ad.end) for ad in result.ads if ad.cut == is_cut]


def test_threshold_follows_mtbfp_and_clamping_adds_note():
    sentences = make_sentences(0, 100) + make_sentences(100, 130, 3.0) + make_sentences(130, 600)
    assert get_ad_spans(decode_sentences(sentences, policy=Policy(120))) == [(100, 130)]
    assert decode_sentences(sentences, policy=Policy(600)).model_dump(include={"ads", "notes"}) == {
        "ads": [],
        "notes": [],
    }
    assert "clamped to 600" in decode_sentences(sentences, policy=Policy(9999)).notes[0]


def test_edges_split_pauses_with_limited_padding():
    sentences = [
        *make_sentences(0, 98),
        make_scored_sentence(98, 99.6),
        *make_sentences(100, 130, 8),
        *make_sentences(140, 600),
    ]
    assert get_ad_spans(decode_sentences(sentences)) == [(99.8, 130.5)]


def test_pre_roll_and_post_roll_extend_to_episode_edges():
    assert get_ad_spans(
        decode_sentences(make_sentences(2, 30, 8) + make_sentences(30, 570) + make_sentences(570, 598, 8))
    ) == [(0, 30), (570, 600)]


def test_single_outlier_sentence_neither_creates_nor_splits_break():
    assert (
        get_ad_spans(decode_sentences(make_sentences(0, 100) + make_sentences(100, 102, 3) + make_sentences(102, 600)))
        == []
    )
    sentences = (
        make_sentences(0, 100)
        + make_sentences(100, 120, 8)
        + make_sentences(120, 122, -1)
        + make_sentences(122, 140, 8)
        + make_sentences(140, 600)
    )
    assert get_ad_spans(decode_sentences(sentences)) == [(100, 140)]


def test_break_spans_short_gap_and_hallucinated_text_but_not_long_gap():
    hallucinated_sentence = make_scored_sentence(125, 127, -8, text=". . . . .")
    assert get_ad_spans(
        decode_sentences(
            [*make_sentences(0, 100), *make_sentences(100, 120, 8), hallucinated_sentence, *make_sentences(134, 150, 8)]
        )
    ) == [(100, 150.5)]
    assert get_ad_spans(
        decode_sentences(make_sentences(0, 100) + make_sentences(100, 120, 8) + make_sentences(300, 320, 8))
    ) == [(100, 120.5), (299.5, 320.5)]


def test_splits_break_by_kind_and_keeps_self_promotion():
    def make_ad_sentences(start, kind):
        return [
            make_scored_sentence(start, start + 2, 8, kind, opening_probability=0.9),
            *make_sentences(start + 2, start + 20, 8, kind=kind),
        ]

    result = decode_sentences(
        make_sentences(0, 100)
        + make_ad_sentences(100, "spot")
        + make_ad_sentences(120, "self")
        + make_ad_sentences(140, "promo")
        + make_sentences(160, 600)
    )
    actual = [(ad.start, ad.end, ad.kind, ad.cut) for ad in result.ads]
    assert actual == [(100, 120, "spot", True), (120, 140, "self", False), (140, 160, "promo", True)]


def test_implausible_breaks_are_reported_but_not_cut():
    long_result = decode_sentences(
        make_sentences(0, 100) + make_sentences(100, 800, 8) + make_sentences(800, 4000), until=4000
    )
    assert (get_ad_spans(long_result), get_ad_spans(long_result, is_cut=False)) == ([], [(100, 800)])
    assert "Too much" in decode_sentences(make_sentences(0, 60, 8), until=60).ads[0].reason
    ad_heavy_sentences = [
        sentence
        for start in range(0, 3000, 300)
        for sentence in make_sentences(start, start + 280, 8) + make_sentences(start + 280, start + 300)
    ]
    assert 0 < len(get_ad_spans(decode_sentences(ad_heavy_sentences, until=3000))) < 7


def test_cuts_other_languages_only_if_enabled():
    sentences = (
        make_sentences(0, 20, 8) + make_sentences(20, 50, 8, language="de") + make_sentences(50, 600, language="de")
    )
    result = decode_sentences(sentences)
    assert (get_ad_spans(result), get_ad_spans(result, is_cut=False)) == ([(0, 20)], [(20, 50)])
    assert "(de) is left uncut" in result.notes[0]
    assert get_ad_spans(decode_sentences(sentences, policy=Policy(120, other_languages=True))) == [(0, 20), (20, 50)]


def test_finalised_until_stops_at_start_of_open_break():
    decoder = Decoder(Policy(120), [make_evidence_batch(0, 100)])
    assert decoder.finalised_end_time == 100
    decoder.add_batch(make_evidence_batch(100, 140, [(110, 150)]))
    assert (decoder.finalised_end_time, decoder.ads) == (110, [])
    decoder.add_batch(make_evidence_batch(140, 160, [(110, 150)]))
    assert (decoder.finalised_end_time, get_ad_spans(decoder.get_result())) == (160, [(110, 150)])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([0, 0.4, 3, 50]), st.floats(0.1, 20), st.floats(-9, 9)), max_size=40))
def test_later_batches_do_not_change_finalised_ads(sentence_specs):
    decoder, current_time = Decoder(Policy(30)), 0.0
    for index, (pause_seconds, duration, log_odds) in enumerate(sentence_specs, 1):
        finalised_end_time, previous_ads = decoder.finalised_end_time, list(decoder.ads)
        sentence = make_scored_sentence(
            current_time + pause_seconds, current_time := current_time + pause_seconds + duration, log_odds
        )
        decoder.add_batch(
            EvidenceBatch(
                until=current_time, sentences=[sentence], calibration=CALIBRATION, is_final=index == len(sentence_specs)
            )
        )
        assert decoder.ads[: len(previous_ads)] == previous_ads
        assert all(
            finalised_end_time - 0.01 <= ad.start < ad.end <= current_time + 0.01
            for ad in decoder.ads[len(previous_ads) :]
        )
        assert finalised_end_time <= decoder.finalised_end_time <= current_time
