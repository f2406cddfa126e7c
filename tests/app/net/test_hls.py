import pytest

from skipcast.app.net.address_policy import AddressPolicy
from skipcast.audio.mp3.frame_parser import iter_frames
from tests.audio_fixtures import encode_audio, make_episode_mp3, make_modulated_tone
from tests.host import FakeHost, make_feed_xml, make_item_xml
from tests.proxy import run_app_in_thread

MP3 = make_episode_mp3(10)


def publish_playlist(host, *lines):
    url = host.set_response("/hls/index.m3u8", "\n".join(["#EXTM3U", *lines]).encode())
    return host.set_response("/feed.xml", make_feed_xml(make_item_xml(0, url, media_type="application/x-mpegURL")))


@pytest.mark.parametrize(
    ("container", "codec"), [("mp3", "libmp3lame"), ("adts", "aac"), ("mpegts", "aac"), ("mpegts", "libmp3lame")]
)
def test_concatenates_segments(proxy, host, worker, container, codec):
    for index in range(3):
        host.set_response(f"/hls/{index}", encode_audio(make_modulated_tone(5, 16000, index), 16000, container, codec))
    proxy.subscribe_to_feed(publish_playlist(host, *(f"#EXTINF:5,\n{index}" for index in range(3)), "#EXT-X-ENDLIST"))
    frames = list(iter_frames([worker.download_job_audio(worker.wait_for_job())]))
    assert len(frames) * 0.036 == pytest.approx(15.3, abs=0.4)


def test_reads_fragmented_mp4_after_its_map(proxy, host, worker):
    muxer = {"movflags": "empty_moov+default_base_moof", "frag_duration": "2000000"}
    mp4 = encode_audio(make_modulated_tone(10, 16000), 16000, "mp4", "aac", muxer=muxer)
    fragment_offset = mp4.index(b"moof") - 4
    host.set_response("/hls/init.mp4", mp4[:fragment_offset])
    host.set_response("/hls/0.m4s", mp4[fragment_offset:])
    proxy.subscribe_to_feed(
        publish_playlist(host, '#EXT-X-MAP:URI="init.mp4"', "#EXTINF:10,", "0.m4s", "#EXT-X-ENDLIST")
    )
    assert len(list(iter_frames([worker.download_job_audio(worker.wait_for_job())]))) * 0.036 == pytest.approx(
        10, abs=0.4
    )


def test_reads_byte_ranges_of_the_audio_variant(proxy, host, worker):
    host.set_response("/audio/all.mp3", b"skipped" + MP3 + b"skipped")
    ranges = [f"#EXTINF:5,\n#EXT-X-BYTERANGE:{byte_range}\nall.mp3\n" for byte_range in ("40000@7", len(MP3) - 40000)]
    host.set_response("/audio/list.m3u8", f"#EXTM3U\n{''.join(ranges)}#EXT-X-ENDLIST".encode())
    video_variant = "#EXT-X-STREAM-INF:BANDWIDTH=900000,RESOLUTION=640x360\nvideo.m3u8"
    proxy.subscribe_to_feed(
        publish_playlist(host, video_variant, "#EXT-X-STREAM-INF:BANDWIDTH=64000", "../audio/list.m3u8")
    )
    assert worker.download_job_audio(worker.wait_for_job()) == MP3
    assert len(host.get_request_headers("/audio/all.mp3")) == 1


@pytest.mark.parametrize(
    ("playlist_text", "expected_message"),
    [
        ("#EXTINF:10,\n0.mp3", "live stream"),
        ('#EXT-X-KEY:METHOD=AES-128,URI="key"\n#EXTINF:10,\n0.mp3\n#EXT-X-ENDLIST', "encrypted"),
        ("#EXTINF:ten,\n0.mp3\n#EXT-X-ENDLIST", "malformed"),
        ("#EXT-X-ENDLIST", "no segments"),
        ("#EXTINF:10,\n0.mp3\n#EXTINF:10,\nmissing.mp3\n#EXT-X-ENDLIST", "HTTP 404"),
        ("#EXTINF:30,\n0.mp3\n#EXT-X-ENDLIST", "playlist states 30 s"),
    ],
)
def test_unplayable_playlist_reports_cause(proxy, host, playlist_text, expected_message):
    host.set_response("/hls/0.mp3", MP3)
    episode = proxy.subscribe_and_get_newest(publish_playlist(host, playlist_text))
    assert expected_message in proxy.wait_for_status(episode, "failed")["error"]


def test_address_policy_applies_to_segments(tmp_path, host):
    host.url = host.url.replace("127.0.0.1", "localhost")
    with FakeHost() as blocked_host, run_app_in_thread(tmp_path, policy=AddressPolicy("localhost")) as proxy:
        feed_url = publish_playlist(host, "#EXTINF:10,", blocked_host.set_response("/0.mp3", MP3), "#EXT-X-ENDLIST")
        assert "not a public address" in proxy.request_audio(proxy.subscribe_and_get_newest(feed_url, prefetch=0)).text
    assert blocked_host.requests == []
