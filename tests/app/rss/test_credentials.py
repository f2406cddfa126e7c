from urllib.parse import quote
from xml.sax.saxutils import escape

import pytest

from skipcast.app.rss import get_public_guid, parse_feed
from tests.app.rss.samples import (
    build_feed,
    build_item,
    build_notes_xml,
    parse_feed_with_podcastparser,
    render_proxied_feed,
    select_xpath,
)

UUID = "3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c"
TOKEN = "Zk3x9QpL7vW2mN8r"


def build_feed_with_secret(url, secret):
    head_xml = f"""<link>{escape(url)}</link><atom:link rel="self" href="{escape(url)}"/><!-- {secret} -->
        <itunes:image href="cover.jpg?t={secret}"/><copyright>For {secret} only</copyright>"""
    notes_html = f'<a href="https://app.example/?add={quote(url, safe="")}">Add</a> {url} or key {secret}. Public text'
    extra_xml = f'{build_notes_xml(notes_html)}<link>https://show.example/{secret}/1</link><extra note="{secret}"/>'
    first_item = build_item(extra_xml, title=f"One for {secret}", guid=f"{secret}-1")
    second_item = build_item(guid="", enclosure=f'<enclosure url="two.mp3?t={secret}"/>')
    return build_feed(first_item, second_item, head=head_xml)


@pytest.mark.parametrize(
    ("url", "secret"),
    [
        ("https://jo:hunter22@show.example/rss", "hunter22"),
        (f"https://{TOKEN}@show.example/rss", TOKEN),
        ("https://show.example/rss?format=mp3&auth=secretvalue", "secretvalue"),
        ("https://show.example/rss?token=ab%2Bcd%2Fef12", "ab%2Bcd%2Fef12"),
        ("https://show.example/rss?token=ab%2Bcd%2Fef12", "ab+cd/ef12"),
        (f"https://show.example/rss?x={TOKEN}", TOKEN),
        (f"https://show.example/feeds/{TOKEN}.rss", TOKEN),
        (f"https://show.example/private/{UUID}/feed.xml", UUID),
        ("https://members.show.example/secretvalue/rss", "secretvalue"),
    ],
)
def test_redacts_credentials_repeated_in_feed(url, secret):
    document = build_feed_with_secret(url, secret)
    rendered_feed = render_proxied_feed(document, url)
    assert secret.encode() not in rendered_feed
    assert quote(secret, safe="").encode() not in rendered_feed
    assert b"Public text" in rendered_feed
    assert len({episode["guid"] for episode in parse_feed_with_podcastparser(rendered_feed)["episodes"]}) == 2
    for episode in parse_feed(document, url).items:
        assert secret not in get_public_guid(episode, url) + episode.title


def test_redacts_credentials_of_former_url():
    former_url = f"https://old.example/rss?auth={TOKEN}"
    assert TOKEN.encode() not in render_proxied_feed(
        build_feed_with_secret(former_url, TOKEN), former_urls=[former_url]
    )


def test_redacts_id_in_feed_with_itunes_block():
    url = f"https://show.example/{UUID}/rss"
    document = build_feed_with_secret(url, UUID).replace(b"<link>", b"<itunes:block>Yes</itunes:block><link>", 1)
    assert UUID.encode() not in render_proxied_feed(document, url)


def test_strips_only_secret_parameter_from_artwork_url():
    image_xml = f'<itunes:image href="cover.jpg?w=600&amp;auth={TOKEN}"/>'
    rendered_feed = render_proxied_feed(
        build_feed(build_item(image_xml)), f"https://jo:pw@show.example/rss?auth={TOKEN}"
    )
    assert select_xpath(rendered_feed, "//item/itunes:image/@href") == ["https://show.example/cover.jpg?w=600"]


def test_redacts_short_password_only_in_userinfo():
    document = build_feed(build_item(build_notes_xml("The news, at https://jo:news@show.example/today")))
    rendered_feed = render_proxied_feed(document, "https://jo:news@show.example/rss")
    assert select_xpath(rendered_feed, "string(//description)") == "The news, at https://show.example/today"


@pytest.mark.parametrize("artwork_host", ["show.example", "cdn.example"])
@pytest.mark.parametrize(
    ("path", "show_id"),
    [
        (f"shows/{UUID}", UUID),
        (f"shows/{UUID}?auth={TOKEN}", UUID),
        ("public/shows/5f1e2d3c4b5a69788796a5b4", "5f1e2d3c4b5a69788796a5b4"),
        ("rss?id=1234567", "1234567"),
        ("99percenthistory", "99percenthistory"),
        ("private-eye-2024/rss", "private-eye-2024"),
    ],
)
def test_keeps_public_id(path, show_id, artwork_host):
    artwork_url = f"https://{artwork_host}/{show_id}/cover.jpg"
    document = build_feed(
        build_item(build_notes_xml(f"About {show_id}"), guid=f"{show_id}/1"),
        head=f'<itunes:image href="{artwork_url}"/>',
    )
    parsed_feed = parse_feed_with_podcastparser(render_proxied_feed(document, url := f"https://show.example/{path}"))
    assert parse_feed(document, url).template.public_cover_url == artwork_url
    assert [(episode["guid"], episode["description"]) for episode in parsed_feed["episodes"]] == [
        (f"{show_id}/1", f"About {show_id}")
    ]


def test_keeps_id_declared_in_id_element():
    head_xml = f"<showId>{UUID}</showId><itunes:email>show+{UUID}@show.example</itunes:email>"
    assert head_xml.encode() in render_proxied_feed(build_feed(head=head_xml), f"https://show.example/shows/{UUID}")


def test_private_feed_never_uses_enclosure_url_as_guid():
    url = f"https://show.example/rss?auth={TOKEN}"
    [episode] = parse_feed(build_feed(build_item(guid="")), url).items
    assert "cdn.example" not in get_public_guid(episode, url)
