from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skipcast.app.rss import parse_feed
from skipcast.core.errors import FeedError
from tests.app.rss.samples import (
    ENCLOSURE,
    URL,
    build_feed,
    build_item,
    build_notes_xml,
    get_audio_url,
    parse_feed_with_podcastparser,
    render_proxied_feed,
    select_xpath,
)

SECOND_ITEM = build_item(title="Q &amp; A", guid="two")


def get_rendered_titles(document):
    return [episode["title"] for episode in parse_feed_with_podcastparser(render_proxied_feed(document))["episodes"]]


@pytest.mark.parametrize(
    ("raw_text", "expected_text"),
    [
        ("R&D & more &amp; more", "R&D & more & more"),
        ("Caf&eacute;&nbsp;&mdash; &#8364;5 &#146;", "Café\xa0— €5 \u2019"),
        ("&unknown; ?a=1&copy=2", "&unknown; ?a=1&copy=2"),
        ("1 < 2 <3 <jo@show.example>", "1 < 2 <3 <jo@show.example>"),
        ("a\x0bb&#0;", "a b\ufffd"),
        ("<![CDATA[A &amp; <B>]]> & C", "A &amp; <B> & C"),
        ("<p>One<br>two<p>three", "<p>One<br>two<p>three"),
    ],
)
def test_preserves_malformed_text(raw_text, expected_text):
    rendered_feed = render_proxied_feed(build_feed(build_item(f"<description>{raw_text}</description>"), SECOND_ITEM))
    assert select_xpath(rendered_feed, "string(//description)") == expected_text
    assert select_xpath(rendered_feed, "/rss/channel/item/title/text()") == ["One", "Q & A"]


@pytest.mark.parametrize(
    ("valid_markup", "malformed_markup"),
    [
        (b"<rss", b'\n\n<?xml version="1.0"?><rss'),
        (b"<rss", b'<br /><b>Warning</b>: headers sent <?xml version="1.0"?><!-- <html> --><rss'),
        (b"<rss", b'<?xml version="1.0" encoding="utf-16"?><rss'),
        (b"<rss", b'<rss xmlns="http://backend.userland.com/rss2"'),
        (b"</rss>", b"</rss><script>cached()</script>"),
        (b"</channel></rss>", b""),
        (b"<channel>", b""),
        (b"</item>", b""),
        (b"</item>", b"</item></channel>"),
        (b"One</title>", b"One"),
        (b"One</title>", b"One</titel>"),
        (b"</guid>", b"</guid></p>"),
        (b'mpeg"/>', b'mpeg">'),
        (b'length="1000"', b'length=1000 length="1000"'),
    ],
)
def test_malformed_structure_keeps_all_episodes(valid_markup, malformed_markup):
    document = build_feed(build_item(), SECOND_ITEM).replace(valid_markup, malformed_markup, 1)
    assert get_rendered_titles(document) == ["One", "Q & A"]
    assert parse_feed(document, URL).items == parse_feed(build_feed(build_item(), SECOND_ITEM), URL).items


def test_drops_truncated_episode():
    document = build_feed(build_item(), f"<item>{ENCLOSURE}<guid>tw")
    assert get_rendered_titles(document.removesuffix(b"</channel></rss>")) == ["One"]


def test_preserves_bare_ampersands_in_enclosure_url():
    document = build_feed(build_item(enclosure='<enclosure url="https://cdn.example/a.mp3?a=1&reg=2&amp;c=3"/>'))
    assert parse_feed(document, URL).items[0].url == "https://cdn.example/a.mp3?a=1&reg=2&c=3"


def test_declares_standard_namespace_for_undeclared_prefix():
    item_xml = build_item('<itunes:duration>60</itunes:duration><custom:field other:a="b">kept</custom:field>')
    rendered_feed = render_proxied_feed(f"<rss><channel>{item_xml}</channel></rss>".encode())
    assert select_xpath(rendered_feed, "//itunes:duration/text()") == ["60"]
    assert b"kept</custom:field>" in rendered_feed


@pytest.mark.parametrize("ampersand", ["&amp;", "&"])
@pytest.mark.parametrize(
    ("encoding", "title", "prefix"),
    [
        ("ISO-8859-1", "Café", ""),
        ("ISO-8859-1", "Café", "\n"),
        ("windows-1252", "“€”", ""),
        ("Shift_JIS", "表示", ""),
        ("UTF-16", "Ça 表", ""),
        ("UTF-16BE", "Ça 表", ""),
    ],
)
def test_decodes_declared_encoding(encoding, title, prefix, ampersand):
    feed_xml = build_feed(build_item(title=f"{title} {ampersand} co")).decode()
    document = f'{prefix}<?xml version="1.0" encoding="{encoding}"?>{feed_xml}'.encode(encoding)
    assert get_rendered_titles(document) == [f"{title} & co"]


def test_decodes_utf16_with_newline_before_declaration():
    text = '\n<?xml version="1.0" encoding="UTF-16"?>' + build_feed(build_item(title="Ça 表")).decode()
    assert get_rendered_titles(text.encode("utf-16")) == ["Ça 表"]


def test_declared_entities_are_never_expanded(tmp_path):
    (entity_path := tmp_path / "note.txt").write_text("contents")
    doctype = f'<!DOCTYPE rss [<!ENTITY a "expanded"><!ENTITY b SYSTEM "{entity_path.as_uri()}">]>'
    assert get_rendered_titles(doctype.encode() + build_feed(build_item(title="&a; &b; &eacute;"))) == ["&a; &b; é"]


def test_converts_rdf_to_rss2():
    document = b"""<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
        xmlns="http://purl.org/rss/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
        xmlns:enc="http://purl.oclc.org/net/rss_2.0/enc#">
      <channel rdf:about="https://show.example/feeds/show.xml"><title>Show</title>
        <items><rdf:Seq><rdf:li rdf:resource="urn:one"/></rdf:Seq></items></channel>
      <item rdf:about="urn:one"><title>One</title><dc:date>1970-01-02T00:00:00Z</dc:date>
        <enc:enclosure rdf:resource="https://cdn.example/one" enc:type="audio/ogg" enc:length="5"/>
      </item></rdf:RDF>"""
    rendered_feed = render_proxied_feed(document)
    [episode] = parse_feed_with_podcastparser(rendered_feed)["episodes"]
    assert (episode["guid"], episode["title"], episode["published"]) == ("urn:one", "One", 86400)
    assert episode["enclosures"] == [{"url": get_audio_url(0), "file_size": 5, "mime_type": "audio/mpeg"}]
    assert b"cdn.example" not in rendered_feed


XML_FRAGMENTS = [*"<>&\"'/=: \x00é", "<![CDATA[", "]]>", "<!--", "<?", "<item>", "</item>", "<a:b>", "http://["]


@settings(max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), st.sampled_from(XML_FRAGMENTS)), max_size=5))
def test_corrupted_input_yields_well_formed_feed_or_feed_error(edits):
    text = build_feed(
        build_item(build_notes_xml('<a href="/x">x</a>') + "<link>https://show.example/1</link>"), SECOND_ITEM
    ).decode()
    for offset_fraction, removed_count, inserted_text in edits:
        offset = int(offset_fraction * len(text))
        text = text[:offset] + inserted_text + text[offset + removed_count :]
    with suppress(FeedError):
        enclosures = select_xpath(render_proxied_feed(text.encode()), "//*[local-name()='enclosure']")
        assert len(enclosures) >= len(parse_feed(text.encode(), URL).items)
