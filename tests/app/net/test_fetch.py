import gzip
import zlib

import pytest

from skipcast.app.net.address_policy import AddressPolicy
from tests.audio_fixtures import make_episode_mp3
from tests.host import FakeHost, make_feed_xml, make_item_xml
from tests.proxy import run_app_in_thread

ENCODERS = [
    pytest.param("gzip", gzip.compress, id="gzip"),
    pytest.param("X-Gzip", gzip.compress, id="x-gzip"),
    pytest.param("deflate", zlib.compress, id="zlib"),
    pytest.param("deflate", lambda body: zlib.compress(body, wbits=-15), id="raw deflate"),
]


def get_subscription_error(proxy, url):
    response = proxy.post("/feeds", json={"url": url})
    assert response.status_code == 422
    return response.json()["detail"]


@pytest.mark.parametrize(("encoding", "compress"), ENCODERS)
def test_decodes_compressed_feed_and_audio(proxy, host, worker, encoding, compress):
    headers = {"Content-Encoding": encoding}
    audio_url = host.set_response("/0.mp3", compress(make_episode_mp3(5)), headers=headers)
    proxy.subscribe_to_feed(
        host.set_response("/feed", compress(make_feed_xml(make_item_xml(0, audio_url))), headers=headers)
    )
    assert worker.download_job_audio(worker.wait_for_job()) == make_episode_mp3(5)


@pytest.mark.parametrize(("encoding", "compress"), ENCODERS)
def test_rejects_truncated_compressed_body(proxy, host, encoding, compress):
    body = compress(make_feed_xml(*(make_item_xml(index, f"{host.url}/{index}.mp3") for index in range(50))))
    url = host.set_response("/feed", body[:-40], headers={"Content-Encoding": encoding})
    assert "compressed body that is corrupt or incomplete" in get_subscription_error(proxy, url)


def test_sends_cookie_only_to_its_host_and_only_within_its_redirect_chain(tmp_path, host):
    feed_url = host.publish_feed(b"")
    with (
        FakeHost("127.0.0.2") as other_host,
        run_app_in_thread(tmp_path, policy=AddressPolicy("127.0.0.0/30")) as proxy,
    ):
        other_url = other_host.set_response("/next", status=302, headers={"Location": feed_url})
        url = host.set_response("/start", status=302, headers={"Location": other_url, "Set-Cookie": "visit=7; Path=/"})
        feed = proxy.subscribe_to_feed(url, prefetch=0)
        proxy.post(f"/feeds/{feed['id']}/refresh")
    assert [headers["Cookie"] for _, headers in host.requests] == [None, "visit=7", None, "visit=7"]
    assert [headers["Cookie"] for _, headers in other_host.requests] == [None, None]
