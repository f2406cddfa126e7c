"""The web UI in Chromium, from the first start to a corrected cut."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from lxml import etree
from playwright.sync_api import expect, sync_playwright

from tests.audio_fixtures import decode_mp3
from tests.host import make_feed_xml, make_item_xml
from tests.pages import make_cover_jpeg, post_speech_evidence, publish_directory_listing
from tests.proxy import SKIPCAST_EXECUTABLE, WORKER_TOKEN, ProxyClient, run_process, run_redis_server, wait_until
from tests.scripted_worker import ScriptedWorker
from tests.speech import EPISODE_PATH, EPISODE_SAMPLE_RATE, SCRIPT

CHROMIUM_PATH = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
PHONE_OPTIONS = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}

pytestmark = pytest.mark.skipif(not CHROMIUM_PATH, reason="no Chromium on the PATH")
expect.set_options(timeout=30_000)


@pytest.fixture
def new_installation(tmp_path, host):
    """Yield the sign-in URL that `serve` prints, and a client. The Redis URL disables the local worker."""
    environment = {"SKIPCAST_DIRECTORY_URL": host.url, "SKIPCAST_WORKER_TOKEN": WORKER_TOKEN}
    command = [SKIPCAST_EXECUTABLE, "serve", "--data", tmp_path / "data", "--port", 0, "--allow-hosts", "127.0.0.1"]
    with (
        run_redis_server(tmp_path) as redis_url,
        run_process(
            *command, "--redis-url", redis_url, environment=environment, stdout=subprocess.PIPE, text=True
        ) as server,
    ):
        link_match = next(filter(None, (re.search(r"(http\S+)/ui/sign-in\S+", line) for line in server.stdout)))
        with ProxyClient(link_match[1], (tmp_path / "data/token").read_text()) as proxy:
            wait_until(lambda: proxy.get("/health"))
            yield link_match[0], proxy


@pytest.fixture
def browser():
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM_PATH) as browser:
        yield browser


@contextmanager
def open_checked_page(browser, url, **options):
    """Yield a page at `url`, then assert that the page raised no error, CSP violation or cross-origin request."""
    with browser.new_context(**options) as context:
        page, errors, origin = context.new_page(), [], "/".join(url.split("/")[:3]) + "/"
        page.on("pageerror", errors.append)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("request", lambda request: request.url.startswith((origin, "data:")) or errors.append(request.url))
        page.goto(url)
        yield page
        assert errors == []


def publish_show_in_directory(host):
    image_xml = f'<itunes:image href="{host.set_response("/cover.jpg", make_cover_jpeg())}"/>'
    url = host.set_response(
        "/feed.xml",
        make_feed_xml(make_item_xml(0, host.set_response("/0.mp3", EPISODE_PATH.read_bytes())), extra_xml=image_xml),
    )
    publish_directory_listing(host, "The Garden Hour", url)


def download_newest_episode(proxy, feed_url):
    """Return the newest episode's duration in seconds and the review URL in its show notes."""
    feed_item = etree.fromstring(proxy.listener.get(feed_url).content).find("channel/item")
    audio = proxy.listener.get(feed_item.find("enclosure").get("url")).content
    return len(decode_mp3(audio)) / EPISODE_SAMPLE_RATE, re.search(
        r'http[^"\s]+/r/\w+/\w+/\w{32}', "".join(feed_item.itertext())
    )[0]


def drag_selection(page, waveform, start, end):
    """Drag the mouse across `waveform` from `start` to `end`, in seconds of audio."""
    waveform.scroll_into_view_if_needed()
    bounding_box, (waveform_start, waveform_end) = (
        waveform.bounding_box(),
        (float(waveform.get_attribute(f"data-{edge}")) for edge in ("start", "end")),
    )
    for audio_time, mouse_action in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(
            bounding_box["x"] + bounding_box["width"] * (audio_time - waveform_start) / (waveform_end - waveform_start),
            bounding_box["y"] + 25,
            steps=4,
        )
        mouse_action()


def click_submit_button(page, button_name, container=None):
    with page.expect_navigation():
        (container or page).get_by_role("button", name=button_name, exact=True).last.click()


def test_ui_flow_from_first_start_to_corrected_cut(new_installation, browser, host):
    sign_in_url, proxy = new_installation
    publish_show_in_directory(host)
    with (
        open_checked_page(browser, sign_in_url, permissions=["clipboard-read", "clipboard-write"]) as page,
        ScriptedWorker(proxy) as worker,
    ):
        expect(page.get_by_label("A show's name")).to_be_focused()
        page.keyboard.type("garden\n")
        click_submit_button(page, "Add The Garden Hour")
        page.get_by_role("button", name="Copy").click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        feed_url = page.evaluate("navigator.clipboard.readText()")
        expect(page.locator(".cover img")).not_to_have_js_property("naturalWidth", 0)

        post_speech_evidence(worker)
        expect(page.get_by_text(re.compile(r"Ready, 5\d s cut"))).to_be_visible()
        episode = proxy.list_feed_episodes(proxy.get("/feeds").json()["feeds"][0])[0]
        first_cut, second_cut = proxy.list_episode_cuts(episode)
        edition_seconds, review_url = download_newest_episode(proxy, feed_url)
        assert edition_seconds == pytest.approx(SCRIPT["duration"] - 52, abs=2)

        page.get_by_role("link", name="Episode 0").click()
        ad_locator = page.locator("#ad-1")
        ad_locator.get_by_role("link", name="Hear the join").click()
        expect(ad_locator.locator(".playhead")).to_have_attribute("width", "2")
        page.locator("#timeline").click()
        expect(page.locator("#player")).to_have_js_property("paused", False)
        assert page.locator("#player").evaluate("player => player.currentTime") > 70

        drag_selection(page, ad_locator.locator(".strip"), second_cut[1], 95)
        ad_locator.get_by_label("Start of the cut").press("ArrowRight")
        click_submit_button(page, "Save", ad_locator)
        drag_selection(page, page.locator("#timeline"), 120, 130)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        _, moved_cut, added_cut = proxy.list_episode_cuts(episode)
        assert moved_cut[0] == pytest.approx(second_cut[0] + 0.1, abs=0.06)
        assert (moved_cut[1], *added_cut[:2]) == pytest.approx((95, 120, 130), abs=0.5)

        page.get_by_text(SCRIPT["segments"][10]["text"]).select_text()
        page.get_by_role("button", name="Cut the selected words").click()
        click_submit_button(page, "Cut it")
        assert proxy.list_episode_cuts(episode)[1][0] == pytest.approx(SCRIPT["segments"][10]["start"], abs=0.1)
        click_submit_button(page, "Undo")

    with open_checked_page(browser, review_url, color_scheme="dark", **PHONE_OPTIONS) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE_OPTIONS["viewport"]["width"]
        click_submit_button(page, "Restore", page.locator("#ad-0"))
        expect(page.get_by_text("A listener restored it.")).to_be_visible()
    restored_seconds = (first_cut[1] - first_cut[0]) + (second_cut[1] - 95) - 10
    assert download_newest_episode(proxy, feed_url)[0] == pytest.approx(edition_seconds + restored_seconds, abs=1.5)
