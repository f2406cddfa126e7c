"""A FakeHost acts as the forward proxy: the request target that it receives is an absolute URL."""

from base64 import b64encode

import pytest

from skipcast.app.net.address_policy import AddressPolicy
from tests.audio_fixtures import make_episode_mp3
from tests.host import FakeHost, make_feed_xml, make_item_xml
from tests.proxy import run_app_in_thread
from tests.scripted_worker import ScriptedWorker


@pytest.fixture
def forward_proxy():
    with FakeHost() as forward_proxy:
        yield forward_proxy


def test_fetches_feed_and_audio_only_through_forward_proxy(tmp_path, host, forward_proxy):
    feed_url, audio_url = f"{host.url}/feed.xml", f"{host.url}/0.mp3"
    forward_proxy.set_response(feed_url, make_feed_xml(make_item_xml(0, audio_url)))
    forward_proxy.set_response(audio_url, make_episode_mp3(5))
    proxy_url = forward_proxy.url.replace("//", "//user:password@")
    with run_app_in_thread(tmp_path, proxy_url=proxy_url) as proxy, ScriptedWorker(proxy) as worker:
        proxy.subscribe_to_feed(feed_url)
        assert worker.download_job_audio(worker.wait_for_job()) == make_episode_mp3(5)
    assert host.requests == []
    assert forward_proxy.requests[0][1]["Proxy-Authorization"] == f"Basic {b64encode(b'user:password').decode()}"


def test_address_policy_applies_to_redirect_target(tmp_path, host, forward_proxy):
    allowed_url = host.url.replace("127.0.0.1", "localhost") + "/feed.xml"
    forward_proxy.set_response(allowed_url, status=302, headers={"Location": f"{host.url}/feed.xml"})
    with run_app_in_thread(tmp_path, policy=AddressPolicy("localhost"), proxy_url=forward_proxy.url) as proxy:
        assert "not a public address" in proxy.post("/feeds", json={"url": allowed_url}).json()["detail"]
    assert [request_target for request_target, _ in forward_proxy.requests] == [allowed_url]


def test_refused_tunnel_is_reported_as_proxy_failure(tmp_path, host, forward_proxy):
    with run_app_in_thread(tmp_path, proxy_url=forward_proxy.url) as proxy:
        response = proxy.post("/feeds", json={"url": host.url.replace("http:", "https:")})
    assert "through SKIPCAST_PROXY_URL failed (501" in response.json()["detail"]
