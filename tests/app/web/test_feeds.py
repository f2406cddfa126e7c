import pytest

from tests.audio_fixtures import make_episode_mp3
from tests.host import make_feed_xml, make_item_xml
from tests.pages import HtmlClient
from tests.proxy import run_app_in_thread, wait_until


def test_show_page_reports_analysis_progress(proxy, admin_client, host, worker):
    duration_xml = "<itunes:duration>60</itunes:duration>"
    url = host.set_response(
        "/feed.xml",
        make_feed_xml(make_item_xml(0, host.set_response("/0.mp3", make_episode_mp3()), extra_xml=duration_xml)),
    )
    admin_client.click_button("Find", show=url)
    wait_until(lambda: "Waiting its turn" in admin_client.open_page(admin_client.url).text)
    job = worker.wait_for_job()
    worker.download_job_audio(job)
    worker.post_scripted_batch(job, 30, [(10, 20)])
    assert admin_client.open_page(admin_client.url).page.xpath("//progress/@value") == ["0.5"]
    assert proxy.get("/overview").json()["queue_length"] == 1
    worker.post_scripted_batch(job, 60, is_final=True)
    assert "Ready, 10 s cut" in admin_client.open_page(admin_client.url).text

    proxy.request_audio(proxy.subscribe_and_get_newest(url)).raise_for_status()
    assert "Time saved10 sin 1 episode fetched" in admin_client.follow_link("Overview").text
    overview = proxy.get("/overview").json()
    assert (overview["queue"], overview["workers"], overview["audio_bytes"]) == ([], 1, len(make_episode_mp3()))


def test_pages_show_download_and_poll_errors(admin_client, host):
    admin_client.click_button("Find", show=host.publish_feed(b"", status=403))
    wait_until(lambda: "Try another User-Agent" in admin_client.open_page(admin_client.url).text)
    host.set_response("/feed.xml", status=500)
    assert "serves its last good copy" in admin_client.click_button("Refresh").text
    admin_client.follow_link("Overview")
    for message in ("Failed Episode 0", "The Garden Hour: 127.0.0.1 returned HTTP 500.", "No worker is ready."):
        assert message in admin_client.text


def test_settings_form_updates_validates_and_removes_feed(proxy, admin_client, host):
    path = f"/feeds/{proxy.subscribe_to_feed(host.publish_feed(b'one'), prefetch=0)['id']}"
    initial_feed = proxy.get(path).json()
    admin_client.follow_link("Shows").follow_link("The Garden Hour").follow_link("Settings").click_button("Save")
    assert proxy.get(path).json() == initial_feed

    admin_client.follow_link("Settings").click_button(
        "Save", kinds=[], mtbfp="45.5", treatment="tone", user_agent="Custom/1 "
    )
    assert "set to have nothing cut" in admin_client.text
    updated_options = {"kinds": [], "mtbfp": 45.5, "treatment": "tone", "user_agent": "Custom/1"}
    assert proxy.get(path).json() == initial_feed | updated_options
    assert "mtbfp" in admin_client.follow_link("Settings").click_button("Save", mtbfp="-1").text

    admin_client.follow_link("Shows").follow_link("The Garden Hour").follow_link("Settings").click_button("Remove it")
    assert proxy.get(path).status_code == 404


def test_episode_list_is_paginated(admin_client, host):
    url = host.set_response("/long.xml", make_feed_xml(*(make_item_xml(n, f"{host.url}/{n}.mp3") for n in range(51))))
    admin_client.click_button("Find", show=url)
    assert ("Episode 50" in admin_client.text, "Episode 0" in admin_client.text) == (True, False)
    assert "Episode 0" in admin_client.follow_link("Older").text


@pytest.mark.parametrize(
    ("base_url", "expected_warning"),
    [
        ("http://localhost:8470", "Your phone cannot reach"),
        ("http://[::1]:8470", "Your phone cannot reach"),
        ("http://192.168.1.5:8470", "looks private"),
        ("https://attic.example.ts.net", "looks private"),
        ("https://casts.example/home", None),
    ],
)
def test_server_side_apps_are_linked_only_for_public_base_url(tmp_path, host, base_url, expected_warning):
    with run_app_in_thread(tmp_path, base_url=base_url) as proxy, HtmlClient() as admin_client:
        admin_client.submit_sign_in_form(proxy.url).click_button("Find", show=host.publish_feed(b"one"))
    schemeless_url = admin_client.get_field_value("feed-url").partition("://")[2]
    assert admin_client.get_field_value("feed-url").startswith(f"{base_url}/f/")
    scheme_prefix = "https://" if base_url.startswith("https") else ""
    assert admin_client.get_link_url("AntennaPod") == f"antennapod-subscribe://{scheme_prefix}{schemeless_url}"
    expected_urls = {f"pktc://subscribe/https://{schemeless_url}", f"pktc://subscribehttps/{schemeless_url}"}
    pocket_casts_urls = {url for url in admin_client.get_page_urls() if url.startswith("pktc:")}
    assert pocket_casts_urls == (set() if expected_warning else expected_urls)
    assert (expected_warning or "") in admin_client.text
    assert ("Pocket Casts and Overcast fetch" in admin_client.text) == (expected_warning is not None)


def test_listener_has_own_ad_kinds_and_revocable_urls(proxy, admin_client, anonymous_client, episode):
    admin_client.follow_link("Household").click_button("Add", name="Kitchen")
    admin_client.click_button("Save", taste="own", kinds=["host"])
    listener_episode = proxy.reload_episode(episode, listener="Kitchen")
    assert len(proxy.request_audio(listener_episode).content) > len(proxy.request_audio(episode).content)

    anonymous_client.open_page(admin_client.get_link_url("the page of these links"))
    combined_url = anonymous_client.get_field_value("feed-url")
    feed_url = anonymous_client.follow_link("The Garden Hour").get_field_value("feed-url")
    listener_urls = (
        combined_url,
        feed_url,
        anonymous_client.url,
        listener_episode["audio_url"],
        listener_episode["review_url"],
    )
    assert {anonymous_client.get(url).status_code for url in listener_urls} == {200}
    admin_client.click_button("Revoke them")
    assert {anonymous_client.get(url).status_code for url in listener_urls} == {404}
    assert proxy.request_audio(episode).is_success

    listener_episode = proxy.reload_episode(episode, listener="Kitchen")
    assert proxy.request_audio(listener_episode).is_success
    admin_client.click_button("Save", feeds=[])
    assert proxy.request_audio(listener_episode).status_code == 404
    assert "Kitchen" not in admin_client.click_button("Remove them").text


def test_report_pages_are_linked_and_filterable(admin_client, episode):
    wait_until(lambda: "Airings2" in admin_client.follow_link("Reports").text)
    assert admin_client.get(admin_client.get_link_url("Export CSV")).text.count("Episode 0") == 2
    assert episode["id"] in admin_client.get_link_url("Episode 0")
    assert "Ads per episode" in admin_client.follow_link("Analysis").text
    assert "No analysed episode" in admin_client.open_page(f"{admin_client.url}?feed=&since=2030-01-01&until=").text


def test_rejects_duplicate_blank_and_invalid_listener_names(proxy, admin_client):
    admin_client.follow_link("Household").click_button("Add", name="Küche")
    for name in ("Küche ", " "):
        assert "no listener has yet" in admin_client.follow_link("Household").click_button("Add", name=name).text
    for body in (rb'{"name": "a\u0000"}', rb'{"name": "\ud800"}'):
        assert proxy.post("/listeners", content=body, headers={"Content-Type": "application/json"}).status_code == 422


def test_changes_feed_url_on_show_page(admin_client, host):
    admin_client.click_button("Find", show=host.publish_feed(b"one"))
    admin_client.click_button("Change URL", url=host.publish_feed(b"one", b"two", path="/renewed.xml"))
    assert ("Episode 1" in admin_client.text, "renewed.xml" in admin_client.response.text) == (True, False)
