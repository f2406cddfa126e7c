import pytest

from skipcast.core.spans import Span
from skipcast.core.time_mapping import TimeMapping
from tests.app.rss.samples import build_feed, build_item, build_notes_xml, render_proxied_feed, select_xpath

CUTS = [Span(0, 60), Span(600, 690)]
TIME_MAPPING = TimeMapping(7200, CUTS, CUTS)
REVIEW_URL = "https://proxy.example/r/key"


def render_notes(text, **listing_fields):
    return select_xpath(
        render_proxied_feed(build_feed(build_item(build_notes_xml(text))), **listing_fields), "string(//description)"
    )


@pytest.mark.parametrize(
    ("original_notes", "expected_notes"),
    [
        ("0:00 Hello\n05:00 Soil\n1:01:00 Seeds", "0:00 Hello\n04:00 Soil\n0:58:30 Seeds"),
        ("<li>Soil (5:10)</li><li>Seeds (10:40)</li>", "<li>Soil (4:10)</li><li>Seeds (09:00)</li>"),
        ("[5:10-12:00] Soil<br>[12:00] Seeds", "[4:10-09:30] Soil<br>[09:30] Seeds"),
        (
            '<a href="#t=5:10">5:10</a> Soil<br>12:01 Seeds at 7:30 pm',
            '<a href="#t=4:10">4:10</a> Soil<br>09:31 Seeds at 7:30 pm',
        ),
    ],
)
def test_shifts_timestamps_by_cuts(original_notes, expected_notes):
    assert (render_notes(original_notes), render_notes(original_notes, time_mapping=TIME_MAPPING)) == (
        original_notes,
        expected_notes,
    )


@pytest.mark.parametrize(
    "text",
    [
        "12:40 is when it began.",
        "We read John 3:16 and Luke 10:27.",
        "9:30 Doors\n10:00 Talk\n11:15 Tea",
        "7:10 am Walk\n8:20 am Breakfast",
        "https://a.example/1:10\nhttps://a.example/2:20",
    ],
)
def test_keeps_times_that_are_not_timestamps(text):
    assert render_notes(text, time_mapping=TIME_MAPPING) == text


def test_appends_footer_in_syntax_of_notes():
    summary = "Skipcast removed 2 ad breaks (2 min 30 s), at 0:00, 9:00."
    plain_notes, html_notes = (
        render_notes(text, time_mapping=TIME_MAPPING, review_url=REVIEW_URL) for text in ("Hello", "<p>Hello</p>")
    )
    assert plain_notes == f"Hello\n\n{summary} Review or fix the cuts: {REVIEW_URL}"
    assert html_notes == f'<p>Hello</p><p>{summary} <a href="{REVIEW_URL}">Review or fix the cuts</a></p>'


def test_adds_review_link_to_episode_without_notes():
    assert select_xpath(
        render_proxied_feed(build_feed(), review_url=REVIEW_URL), "string(//item/description)"
    ).endswith(REVIEW_URL)
