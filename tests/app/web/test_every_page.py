"""Invariants of every page that is reachable by links."""

import re
from urllib.parse import urldefrag
from xml.sax.saxutils import escape

import pytest
from lxml import html

from skipcast.app.feeds import opml
from skipcast.app.http.prefix import RESERVED_PATH_SEGMENTS, parse_prefix
from skipcast.core.errors import SkipcastError
from tests.audio_fixtures import make_episode_mp3
from tests.gateway import run_app_behind_gateway
from tests.host import make_feed_xml, make_item_xml
from tests.pages import INJECTION_PAYLOAD, HtmlClient, create_speech_episode, publish_directory_listing
from tests.proxy import TOKEN, wait_until
from tests.scripted_worker import ScriptedWorker, make_evidence_batch


def crawl_pages(client, base_url, *start_urls):
    """Return the reachable pages by URL, asserting that every link is under `base_url` and succeeds."""
    pages, pending_urls, seen_urls = {}, list(start_urls), set(start_urls)
    while pending_urls:
        response = client.get(pending_urls.pop()).raise_for_status()
        if response.headers["Content-Type"].startswith("text/html"):
            page = html.fromstring(response.text)
            page.make_links_absolute(str(response.url))
            pages[str(response.url)] = page
            assert "script-src 'self';" in response.headers["Content-Security-Policy"]
            for element, _, link, _ in page.iterlinks():
                if (url := urldefrag(link).url).startswith("http"):
                    assert url.startswith(f"{base_url}/"), (url, response.url)
                    if element.tag != "form" and url not in seen_urls:
                        seen_urls.add(url)
                        pending_urls.append(url)
    return pages


@pytest.mark.parametrize("strips_prefix", [True, False])
def test_links_and_forms_resolve_under_reverse_proxy_prefix(tmp_path, host, strips_prefix):
    with (
        run_app_behind_gateway(tmp_path, strips_prefix) as (proxy, public_url),
        ScriptedWorker(proxy) as worker,
        HtmlClient() as admin_client,
    ):
        episode = create_speech_episode(proxy, host, worker)
        admin_client.submit_sign_in_form(public_url)
        assert [public_url + "/ui"] == [
            f"http://{admin_client.response.url.netloc.decode()}{cookie.path}" for cookie in admin_client.cookies.jar
        ]
        for path in ("", "/", "/ui", "/ui/", "/ui/shows/"):
            assert admin_client.open_page(public_url + path).url == f"{public_url}/ui/shows"
        assert len(crawl_pages(admin_client, public_url, public_url, episode["review_url"])) >= 14

        admin_client.follow_link("Add").click_button("Find", show=f"{host.url}/feed.xml").click_button("Refresh")
        assert admin_client.get(episode["audio_url"]).is_success
        assert episode["audio_url"] in admin_client.get(admin_client.get_field_value("feed-url")).text
        admin_client.follow_link("Settings").click_button("Save")
        admin_client.follow_link("Episode 0").click_button("Restore").click_button("Undo")
        assert admin_client.open_page(episode["review_url"]).click_button("Restore").status == 200
        assert admin_client.open_page(public_url).click_button("Sign out").url.startswith(f"{public_url}/ui/sign-in")
        assert not admin_client.cookies
        assert admin_client.get(f"{public_url}/feeds").status_code == 401
        assert admin_client.get(f"{public_url}/feeds/", headers={"Authorization": f"Bearer {TOKEN}"}).json()["feeds"]


def test_rejects_prefix_that_collides_with_route(proxy):
    assert {path.split("/")[1] for path in proxy.get("/openapi.json").json()["paths"]} <= set(RESERVED_PATH_SEGMENTS)
    with pytest.raises(SkipcastError, match="/feeds is reserved"):
        parse_prefix("https://casts.example/feeds")


def test_third_party_text_is_escaped_on_every_page(proxy, admin_client, worker, host):
    escaped_payload = escape(INJECTION_PAYLOAD)
    item_xml = make_item_xml(0, host.set_response("/0.mp3", make_episode_mp3())).replace("Episode 0", escaped_payload)
    url = host.set_response(
        "/feed.xml",
        make_feed_xml(item_xml, title=escaped_payload, extra_xml=f"<itunes:author>{escaped_payload}</itunes:author>"),
    )
    episode, job = proxy.subscribe_and_get_newest(url, listener=INJECTION_PAYLOAD), worker.wait_for_job()
    worker.download_job_audio(job)
    ad_text = f"Brought to you by {INJECTION_PAYLOAD}"
    batch = make_evidence_batch(0, 60, [(10, 20)], is_final=True)
    batch.sentences = [sentence._replace(text=ad_text) for sentence in batch.sentences]
    worker.http.post(f"/{job['lease']}/reports", json=batch.model_dump(mode="json")).raise_for_status()
    wait_until(lambda: proxy.get("/reports/airplay").json()["airings"])
    publish_directory_listing(host, INJECTION_PAYLOAD, INJECTION_PAYLOAD)
    search_url = admin_client.follow_link("Add").click_button("Find", show=INJECTION_PAYLOAD).url
    import_url = admin_client.click_button(
        "Import", files={"file": opml.serialise_outlines([(INJECTION_PAYLOAD, "none")])}
    ).url

    pages = crawl_pages(admin_client, proxy.url, search_url, import_url, episode["review_url"])
    assert sum(INJECTION_PAYLOAD in page.text_content() for page in pages.values()) >= 12
    for page in pages.values():
        assert not page.xpath("//script[not(@src)] | //@*[starts-with(name(), 'on')] | //@style | //style")


def test_api_page_lists_every_operation_and_responses_are_typed(proxy, admin_client):
    schema = proxy.get("/openapi.json").json()
    admin_client.open_page(f"{proxy.url}/docs")
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            assert f"{method.upper()} {path} " in admin_client.text
            assert ("security" in operation) == (path != "/health")
            [success_response] = [
                response for status, response in operation["responses"].items() if re.match("2", status)
            ]
            assert success_response.get("content", {}).get("application/json") != {"schema": {}}, path
