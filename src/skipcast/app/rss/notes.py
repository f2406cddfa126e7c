"""Show notes: placeholders for their timestamps, and a footer that summarises the removed ads."""

import re
from collections.abc import Sequence

from lxml import etree

from skipcast.app.rss import timestamps
from skipcast.app.rss.elements import Element, add_child, append_text, get_tag_name
from skipcast.app.rss.placeholders import make_placeholder
from skipcast.core.chapters import FeedChapter
from skipcast.core.spans import Span, measure_coverage, merge_spans
from skipcast.core.time_mapping import TimeMapping

_NOTES_FIELDS = {"description", "content:encoded", "itunes:summary", "media:description", "summary", "content"}
_NOTES_TAGS = ["{*}description", "{*}encoded", "{*}summary", "{*}content"]
_HTML_TAG = re.compile(r"</\w+>|<(?:p|br|hr|img|li)\b", re.IGNORECASE)
_MAX_BREAK_GAP_SECONDS = 15.0
_MAX_LISTED_BREAKS = 20


def insert_placeholders(item: Element, duration: float | None) -> list[FeedChapter]:
    """Insert timestamp and footer placeholders into the notes of `item`, and return the timestamps as chapters."""
    candidate_elements = item.iterchildren(*_NOTES_TAGS)
    fields = [
        child for child in candidate_elements if get_tag_name(child) in _NOTES_FIELDS and "src" not in child.attrib
    ]
    non_empty_fields = [field for field in fields if len(field) or (field.text or "").strip()]
    longest_matches: list[timestamps.TimestampMatch] = []
    for field in (
        non_empty_fields or fields or [add_child(item, "summary" if get_tag_name(item) == "entry" else "description")]
    ):
        if len(field):
            append_text(field[0] if field.get("type") == "xhtml" else field, make_placeholder("note"))
            continue
        text = field.text or ""
        matches = timestamps.find_timestamps(text, duration)
        longest_matches = max(longest_matches, matches, key=len)
        text = timestamps.replace_timestamps(text, matches, lambda timestamp: make_placeholder("time", timestamp))
        is_html = _is_html_field(field, text)
        text += make_placeholder("note", "html" if is_html else "")
        field.text = etree.CDATA(text) if is_html else text
    return timestamps.build_chapters(longest_matches)


def render_footer(time_mapping: TimeMapping | None, review_url: str, as_html: bool) -> str:
    """Return the footer, as HTML if `as_html`. Markup in plain-text notes makes apps drop their line breaks."""
    if as_html:
        return f'<p>{_summarise_edits(time_mapping)} <a href="{review_url}">Review or fix the cuts</a></p>'
    return f"\n\n{_summarise_edits(time_mapping)} Review or fix the cuts: {review_url}"


def _is_html_field(field: Element, text: str) -> bool:
    if get_tag_name(field) in ("summary", "content"):
        return field.get("type") in ("html", "text/html")
    return get_tag_name(field) == "content:encoded" or bool(_HTML_TAG.search(text))


def _summarise_edits(time_mapping: TimeMapping | None) -> str:
    if time_mapping is None:
        return "Skipcast looks for the ads when you play this episode."
    if time_mapping.skips:
        return f"Skipcast made chapters to skip of {_format_ad_breaks(time_mapping.skips, time_mapping)}."
    if time_mapping.cuts:
        return f"Skipcast removed {_format_ad_breaks(time_mapping.cuts, time_mapping)}."
    return "Skipcast removed nothing from this episode."


def _format_ad_breaks(ad_spans: Sequence[Span], time_mapping: TimeMapping) -> str:
    """Summarise `ad_spans`. The total duration avoids the `m:ss` format, which apps convert to a seek link."""
    break_spans = merge_spans(ad_spans, _MAX_BREAK_GAP_SECONDS)
    minutes, seconds = divmod(round(measure_coverage(ad_spans)), 60)
    duration_text = f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
    start_times = (time_mapping.map_time_to_edition(span.start) for span in break_spans[:_MAX_LISTED_BREAKS])
    times_text = ", ".join(map(timestamps.format_seconds_like, start_times))
    overflow_suffix = " and later" * (len(break_spans) > _MAX_LISTED_BREAKS)
    return (
        f"{len(break_spans)} ad break{'s' * (len(break_spans) > 1)} ({duration_text}), at {times_text}{overflow_suffix}"
    )
