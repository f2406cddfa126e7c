import pytest

from skipcast.app.feeds import opml
from skipcast.app.feeds.subscriptions import normalise_feed_url
from skipcast.core.errors import SkipcastError

OPML_TEMPLATE = """<?xml version="1.0" encoding="{}"?>
<opml><body><outline text="Category">
  <outline text="Café & Co" xmlUrl="https://a.example/feed?x=1&y=2&amp;z=3"/>
  <outline title="Duplicate" xmlurl=" https://a.example/feed?x=1&amp;y=2&amp;z=3 "/>
</outline><outline text="A note"/></body></opml>"""


@pytest.mark.parametrize(("declared_encoding", "codec"), [("UTF-8", "utf-8-sig"), ("ISO-8859-1", "latin-1")])
def test_parses_nested_outlines_duplicates_and_unescaped_ampersands(declared_encoding, codec):
    document = OPML_TEMPLATE.format(declared_encoding).encode(codec)
    assert opml.parse_outlines(document) == [("Café & Co", "https://a.example/feed?x=1&y=2&z=3")]


@pytest.mark.parametrize(
    "title", [b'"A 7" Record"', b'"Say "hi" > <b>"', b'"Unclosed', b'"\x0b\xff&nbsp;"', b'"a" text="b"']
)
def test_malformed_title_loses_no_outline(title):
    document = b'<opml><outline xmlUrl="1"/><outline text=%s xmlUrl="2"/><outline xmlUrl="3"/></opml>' % title
    assert [outline.url for outline in opml.parse_outlines(document)] == ["1", "2", "3"]


def test_parses_utf_16_document():
    outlines = [("Café & Co", "https://a.example/feed?x=1&y=2")]
    assert (
        opml.parse_outlines(opml.serialise_outlines(outlines).decode().replace("UTF-8", "UTF-16").encode("utf-16"))
        == outlines
    )


@pytest.mark.parametrize(
    ("document", "expected_message"),
    [
        (b"", "not an OPML file"),
        (b"<opml><body>\n<outline xmlUrl='a'>", "truncated"),
        (b"<opml><!-- <outline xmlUrl='a'/> --></opml>", "lists no feeds"),
        (opml.serialise_outlines(("", str(n)) for n in range(1001)), "limited to 1000"),
    ],
    ids=range(4),
)
def test_rejects_invalid_document_with_cause(document, expected_message):
    with pytest.raises(SkipcastError, match=expected_message):
        opml.parse_outlines(document)


@pytest.mark.parametrize("prefix", ["", " https://", "feed://", "podcast://", "feed:https://", "ITPC://"])
def test_normalises_app_schemes_to_https(prefix):
    assert normalise_feed_url(f"{prefix}a.example/feed") == "https://a.example/feed"


def test_distinguishes_schemeless_url_with_credentials_from_search_term():
    assert normalise_feed_url("me:secret@a.example/feed") == "https://me:secret@a.example/feed"
    assert normalise_feed_url("a.example?key=secret") == "https://a.example?key=secret"
    assert normalise_feed_url("Syntax.fm?") == "Syntax.fm?"
