import re

import pytest

from skipcast.app.feeds import opml
from tests.host import make_feed_xml, make_item_xml
from tests.pages import publish_directory_listing
from tests.paths import SHARED
from tests.proxy import find_free_port, wait_until

EXPORT_FEED_COUNTS = {
    "netnewswire-nested-mostly-blogs": 207,
    "overcast": 87,
    "pocketcasts-a": 67,
    "radiofeed": 11,
    "superphonic": 48,
}


def wait_for_import_outcomes(proxy, response):
    path = f"/imports/{response.raise_for_status().json()['id']}"
    return wait_until(lambda: (import_state := proxy.get(path).json())["waiting"] == 0 and import_state["feeds"], 120)


def test_adds_feed_by_url(proxy, admin_client, host):
    admin_client.click_button("Find", show=f"  {host.publish_feed(b'one')} ")
    assert "Now put it in your podcast app" in admin_client.text
    assert admin_client.get_field_value("feed-url") == proxy.get("/feeds").json()["feeds"][0]["feed_url"]
    assert host.get_request_headers("/search") == []


def test_invalid_url_shows_error_and_preserves_input(admin_client, host):
    admin_client.click_button("Find", show=f"{host.url}/missing.xml")
    assert (admin_client.status, admin_client.get_field_value("show")) == (422, f"{host.url}/missing.xml")
    assert "127.0.0.1 returned HTTP 404." in admin_client.text


def test_adds_feed_from_directory_search(proxy, admin_client, host):
    assert "Apple directory request failed" in admin_client.click_button("Find", show="garden").text
    url = host.publish_feed(b"one")
    publish_directory_listing(host, "The Garden Hour", url)
    expected_show = {"title": "The Garden Hour", "author": "Allotment Radio", "url": url}
    assert proxy.get("/search", params={"q": "garden"}).json() == {"shows": [expected_show]}
    admin_client.click_button("Find", show="garden & hour")
    assert host.requests[-1][0].startswith("/search?term=garden+%26+hour&media=podcast")
    assert "Episode 0" in admin_client.click_button("Add").text


def test_adds_feed_by_apple_podcasts_link(proxy, host):
    apple_url = "https://podcasts.apple.com/gb/podcast/id-cards/id1234?i=99"
    host.set_response("/lookup", b'{"results": []}')
    assert "no public feed" in proxy.post("/feeds", json={"url": apple_url}).json()["detail"]
    publish_directory_listing(host, "The Garden Hour", host.publish_feed(b"one"))
    assert proxy.subscribe_to_feed(apple_url, prefetch=0)["title"] == "The Garden Hour"
    assert host.requests[0][0] == "/lookup?id=1234&entity=podcast&country=gb"


def test_search_passes_country(proxy, admin_client, host):
    proxy.get("/search", params={"q": "garden", "country": "de"})
    admin_client.open_page(f"{proxy.url}/ui/add?q=garden", headers={"Accept-Language": "fr-CA,fr;q=0.9,en-US;q=0.8"})
    assert [path.rpartition("&")[2] for path, _ in host.requests] == ["country=de", "country=ca"]


def test_import_continues_after_failed_feeds_and_export_round_trips(proxy, admin_client, host):
    outlines = [
        ("Refused", f"http://127.0.0.1:{find_free_port()}/feed.xml"),
        ("Missing", f"{host.url}/missing.xml"),
        ("Invalid scheme", "file:///feed.xml"),
        ("First", host.publish_show("First &amp; Best", b"one")),
        ("Second", host.publish_show("Second", b"two")),
    ]
    admin_client.follow_link("Add").click_button(
        "Import", files={"file": ("shows.opml", opml.serialise_outlines(outlines))}
    )
    wait_until(lambda: "Added 2 of 5 shows. 3 failed." in admin_client.open_page(admin_client.url).text)
    assert "Missing 127.0.0.1 returned HTTP 404." in admin_client.text
    assert not [path for path, _ in host.requests if path.endswith(".mp3")]

    exported_opml = admin_client.get(
        admin_client.follow_link("Put them in your podcast app").get_link_url("Export OPML")
    ).content
    feeds = proxy.get("/feeds").json()["feeds"]
    assert sorted(opml.parse_outlines(exported_opml)) == [(feed["title"], feed["feed_url"]) for feed in feeds]
    assert len(wait_for_import_outcomes(proxy, proxy.post("/imports", content=exported_opml))) == 2
    assert proxy.get("/feeds").json()["feeds"] == feeds


@pytest.mark.parametrize(
    ("document", "expected_message"), [(b"Title,URL", "not an OPML"), (bytes(8 << 20), "8 MB")], ids=["text", "large"]
)
def test_invalid_opml_upload_shows_error(admin_client, document, expected_message):
    assert (
        expected_message
        in admin_client.follow_link("Add").click_button("Import", files={"file": ("shows.opml", document)}).text
    )


@pytest.mark.skipif(not SHARED.exists(), reason="no shared/ directory beside the repository")
@pytest.mark.parametrize(("name", "feed_count"), EXPORT_FEED_COUNTS.items())
def test_imports_every_feed_of_real_opml_exports(proxy, host, name, feed_count):
    """Each feed URL is rewritten to a path on the test host."""
    original_opml = (SHARED / f"opml/{name}.opml").read_bytes()
    document = re.sub(rb'(?i)(xmlUrl=")(https?)://', rb"\1%s/\2/" % host.url.encode(), original_opml)
    outlines = opml.parse_outlines(document)
    assert len(outlines) == feed_count
    assert all(url.startswith(f"{host.url}/") for _, url in outlines)
    for index, (_, url) in enumerate(outlines[1:]):
        path = url.removeprefix(host.url).partition("?")[0]
        host.set_response(path, make_feed_xml(make_item_xml(0, f"{host.url}/0.mp3"), title=f"Show {index}"))
    outcomes = wait_for_import_outcomes(proxy, proxy.post("/imports", content=document))
    assert [outcome["status"] for outcome in outcomes] == ["failed"] + ["added"] * (feed_count - 1)
