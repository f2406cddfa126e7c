"""Transcripts, cover images and their URLs."""

import io
import json
import re

import pytest
from PIL import Image

from skipcast.formats import captions
from tests.app.chapter_fixtures import AD_SPAN, PodcastClient, publish_episode, publish_json_chapters
from tests.listener import StreamingDownload
from tests.proxy import run_app_in_thread
from tests.scripted_worker import ScriptedWorker

ORIGINAL_CUES = [(2, 6, "Hello"), (25, 30, "Buy Acme"), (55, 58, "Ça pousse")]
RETIMED_CUES = [(2, 6, "Hello"), (25, 28, "Ça pousse")]
SEGMENTS = [{"startTime": start, "endTime": end, "body": text} for start, end, text in ORIGINAL_CUES]
VTT = "WEBVTT\n\nNOTE A test\n\n" + "".join(
    f"00:{start:02}.000 --> 00:{end:02}.000\n{text}\n\n" for start, end, text in ORIGINAL_CUES
)
SRT = "".join(
    f"{start}\r\n00:00:{start:02},000 --> 00:00:{end:02},000\r\n{text}\r\n\r\n" for start, end, text in ORIGINAL_CUES
)


def publish_transcript(host, body, media_type="text/vtt", query=""):
    return (
        f'<podcast:transcript url="{host.set_response("/transcript", body)}{query}" type="{media_type}" language="en"/>'
    )


def fetch_retimed_transcript(proxy, host, worker, body, media_type):
    client = PodcastClient(
        proxy, proxy.subscribe_to_feed(publish_episode(host, publish_transcript(host, body, media_type)))
    )
    worker.complete_next_job(120, [AD_SPAN])
    return client.fetch_link("//podcast:transcript[@language='en']/@url")


def parse_cues(text):
    return [(round(span.start), round(span.end), *lines) for span, lines in captions.parse_captions(text)]


def make_png(dimensions=(300, 200)):
    Image.new("RGB", dimensions, "red").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "media_type"), [(VTT, "text/vtt"), ("\ufeff" + SRT, "application/srt")], ids=["vtt", "srt"]
)
def test_retimes_captions_in_source_format(proxy, host, worker, text, media_type):
    retimed_text = fetch_retimed_transcript(proxy, host, worker, text.encode(), media_type).text
    assert (parse_cues(retimed_text), captions.is_vtt(retimed_text)) == (RETIMED_CUES, text is VTT)


def test_retimes_json_transcript(proxy, host, worker):
    response = fetch_retimed_transcript(
        proxy, host, worker, json.dumps({"segments": SEGMENTS}).encode(), "application/json"
    )
    assert [
        (round(segment["startTime"]), round(segment["endTime"]), segment["body"])
        for segment in response.json()["segments"]
    ] == RETIMED_CUES


def test_html_transcript_is_retimed_and_served_as_plain_text(proxy, host, worker):
    html_template = "<time>{0}</time><script>go()</script>\n[{0}] We met at 1:10 sharp."
    response = fetch_retimed_transcript(proxy, host, worker, html_template.format("1:10").encode(), "text/html")
    assert (response.text, response.headers["Content-Type"]) == (
        html_template.format("0:40"),
        "text/plain; charset=utf-8",
    )


@pytest.mark.parametrize(
    ("body", "media_type", "expected_message"),
    [
        (b'// A note\n{"segments": []}', "application/json", "JSON format"),
        (b'{"segments": [{"body": "Hello"}]}', "text/vtt", "segments.0.startTime"),
        (SRT.encode("utf-16"), "application/srt", "UTF-8"),
        (b"WEBVTT\n\n1 --> 2\nHello", "text/vtt", "invalid cue timestamps"),
    ],
    ids=["comment", "untimed", "utf-16", "times"],
)
def test_unparsable_transcript_returns_502(proxy, host, worker, body, media_type, expected_message):
    response = fetch_retimed_transcript(proxy, host, worker, body, media_type)
    assert (response.status_code, expected_message in response.json()["detail"]) == (502, True)


def test_thorough_analysis_appends_generated_transcript(proxy, host, worker):
    client = PodcastClient(
        proxy, proxy.subscribe_to_feed(publish_episode(host, publish_transcript(host, SRT.encode(), "application/srt")))
    )
    worker.post_scripted_batch(worker.wait_for_job(thorough=True), 120, [AD_SPAN], is_final=True)
    generated_cues = parse_cues(client.fetch_link("//podcast:transcript[2]/@url").text)
    assert [start for start, *_ in generated_cues] == list(range(0, 90, 2))


def test_skim_mode_generates_no_transcript(proxy, host, worker):
    subscription = proxy.subscribe_to_feed(publish_episode(host), prefetch=0)
    with StreamingDownload(proxy, proxy.list_feed_episodes(subscription)[0]) as download:
        worker.complete_next_job(120, [AD_SPAN])
        download.wait_for_body()
    assert PodcastClient(proxy, subscription).select_xpath("//podcast:transcript") == []


def test_attachments_omit_private_feed_token(proxy, host, worker):
    token = "s3cr3t-t0ken-123456"
    extra_xml = publish_json_chapters(host, [(0, f"For {token}")])
    extra_xml += publish_transcript(host, VTT.replace("Hello", token).encode(), query=f"?auth={token}")
    client = PodcastClient(
        proxy, proxy.subscribe_to_feed(f"{publish_episode(host, extra_xml)}?auth={token}", prefetch=0)
    )
    response_texts = [
        client.fetch_feed().decode(),
        str(client.fetch_json_chapters()),
        client.fetch_link("//podcast:transcript/@url").text,
    ]
    assert (token in "".join(response_texts), "Buy Acme" in response_texts[2]) == (False, True)
    assert not host.get_request_headers("/0.mp3")


def test_cover_is_badged_and_fetched_once(proxy, host):
    head_xml = f'<itunes:image href="{host.set_response("/cover.png", make_png())}"/>'
    client = PodcastClient(proxy, proxy.subscribe_to_feed(publish_episode(host, head_xml=head_xml), prefetch=0))
    first_cover, second_cover = (client.fetch_link("//itunes:image/@href").content for _ in range(2))
    with Image.open(io.BytesIO(first_cover)) as cover:
        assert (cover.format, cover.size) == ("JPEG", (1400, 1400))
        assert cover.getpixel((100, 100))[0] > 240 > 50 > cover.getpixel((1180, 1060))[0]
    assert (second_cover, len(host.get_request_headers("/cover.png"))) == (first_cover, 1)


def test_unsupported_cover_redirects_to_host(proxy, host):
    url = host.set_response("/cover.svg", b"<svg/>")
    client = PodcastClient(
        proxy, proxy.subscribe_to_feed(publish_episode(host, head_xml=f'<itunes:image href="{url}"/>'), prefetch=0)
    )
    assert client.fetch_link("//itunes:image/@href").headers["Location"] == url


def test_feed_urls_include_base_url_path(tmp_path, host):
    base_url = "https://home.example/pod/casts"
    with run_app_in_thread(tmp_path, base_url=base_url + "/") as proxy, ScriptedWorker(proxy) as worker:
        subscription = proxy.subscribe_to_feed(
            publish_episode(host, publish_json_chapters(host) + publish_transcript(host, VTT.encode()))
        )
        worker.complete_next_job(120, [AD_SPAN])
        [listener] = proxy.get("/listeners").json()["listeners"]
        for feed_url in (subscription["feed_url"], listener["feed_url"]):
            document = proxy.listener.get(feed_url.replace(base_url, proxy.url)).text
            urls = set(re.findall(r"https?://(?:home\.example|127\.0\.0\.1)[^\s\"<]*", document))
            assert len(urls) >= 7 and all(url.startswith(base_url + "/") for url in urls)
            assert {proxy.listener.get(url.replace(base_url, proxy.url)).status_code for url in urls} == {200}
