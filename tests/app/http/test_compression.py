import gzip
from unittest.mock import Mock

import pytest

from tests.audio_fixtures import make_episode_mp3


@pytest.mark.parametrize("path", ["/feeds", "/listeners"], ids=["show", "combined"])
def test_feed_is_compressed_once_and_has_one_etag_per_encoding(proxy, host, monkeypatch, path):
    def fetch_feed(encoding, etag='"none"'):
        return proxy.listener.get(feed_url, headers={"Accept-Encoding": encoding, "If-None-Match": etag})

    proxy.subscribe_to_feed(host.publish_feed(b""), prefetch=0)
    feed_url = proxy.get(path).json()[path[1:]][0]["feed_url"]
    monkeypatch.setattr(gzip, "compress", compress_spy := Mock(wraps=gzip.compress))
    responses = [fetch_feed(encoding) for encoding in ("br, gzip", "GZIP;q=0.5", "identity", "gzip;q=0")]
    assert [response.headers.get("Content-Encoding") for response in responses] == ["gzip", "gzip", None, None]
    assert len({response.content for response in responses}) == compress_spy.call_count == 1

    gzip_etag = responses[0].headers["ETag"]
    cached_response = fetch_feed("gzip", gzip_etag)
    assert (cached_response.status_code, cached_response.headers["ETag"]) == (304, gzip_etag)
    assert fetch_feed("identity", gzip_etag).status_code == 200
    assert {response.headers["Vary"] for response in [*responses, cached_response]} == {"Accept-Encoding"}


def test_audio_is_private_and_uncompressed(proxy, host):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()), prefetch=0)
    responses = [proxy.request_audio(episode, "HEAD"), proxy.request_audio(episode, range="bytes=0-1")]
    responses.append(proxy.request_audio(episode, if_none_match=responses[1].headers["ETag"]))
    responses.append(proxy.request_audio(episode, range="bytes=999999999-"))
    assert [response.status_code for response in responses] == [200, 206, 304, 416]
    assert {response.headers["Cache-Control"] for response in responses} == {"private"}
    assert not any("Content-Encoding" in response.headers for response in responses)
