from hypothesis import given, settings
from hypothesis import strategies as st

from skipcast.core.spans import Span, clip_spans, measure_coverage, merge_spans, subtract_spans

deterministic_settings = settings(derandomize=True, database=None, deadline=None)
TIMES = st.integers(0, 40)
SPANS = st.builds(Span, TIMES, TIMES)


def get_covered_seconds(spans):
    return {second for span in spans for second in range(int(span.start), int(span.end))}


@deterministic_settings
@given(st.lists(SPANS))
def test_merge_returns_sorted_disjoint_spans_with_same_coverage(spans):
    merged_spans = merge_spans(spans)
    boundaries = [boundary for span in merged_spans for boundary in span]
    assert boundaries == sorted(set(boundaries))
    assert get_covered_seconds(merged_spans) == get_covered_seconds(spans)
    assert measure_coverage(spans) == len(get_covered_seconds(spans))


def test_merge_joins_spans_within_gap():
    assert merge_spans([Span(0, 1), Span(3, 4), Span(7, 8)], gap=2) == [Span(0, 4), Span(7, 8)]


@deterministic_settings
@given(SPANS, st.lists(SPANS))
def test_clip_and_subtract_partition_window(window, cuts):
    assert get_covered_seconds(clip_spans(cuts, window)) == get_covered_seconds([window]) & get_covered_seconds(cuts)
    assert get_covered_seconds(subtract_spans(window, cuts)) == get_covered_seconds([window]) - get_covered_seconds(
        cuts
    )
