import socket

import httpx2
import pytest

from skipcast.app.net.address_policy import AddressPolicy
from skipcast.app.net.trackers import remove_tracking_prefix
from tests.audio_fixtures import make_episode_mp3
from tests.host import make_feed_xml, make_item_xml
from tests.proxy import run_app_in_thread


@pytest.fixture
def refusing_address():
    """The address of a socket that is bound but not listening."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound_socket.getsockname()[1]}"


@pytest.mark.parametrize(
    ("path", "expected_url"),
    [
        ("/redirect.mp3/cdn.example/a%20b.mp3?k=1", "https://cdn.example/a%20b.mp3?k=1"),
        ("/track/AB12/second.example/e/cdn.example/1.mp3", "https://second.example/e/cdn.example/1.mp3"),
        ("/redirect.ogg/http://cdn.example:8080/1.ogg", "http://cdn.example:8080/1.ogg"),
        ("/play/7/https%3A%2F%2Fcdn.example%2Fa%2F1.mp3", "https://cdn.example/a/1.mp3"),
        ("/shows/v1.2/1.mp3", None),
        ("/1.mp3?from=/site.example/page", None),
    ],
)
def test_removes_one_tracking_prefix(path, expected_url):
    assert remove_tracking_prefix(httpx2.URL(f"https://tracker.example{path}")) == expected_url


def test_skips_unreachable_trackers_before_and_after_a_working_one(proxy, host, worker, refusing_address):
    audio_address = host.set_response("/0.mp3", make_episode_mp3(5)).removeprefix("http://")
    redirect_headers = {"Location": f"http://{refusing_address}/e/{audio_address}?k=1"}
    tracker_address = host.set_response("/count", status=302, headers=redirect_headers).removeprefix("http://")
    item_xml = make_item_xml(0, f"http://{refusing_address}/redirect.mp3/{tracker_address}")
    proxy.subscribe_to_feed(host.set_response("/feed.xml", make_feed_xml(item_xml)))
    assert worker.download_job_audio(worker.wait_for_job()) == make_episode_mp3(5)
    assert [request_target for request_target, _ in host.requests] == ["/feed.xml", "/count", "/0.mp3?k=1"]


def test_address_policy_applies_to_embedded_url(tmp_path, host, refusing_address):
    url = f"http://{refusing_address.replace('127.0.0.1', 'localhost')}/e/{host.url}/0.mp3"
    feed_url = host.set_response("/feed.xml", make_feed_xml(make_item_xml(0, url))).replace("127.0.0.1", "localhost")
    with run_app_in_thread(tmp_path, policy=AddressPolicy("localhost")) as proxy:
        assert "not a public address" in proxy.request_audio(proxy.subscribe_and_get_newest(feed_url, prefetch=0)).text
    assert host.get_request_headers("/0.mp3") == []
