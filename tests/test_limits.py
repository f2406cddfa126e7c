"""Above each limit, a real server rejects the input with a message, stays within its memory bound and keeps serving."""

import gzip
import re
from pathlib import Path

import pytest

from tests.host import make_feed_xml, make_item_xml
from tests.large_inputs import SILENT_FRAME, make_long_flac, make_long_mp3, make_long_opus
from tests.listener import StreamingDownload
from tests.pages import HtmlClient
from tests.proxy import WORKER_TOKEN, run_server_without_worker, wait_until
from tests.scripted_worker import ScriptedWorker

MB = 1 << 20
MAX_MEMORY_BYTES = 300 * MB
GZIP_HEADERS = {"Content-Encoding": "gzip"}

BILLION_LAUGHS_DOCTYPE = b'<!DOCTYPE a [<!ENTITY e0 "ha">%s]>' % b"".join(
    b'<!ENTITY e%d "%s">' % (level + 1, b"&e%d;" % level * 10) for level in range(9)
)
OVERSIZED_XML_CASES = {
    "deeply nested": (lambda: "<a>" * 300 + "</a>" * 300, "nested more than 200 levels"),
    "unclosed": (lambda: "<a>" * 900_000, "nested more than 200 levels"),
    "tags": (lambda: "<a/>" * 2_000_000, "1,000,000 tags and attributes"),
    "attributes": (lambda: "<a " + " ".join(f'a{index}=""' for index in range(100_000)) + "/>", "200 attributes"),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with run_server_without_worker(tmp_path_factory.mktemp("data")) as server:
        yield server


@pytest.fixture(autouse=True)
def server_health_check(server):
    """After each test, assert that `server` is healthy and below MAX_MEMORY_BYTES, then delete its feeds."""
    yield
    assert server.get("/health").status_code == 200
    if (status_path := Path(f"/proc/{server.process.pid}/status")).exists():
        assert int(re.search(r"VmHWM:\s*(\d+) kB", status_path.read_text())[1]) << 10 < MAX_MEMORY_BYTES
    for subscription in server.get("/feeds").json()["feeds"]:
        server.delete(f"/feeds/{subscription['id']}")


def get_error_detail(response, expected_status=422):
    assert response.status_code == expected_status, response.text[:200]
    return response.json()["detail"]


def post_feed(server, url):
    return server.post("/feeds", json={"url": url, "prefetch": 0})


def test_feed_size_limit_applies_after_decompression(server, host):
    compressed_feed = gzip.compress(make_feed_xml(extra_xml=" " * 300 * MB), 1)
    assert "limit of 32 MB" in get_error_detail(
        post_feed(server, host.set_response("/feed", compressed_feed, headers=GZIP_HEADERS))
    )


def test_feed_size_limit_applies_to_padding_after_gzip_stream(server, host):
    body = gzip.compress(make_feed_xml(make_item_xml(0, host.url))) + bytes(33 * MB)
    assert "limit of 32 MB" in get_error_detail(
        post_feed(server, host.set_response("/feed", body, headers=GZIP_HEADERS))
    )


@pytest.mark.parametrize(("make_markup", "expected_message"), OVERSIZED_XML_CASES.values(), ids=OVERSIZED_XML_CASES)
def test_rejects_xml_over_structure_limits(server, host, make_markup, expected_message):
    assert expected_message in get_error_detail(
        post_feed(
            server, host.set_response("/feed", make_feed_xml(make_item_xml(0, host.url), extra_xml=make_markup()))
        )
    )
    assert server.post("/imports", content=f"<opml>{make_markup()}</opml>").status_code == 422


def test_rejects_too_many_episodes_or_shows(server, host):
    outlines_xml = "".join(f'<outline xmlUrl="{host.url}/{index}"/>' for index in range(1001))
    assert "30,000 episodes" in get_error_detail(
        post_feed(server, host.set_response("/feed", make_feed_xml(*[make_item_xml(0, host.url)] * 30_001)))
    )
    assert "limited to 1000" in get_error_detail(server.post("/imports", content=f"<opml>{outlines_xml}</opml>"))


def test_entities_are_not_expanded(server, host):
    response = post_feed(
        server,
        host.set_response("/feed", BILLION_LAUGHS_DOCTYPE + make_feed_xml(make_item_xml(0, host.url), title="&e9;")),
    )
    assert response.json()["title"] == "&e9;"
    opml_document = BILLION_LAUGHS_DOCTYPE + b'<opml><outline title="&e9;" xmlUrl="invalid"/></opml>'
    assert server.post("/imports", content=opml_document).json()["feeds"][0]["title"] == "&e9;"


def test_rejects_opml_with_too_many_ampersands(server):
    assert "not an OPML file" in get_error_detail(server.post("/imports", content=b"<opml>" + b"&" * 7 * MB))


def test_follows_at_most_20_redirects(server, host):
    urls = [host.publish_feed(b"")]
    for index in range(21):
        urls.append(host.set_response(f"/redirect{index}", status=302, headers={"Location": urls[-1]}))
    assert "redirected more than 20 times" in get_error_detail(post_feed(server, urls[21]))
    assert post_feed(server, urls[20]).status_code == 201


@pytest.mark.parametrize(
    ("path", "token", "limit_bytes", "limit_text"),
    [
        ("/ui/sign-in", "none", 64 << 10, "64 KB"),
        ("/feeds", None, MB, "1 MB"),
        ("/imports", None, 8 * MB, "8 MB"),
        ("/work/heartbeat", WORKER_TOKEN, 64 * MB, "64 MB"),
    ],
)
def test_rejects_oversized_chunked_upload(server, path, token, limit_bytes, limit_text):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    response = server.post(path, content=iter([b"a" * limit_bytes, b"a"]), headers=headers)
    assert response.status_code == 413
    assert f"limit of {limit_text}" in response.text


def test_rejects_audio_with_content_length_over_limit(server, host):
    url = host.publish_feed(SILENT_FRAME * 100, headers={"Content-Length": str(2048 * MB + 1)}, pause_at=5000)
    assert "limit of 2048 MB" in get_error_detail(
        server.request_audio(server.subscribe_and_get_newest(url, prefetch=0)), 502
    )


@pytest.mark.parametrize(
    "make_audio",
    [
        pytest.param(lambda: make_long_mp3(24.1), id="MP3"),
        pytest.param(lambda: make_long_flac(0, stated_hours=25), id="FLAC with overstated duration"),
        pytest.param(lambda: make_long_flac(25, stated_hours=0.01), id="FLAC with understated duration"),
        pytest.param(lambda: make_long_opus(0.01, stated_hours=25), id="Opus with overstated duration"),
        pytest.param(lambda: make_long_opus(24.1, stated_hours=1), id="Opus with understated duration"),
    ],
)
def test_rejects_audio_longer_than_24_hours(server, host, make_audio):
    episode = server.subscribe_and_get_newest(host.publish_feed(make_audio()))
    assert "limit of 24 hours" in wait_until(lambda: server.get_ad_result(episode).get("error"), 120)


def test_downloads_beyond_32_per_token_are_queued(server, host):
    url = host.publish_feed(*[make_long_mp3(0.01)] * 34, pause_at=20_000)
    *started_episodes, queued_episode, _ = server.list_feed_episodes(server.subscribe_to_feed(url, prefetch=0))
    other_feed = server.subscribe_to_feed(url, listener="Other")
    for episode in started_episodes:
        assert server.request_audio(episode, range="bytes=0-1").status_code == 206
    with StreamingDownload(server, queued_episode) as download:
        other_episodes = server.get(f"/feeds/{other_feed['id']}/episodes", params={"listener": "Other"}).json()[
            "episodes"
        ]
        assert server.request_audio(other_episodes[-1], range="bytes=0-1").status_code == 206
        assert [len(host.get_request_headers(path)) for path in ("/0.mp3", "/1.mp3")] == [1, 0]
        for response in host.responses.values():
            response.resume.set()
        download.wait_for_bytes(4096 + len(make_long_mp3(0.01)))
    assert download.body.count(SILENT_FRAME) == make_long_mp3(0.01).count(SILENT_FRAME)


def test_12_hour_episode_is_served_as_live_and_exact_editions(server, host):
    audio, hour_offsets = make_long_mp3(12), range(0, 12 * 3600, 3600)
    ad_spans, url = [(offset + 600, offset + 660) for offset in hour_offsets], host.publish_feed(audio)
    episode = server.subscribe_and_get_newest(url, prefetch=0)
    with ScriptedWorker(server) as worker, StreamingDownload(server, episode) as download:
        job = worker.wait_for_job()
        worker.http.timeout = 60
        assert worker.download_job_audio(job) == audio
        for end_time in range(600, 12 * 3600 + 1, 600):
            is_final = end_time == 12 * 3600
            assert worker.post_scripted_batch(job, end_time, ad_spans, is_final=is_final) == (not is_final)
        live_edition = download.wait_for_body()
    assert server.wait_for_status(episode, "ready")["duration"] == 12 * 3600
    assert [cut[:2] for cut in server.list_episode_cuts(episode)] == ad_spans
    server.subscribe_to_feed(url, listener="Second")
    exact_edition = server.request_audio(server.reload_episode(episode, listener="Second")).content
    assert (
        live_edition.count(SILENT_FRAME)
        == exact_edition.count(SILENT_FRAME)
        == pytest.approx((12 * 3600 - 12 * 60) / 0.072, abs=12)
    )
    assert len(exact_edition) < len(audio) < len(live_edition)
    with HtmlClient() as html_client:
        assert "11:10:00" in html_client.open_page(episode["review_url"]).text
