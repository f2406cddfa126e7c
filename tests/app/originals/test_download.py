"""A download is accepted only if it is the whole episode."""

import pytest

from skipcast.audio.mp3.frame_parser import iter_frames
from tests.audio_fixtures import assert_cuts_applied, encode_audio, make_episode_mp3, make_modulated_tone
from tests.host import make_feed_xml, make_item_xml
from tests.proxy import wait_until

MP3 = make_episode_mp3(30)
FRAME_BYTES = 288
PARTIAL_MP3 = MP3[: 280 * FRAME_BYTES]


def publish_episode(host, url, length=1, duration=""):
    item_xml = make_item_xml(0, url, extra_xml=f"<itunes:duration>{duration}</itunes:duration>")
    return host.set_response("/feed.xml", make_feed_xml(item_xml.replace('length="1"', f'length="{length}"')))


def download_original(worker):
    return worker.download_job_audio(worker.wait_for_job())


@pytest.mark.parametrize(
    "body",
    [
        b"Encoding in progress\n",
        b"\x89PNG\r\n" + bytes(range(200)) * 2000,
        encode_audio(make_modulated_tone(3), 44100, "mp4", "aac")[:9000],
    ],
    ids=["text", "image", "truncated M4A"],
)
def test_response_that_is_not_audio_fails_and_is_retried(proxy, host, worker, body):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(body))
    assert "known audio format" in proxy.wait_for_status(episode, "failed")["error"]
    host.set_response("/0.mp3", MP3)
    assert download_original(worker) == MP3


@pytest.mark.parametrize(
    ("body", "length", "duration", "has_length"),
    [
        (PARTIAL_MP3[:-100], len(MP3), "", False),
        (PARTIAL_MP3[:-100], 1, 30, False),
        (PARTIAL_MP3, len(MP3), 30, False),
        (PARTIAL_MP3[:-100], len(MP3), 30, True),
    ],
    ids=["length", "duration", "frame boundary", "partial upload"],
)
def test_truncated_file_fails_and_is_retried(proxy, host, worker, body, length, duration, has_length):
    url = host.set_response("/0.mp3", body, has_length=has_length)
    episode = proxy.subscribe_and_get_newest(publish_episode(host, url, length, duration))
    assert "sent an incomplete file" in proxy.wait_for_status(episode, "failed")["error"]
    host.set_response("/0.mp3", MP3, has_length=has_length)
    assert download_original(worker) == MP3


@pytest.mark.parametrize("has_same_etag", [True, False])
def test_possibly_truncated_file_is_requested_again(proxy, host, worker, has_same_etag):
    options = {"has_length": False, "headers": {"ETag": '"constant"'} if has_same_etag else {}}
    url = host.set_response(
        "/0.mp3", MP3 if has_same_etag else PARTIAL_MP3, pause_at=len(PARTIAL_MP3), disconnects=True, **options
    )
    first_response = host.responses["/0.mp3"]
    proxy.subscribe_to_feed(publish_episode(host, url, len(MP3)))
    wait_until(lambda: proxy.get("/overview").json()["audio_bytes"])
    host.set_response("/0.mp3", MP3, **options)
    first_response.resume.set()
    wait_until(lambda: proxy.get("/overview").json()["audio_bytes"] == len(MP3))
    assert download_original(worker) == MP3


@pytest.mark.parametrize(
    ("length", "duration", "has_length"),
    [(9 * len(MP3), 30, False), (len(MP3), 3600, False), (1, 3600, False), (9 * len(MP3), 3600, True)],
)
def test_complete_file_plays_if_feed_misstates_its_size(proxy, host, worker, length, duration, has_length):
    url = host.set_response("/0.mp3", MP3, has_length=has_length)
    episode = proxy.subscribe_and_get_newest(publish_episode(host, url, length, duration))
    worker.complete_next_job(30)
    proxy.wait_for_status(episode, "ready")
    assert_cuts_applied(proxy.request_audio(episode).content, MP3, [])


@pytest.mark.parametrize(("container", "preroll_seconds"), [("adts", 2), ("mp4", 2), ("adts", 0)])
def test_file_that_mixes_mp3_and_aac_is_converted_in_full(proxy, host, worker, container, preroll_seconds):
    show = encode_audio(make_modulated_tone(40, 16000), 16000, container, "aac", bitrate=64000)
    preroll = make_episode_mp3(preroll_seconds) if preroll_seconds else b""
    episode = proxy.subscribe_and_get_newest(host.publish_feed(preroll + show + make_episode_mp3(3)))
    if preroll:
        assert "mixes MP3 with another format" in proxy.wait_for_status(episode, "failed")["error"]
    assert len(list(iter_frames([download_original(worker)]))) * 0.036 == pytest.approx(preroll_seconds + 43, abs=0.6)


def test_file_with_only_a_few_leading_frames_is_rejected(proxy, host):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(MP3[: 30 * FRAME_BYTES] + bytes(300_000)))
    assert "most of its bytes are not audio" in proxy.wait_for_status(episode, "failed")["error"]


@pytest.mark.parametrize(
    ("path", "length", "is_replaced"),
    [
        ("/fixed.mp3", len(MP3), True),
        ("/0.mp3", 77_000, True),
        ("/0.mp3?v=2", len(MP3), True),
        ("/0.mp3?token=new", len(MP3), False),
        ("/new-token/0.mp3", len(MP3), False),
    ],
)
def test_changed_enclosure_replaces_unplayed_download(proxy, host, worker, path, length, is_replaced):
    feed = proxy.subscribe_to_feed(publish_episode(host, host.set_response("/0.mp3", MP3), len(MP3)))
    [episode], new_mp3 = proxy.list_feed_episodes(feed), make_episode_mp3(30, seed=1)
    worker.complete_next_job(30)
    proxy.wait_for_status(episode, "ready")
    host.set_response(path.partition("?")[0], new_mp3)
    publish_episode(host, host.url + path, length)
    proxy.post(f"/feeds/{feed['id']}/refresh")
    if is_replaced:
        worker.complete_next_job(30)
    assert_cuts_applied(proxy.request_audio(episode).content, new_mp3 if is_replaced else MP3, [])


def test_changed_enclosure_keeps_download_that_a_listener_may_resume(proxy, host, worker):
    feed = proxy.subscribe_to_feed(publish_episode(host, host.set_response("/0.mp3", MP3)))
    [episode] = proxy.list_feed_episodes(feed)
    worker.complete_next_job(30)
    edition = proxy.request_audio(episode).content
    publish_episode(host, host.set_response("/fixed.mp3", make_episode_mp3(30, seed=1)))
    proxy.post(f"/feeds/{feed['id']}/refresh")
    assert proxy.request_audio(episode, range="bytes=5000-").content == edition[5000:]


@pytest.mark.parametrize("status", [403, 410])
def test_expired_url_is_replaced_by_polling_the_feed(proxy, host, status):
    expired_url = host.set_response("/old-signature/0.mp3", status=status)
    episode = proxy.subscribe_and_get_newest(publish_episode(host, expired_url), prefetch=0)
    publish_episode(host, host.set_response("/new-signature/0.mp3", MP3))
    assert proxy.request_audio(episode, range="bytes=0-1").status_code == 206
    assert [len(host.get_request_headers(path)) for path in ("/feed.xml", "/new-signature/0.mp3")] == [2, 1]


def test_repeated_failures_poll_the_feed_once(proxy, host):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(b"", status=403), prefetch=0)
    assert [proxy.request_audio(episode).status_code for _ in range(3)] == [502] * 3
    assert len(host.get_request_headers("/feed.xml")) == 2
