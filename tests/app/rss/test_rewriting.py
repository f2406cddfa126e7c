import pytest

from skipcast.app.rss import EpisodeListing, parse_feed, render_feed
from tests.app.rss.samples import (
    ATTACHMENTS_URL,
    COVER_URL,
    FEED_URL,
    URL,
    build_feed,
    build_item,
    build_notes_xml,
    get_audio_url,
    parse_feed_with_podcastparser,
    render_proxied_feed,
    select_xpath,
)


def test_enclosure_uses_listing_values():
    document = build_feed(build_item("<itunes:duration>1:10:00</itunes:duration>"), build_item(guid="two"))
    channel, listings = (
        parse_feed(document, URL),
        {0: EpisodeListing("g", get_audio_url(0), ATTACHMENTS_URL, length=777, duration=3723.4)},
    )
    rendered_feed = render_feed(channel.template, channel.item_templates, FEED_URL, COVER_URL, listings.get)
    [episode] = parse_feed_with_podcastparser(rendered_feed)["episodes"]
    assert (episode["guid"], episode["total_time"]) == ("g", 3723)
    assert episode["enclosures"] == [{"url": get_audio_url(0), "file_size": 777, "mime_type": "audio/mpeg"}]


@pytest.mark.parametrize(
    ("attributes", "duration", "expected_attributes"),
    [
        ('url="a.m4a" length="42"', "", ["42", "audio/mpeg"]),
        ('url="a.mp3" length="0"', "100", ["1600000", "audio/mpeg"]),
        ('url="a.mov"', "", ["28800000", "video/quicktime"]),
    ],
)
def test_sets_default_length_and_type_without_edition(attributes, duration, expected_attributes):
    item_xml = build_item(f"<itunes:duration>{duration}</itunes:duration>", enclosure=f"<enclosure {attributes}/>")
    rendered_feed = render_proxied_feed(build_feed(item_xml))
    assert select_xpath(rendered_feed, "//enclosure/@*") == [get_audio_url(0), *expected_attributes]


def test_derives_podcast_guid_and_self_link_from_proxy_url():
    head_xml = f'<podcast:guid>old</podcast:guid><atom:link rel="self" href="{URL}"/>'
    rendered_feed = render_proxied_feed(build_feed(head=head_xml), feed_url="https://podnews.net/rss/")
    # The expected guid is the example in the podcast namespace specification.
    assert select_xpath(rendered_feed, "//podcast:guid/text()") == ["9b024349-ccf0-5f69-a609-6b82873eab3c"]
    assert select_xpath(rendered_feed, "//atom:link/@href") == ["https://podnews.net/rss/"]


@pytest.mark.parametrize(
    "element_xml",
    [
        *(f'<atom:link rel="{rel}" href="/origin"/>' for rel in ("next", "prev", "first", "last", "hub")),
        '<atom:link rel="alternate" type="application/rss+xml" href="/origin"/>',
        '<atom:link rel="enclosure" href="/origin.ogg"/>',
        "<itunes:new-feed-url>/origin</itunes:new-feed-url>",
        '<?xml-stylesheet href="/origin.xsl"?>',
        '<enclosure url="/origin.m4a" type="audio/mp4"/>',
        '<media:group><media:content url="/origin" medium="video"/></media:group>',
        '<m:player xmlns:m="http://search.yahoo.com/mrss" url="/origin"/>',
        '<podcast:alternateEnclosure><podcast:source uri="ipfs://origin"/></podcast:alternateEnclosure>',
        '<podcast:liveItem><enclosure url="/origin" type="audio/mpeg"/></podcast:liveItem>',
        '<podcast:trailer url="/origin">Soon</podcast:trailer>',
        "<feedburner:origEnclosureLink>https://cdn.example/origin</feedburner:origEnclosureLink>",
        '<ppg:enclosureSecure url="https://cdn.example/origin"/>',
        "<link>https://cdn.example/origin.mp3</link>",
        "<download>https://cdn.example/origin.opus</download>",
        '<podcast:soundbite startTime="1" duration="2">origin</podcast:soundbite>',
    ],
)
def test_removes_origin_links_and_timed_elements(element_xml):
    assert render_proxied_feed(build_feed(build_item(element_xml), head=element_xml)) == render_proxied_feed(
        build_feed()
    )


@pytest.mark.parametrize(
    "element_xml",
    [
        "<link>https://show.example/one</link>",
        "<link>www.show.example</link>",
        '<enclosure url="https://cdn.example/slides.pdf" type="application/pdf"/>',
        '<media:content url="https://cdn.example/art" medium="image"/>',
        '<atom:link rel="payment" href="https://pay.example/"/>',
        '<podcast:person role="host">Jo</podcast:person>',
        "<itunes:duration>62:03</itunes:duration>",
        build_notes_xml('<p>The <b>source</b> of <a href="https://band.example/song.mp3?a=1&amp;b=2">a song</a></p>'),
    ],
)
def test_keeps_other_elements_verbatim(element_xml):
    rendered_feed = render_proxied_feed(build_feed(build_item(element_xml)))
    assert element_xml.encode() in rendered_feed
    assert select_xpath(rendered_feed, "//enclosure[1]/@url") == [get_audio_url(0)]


def test_keeps_thumbnail_of_removed_media_content():
    media_content = '<media:content url="a.mp3" duration="60"><media:thumbnail url="/a.jpg"/></media:content>'
    rendered_feed = render_proxied_feed(build_feed(build_item(enclosure=media_content)))
    assert select_xpath(rendered_feed, "//item/media:thumbnail/@url") == ["https://show.example/a.jpg"]
    assert parse_feed_with_podcastparser(rendered_feed)["episodes"][0]["total_time"] == 60


@pytest.mark.parametrize("guid", ["", "https://cdn.example/one.mp3"])
def test_enclosure_url_guid_is_not_permalink(guid):
    rendered_feed = render_proxied_feed(build_feed(build_item(guid=guid)))
    assert select_xpath(rendered_feed, "//guid[@isPermaLink='false']/text()") == ["https://cdn.example/one.mp3"]


@pytest.mark.parametrize(
    ("original_notes", "expected_notes"),
    [
        ('<a href="http://cdn.example/one.mp3?dl=1">Get</a>', f'<a href="{get_audio_url(0)}">Get</a>'),
        ("Also https://mirror.example/one.ogg.", f"Also {get_audio_url(0)}."),
        ("Next: https://cdn.example/two.mp3", f"Next: {get_audio_url(1)}"),
        ('A<audio controls><source src="/x">B</audio><IFRAME src="//player.example/1"></IFRAME>', "AB"),
        (f'<a href="{URL}">Subscribe</a>', '<a href="">Subscribe</a>'),
        ('<img alt="" src="../a.png">', '<img alt="" src="https://show.example/a.png">'),
        ('<a href="/two">2</a>', '<a href="https://show.example/two">2</a>'),
        ('<a href="bit.ly/a">A</a>', '<a href="bit.ly/a">A</a>'),
        ('<a href="#t=1:00">1:00</a>', '<a href="#t=1:00">1:00</a>'),
    ],
)
def test_rewrites_links_and_removes_players_in_notes(original_notes, expected_notes):
    second_item = build_item(guid="two", enclosure='<enclosure url="https://t.example/go.mp3/cdn.example/two.mp3"/>')
    assert (
        select_xpath(
            render_proxied_feed(build_feed(build_item(build_notes_xml(original_notes)), second_item)),
            "string(//description)",
        )
        == expected_notes
    )


def test_resolves_relative_artwork_against_feed_url():
    rendered_feed = render_proxied_feed(build_feed(build_item('<itunes:image href="one.jpg"/>')))
    assert select_xpath(rendered_feed, "//item/itunes:image/@href") == ["https://show.example/feeds/one.jpg"]


def test_rebrands_title_and_every_cover_reference():
    head_xml = '<itunes:image href="cover.jpg"/><image><url>/logo.png</url></image><podcast:images srcset="a 1w"/>'
    rendered_feed = render_proxied_feed(
        build_feed(build_item('<itunes:image href="cover.jpg?expires=2"/>'), head=head_xml)
    )
    assert select_xpath(rendered_feed, "//itunes:image/@href | //image/url/text() | //@srcset") == [COVER_URL] * 3
    assert select_xpath(rendered_feed, "//title/text()") == ["Show (Skipcast)", "One"]


def test_rewrites_atom_feed():
    document = b"""<feed xmlns="http://www.w3.org/2005/Atom" xml:base="https://cdn.example/show/">
      <id>urn:show</id><title>Show</title><link rel="next" href="2"/><logo>logo.png</logo>
      <entry><id>urn:one</id><title>One</title><published>1970-01-02T00:00:00Z</published>
        <link rel="enclosure" href="one.m4a" length="5"/>
        <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><audio src="one.m4a"/>Hear
          <a href="one.m4a">this</a></div></content>
      </entry></feed>"""
    rendered_feed = render_proxied_feed(document)
    [episode] = parse_feed_with_podcastparser(rendered_feed)["episodes"]
    assert (episode["guid"], episode["published"]) == ("urn:one", 86400)
    assert episode["enclosures"] == [{"url": get_audio_url(0), "file_size": 5, "mime_type": "audio/mpeg"}]
    assert select_xpath(rendered_feed, "//@href | //@src") == [FEED_URL, COVER_URL, get_audio_url(0), get_audio_url(0)]
    assert select_xpath(rendered_feed, "normalize-space(//atom:content)") == "Hear this"
    assert select_xpath(rendered_feed, "//atom:logo/text()") == [COVER_URL]
    [podcast_guid] = select_xpath(rendered_feed, "//podcast:guid/text()")
    assert select_xpath(rendered_feed, "/atom:feed/atom:id/text()") == [f"urn:uuid:{podcast_guid}"]
