import pytest

from skipcast.app.rss import Item, parse_feed
from skipcast.core.errors import FeedError
from tests.app.rss.samples import URL, build_feed, build_item

NOON_TIMESTAMP = 1704196800.0


def parse_single_item(extra_xml="", url=URL, **item_options):
    [episode] = parse_feed(build_feed(build_item(extra_xml, **item_options)), url).items
    return episode


def test_parses_episodes_and_skips_items_without_media():
    dated_item = build_item("<pubDate>Tue, 02 Jan 2024 12:00:00 GMT</pubDate><itunes:duration>1:30</itunes:duration>")
    document = build_feed(
        build_item(enclosure=""), dated_item, head="<itunes:new-feed-url> /new </itunes:new-feed-url>"
    )
    expected_item = Item("one", "One", NOON_TIMESTAMP, "https://cdn.example/one.mp3", "audio/mpeg", 1000, 90, False)
    channel = parse_feed(document, URL)
    assert (channel.title, channel.new_feed_url, channel.items) == ("Show", "https://show.example/new", [expected_item])


@pytest.mark.parametrize(
    ("document", "expected_message"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (b"<!DOCTYPE html><html><body><p>Hello<br>", "web page"),
        (b'<html xmlns="http://www.w3.org/1999/xhtml"><body/></html>', "web page"),
        (b'{"items": []}', "not a podcast feed"),
        (b"<opml><body/></opml>", "not a podcast feed"),
        (b"ID3\x04\x00\xff\xfb\x90", "not a podcast feed"),
        (build_feed(build_item(enclosure='<enclosure url="/cover.jpg" type="image/jpeg"/>')), "no episodes with audio"),
        (build_feed(build_item(enclosure='<enclosure url="/live.m3u" type="audio/mpegurl"/>')), "no episodes"),
        (build_feed(build_item(enclosure='<enclosure url="" type="audio/mpeg"/>')), "no episodes"),
        (build_feed(build_item(enclosure='<enclosure url="ftp://cdn.example/a.mp3"/>')), "no episodes"),
    ],
)
def test_rejects_non_feed_with_specific_message(document, expected_message):
    with pytest.raises(FeedError, match=expected_message):
        parse_feed(document, URL)


@pytest.mark.parametrize(
    ("attributes", "media_type"),
    [
        ('url="a.mp3"', "audio/mpeg"),
        ('url="a.M4A?x=1" type="application/octet-stream"', "audio/mp4"),
        ('url="a.mp3" type="video/mp4"', "audio/mpeg"),
        ('url="a" type="x-audio/mp3"', "audio/mp3"),
        ('url="a" type="Audio/Ogg; codecs=opus"', "audio/ogg"),
        ('url="download?id=1"', "audio/mpeg"),
        ('url="a.mp4" type="audio/mp4"', "audio/mp4"),
        ('url="a.mp4"', "video/mp4"),
    ],
)
def test_media_type_is_declared_or_inferred(attributes, media_type):
    episode = parse_single_item(enclosure=f"<enclosure {attributes}/>")
    assert (episode.media_type, episode.video) == (media_type, media_type.startswith("video"))


def test_prefers_full_mp3_to_other_audio_and_video():
    enclosures_xml = """<enclosure url="a.mp4" type="video/mp4"/><enclosure url="a.m4a"/><media:group>
        <media:content url="clip.mp3" expression="sample"/>
        <media:content url="a.mp3" fileSize="7" duration="60"/></media:group>"""
    episode = parse_single_item(enclosure=enclosures_xml)
    assert (episode.url, episode.length, episode.duration) == ("https://show.example/feeds/a.mp3", 7, 60)


def test_selects_alternate_audio_enclosure_of_video_episode():
    enclosures_xml = """<enclosure url="/a.mp4"/><podcast:alternateEnclosure type="audio/opus" length="9">
        <podcast:source uri="ipfs://a"/><podcast:source uri="/a.opus"/></podcast:alternateEnclosure>"""
    assert parse_single_item(enclosure=enclosures_xml).url == "https://show.example/a.opus"


@pytest.mark.parametrize(
    ("reference", "expected_url"),
    [
        ("/a.mp3", "https://me:pw@show.example/a.mp3"),
        ("https://show.example/a.mp3", "https://me:pw@show.example/a.mp3"),
        ("http://show.example/a.mp3", "http://show.example/a.mp3"),
        ("//cdn.example/a.mp3", "https://cdn.example/a.mp3"),
    ],
)
def test_adds_credentials_only_to_same_origin_enclosure(reference, expected_url):
    assert (
        parse_single_item(url="https://me:pw@show.example/rss", enclosure=f'<enclosure url="{reference}"/>').url
        == expected_url
    )


@pytest.mark.parametrize(
    ("text", "expected_timestamp"),
    [
        ("Tue, 02 Jan 2024 07:00:00 EST", NOON_TIMESTAMP),
        ("Tuesday, 2 January 2024 13:00 +01:00", NOON_TIMESTAMP),
        ("Tue, 02 Jan 2024 12:00:00 -3000", NOON_TIMESTAMP),
        ("02 Jan 2024 12:00:00", NOON_TIMESTAMP),
        ("Tue, 02 Jan 2024", NOON_TIMESTAMP - 43200),
        ("2024-01-02T12:00:00Z", NOON_TIMESTAMP),
        ("Tue, 32 Jan 2024 12:00:00 GMT", None),
        ("invalid", None),
    ],
)
def test_parses_dates(text, expected_timestamp):
    assert parse_single_item(f"<pubDate>{text}</pubDate>").published == expected_timestamp


@pytest.mark.parametrize(
    ("text", "expected_duration"),
    [("3723", 3723), ("62:03", 3723), ("1:02:03.5", 3723.5), ("45 min", 2700), ("0", None), ("nan", None)],
)
def test_parses_durations(text, expected_duration):
    assert parse_single_item(f"<itunes:duration>{text}</itunes:duration>").duration == expected_duration


@pytest.mark.parametrize(("text", "expected_length"), [("1,234,567", 1234567), ("0", None), ("-1", None), ("", None)])
def test_parses_enclosure_lengths(text, expected_length):
    assert parse_single_item(enclosure=f'<enclosure url="a.mp3" length="{text}"/>').length == expected_length
