"""An HTML client without JavaScript, and test data for the web pages."""

import io
import json
from typing import Self

import httpx2
from lxml import html
from PIL import Image

from skipcast.core.evidence import EvidenceBatch
from tests.proxy import TOKEN
from tests.scripted_worker import CALIBRATION, make_scored_sentence
from tests.speech import EPISODE_PATH, SCRIPT

INJECTION_PAYLOAD = "\"'><script>alert(1)</script><img src=x onerror=alert(2)>{{7*7}}"


class HtmlClient(httpx2.Client):
    """An HTTP client that parses the current page, follows links and submits forms."""

    def __init__(self, **options):
        super().__init__(follow_redirects=True, trust_env=False, timeout=60, **options)

    def submit_sign_in_form(self, url, token=TOKEN) -> Self:
        return self.open_page(url).click_button("Sign in", token=token)

    def open_page(self, url, method="GET", **options) -> Self:
        self.response = self.request(method, url, **options)
        self.status, self.url = self.response.status_code, str(self.response.url)
        self.page = html.fromstring(self.response.text)
        self.page.make_links_absolute(self.url)
        self.text = " ".join(self.page.text_content().split())
        return self

    def get_link_url(self, text):
        return self.page.xpath("//a[normalize-space() = $text]/@href", text=text)[0]

    def follow_link(self, text) -> Self:
        return self.open_page(self.get_link_url(text))

    def click_button(self, text, button_index=0, files=None, **field_overrides) -> Self:
        button = self.page.xpath("//button[normalize-space() = $text]", text=text)[button_index]
        form, fields = next(button.iterancestors("form")), {}
        for name, value in [*form.form_values(), (button.get("name"), button.get("value"))]:
            fields.setdefault(name, []).append(value or "")
        fields.pop(None, None)
        return self.open_page(form.action, "POST", data=fields | field_overrides, files=files)

    def get_field_value(self, element_id):
        return self.page.get_element_by_id(element_id).value

    def get_page_urls(self):
        return {url for _, _, url, _ in self.page.iterlinks()}


def post_speech_evidence(worker):
    """Claim the next job and post the speech fixture's script, with its ads, as the final evidence batch."""
    kind_by_index = {index: ad["kind"] for ad in SCRIPT["ads"] for index in range(ad["first"], ad["last"] + 1)}
    sentences = [
        make_scored_sentence(
            segment["start"],
            segment["end"],
            8 if index in kind_by_index else -8,
            kind_by_index.get(index, "host"),
            text=segment["text"],
        )
        for index, segment in enumerate(SCRIPT["segments"])
    ]
    batch = EvidenceBatch(until=SCRIPT["duration"], sentences=sentences, calibration=CALIBRATION, is_final=True)
    job = worker.wait_for_job()
    worker.download_job_audio(job)
    worker.http.post(f"/{job['lease']}/reports", json=batch.model_dump(mode="json")).raise_for_status()


def create_speech_episode(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(EPISODE_PATH.read_bytes()))
    post_speech_evidence(worker)
    proxy.wait_for_status(episode, "ready")
    return episode


def publish_directory_listing(host, title, url):
    """Serve a fake of Apple's directory from `host`, with one public show and one that has no feed URL."""
    results = [{"collectionName": title, "artistName": "Allotment Radio", "feedUrl": url}, {"kind": "podcast"}]
    for path in ("/search", "/lookup"):
        host.set_response(path, json.dumps({"resultCount": 2, "results": results}).encode())


def make_cover_jpeg():
    buffer = io.BytesIO()
    Image.new("RGB", (1400, 1400), "olive").save(buffer, "JPEG")
    return buffer.getvalue()
