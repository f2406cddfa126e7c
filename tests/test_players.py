"""Real media players on a live edition that is still being generated during playback."""

import json
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.audio_fixtures import make_mp3
from tests.proxy import run_process, wait_until

# Show and ads are tones of different frequencies, so the spectrum of the output identifies each.
SAMPLE_RATE, SHOW_HZ, AD_HZ = 44100, 440, 3000
EPISODE_SECONDS, AD_SPANS = 40, [(0, 10), (20, 30)]
EDITION_SECONDS = 20

PLAYER_HTML = """<audio src="%s"></audio><script>
const audio = document.querySelector("audio"), context = new AudioContext(), analyser = context.createAnalyser();
const bins = new Float32Array(analyser.frequencyBinCount), frequencies = [];
let stallCount = 0, startTime;
analyser.smoothingTimeConstant = 0;
context.createMediaElementSource(audio).connect(analyser).connect(context.destination);
audio.onplaying = () => startTime ??= context.currentTime;
audio.onwaiting = () => stallCount += startTime !== undefined;
setInterval(() => {
  analyser.getFloatFrequencyData(bins);
  const peak = Math.max(...bins);
  const frequency = peak > -60 ? bins.indexOf(peak) * context.sampleRate / analyser.fftSize : 0;
  if (startTime !== undefined) frequencies.push(frequency);
}, 100);
audio.onended = audio.onerror = () => console.log("RESULT" + JSON.stringify(
  {frequencies, stallCount, seconds: context.currentTime - startTime, error: audio.error?.message}));
audio.play();
</script>"""


@pytest.fixture(params=["cbr", "vbr"])
def audio_url(request, proxy, host, worker):
    """Yield the URL of an episode whose analysis starts on the first request and runs faster than playback."""
    sample_times = np.arange(EPISODE_SECONDS * SAMPLE_RATE) / SAMPLE_RATE
    ad_mask = sum((start <= sample_times) & (sample_times < end) for start, end in AD_SPANS)
    samples = (0.3 * np.sin(2 * np.pi * np.where(ad_mask, AD_HZ, SHOW_HZ) * sample_times)).astype(np.float32)
    samples += np.random.default_rng(0).normal(0, 0.01, len(samples)).astype(np.float32)
    episode = proxy.subscribe_and_get_newest(
        host.publish_feed(make_mp3(samples=samples, bitrate=96_000, vbr=request.param == "vbr")), prefetch=0
    )

    def post_batches():
        job = wait_until(worker.try_claim_job, 60)
        for end_time in range(8, EPISODE_SECONDS + 1, 8):
            time.sleep(1)
            worker.post_scripted_batch(job, end_time, AD_SPANS, is_final=end_time == EPISODE_SECONDS)

    with ThreadPoolExecutor() as pool:
        analysis_future = pool.submit(post_batches)
        yield episode["audio_url"]
        analysis_future.result()


def assert_only_show_tone(frequencies, duration_seconds):
    """Assert that `frequencies` (Hz, one per 100 ms) match SHOW_HZ, except in windows that span a cut."""
    assert duration_seconds == pytest.approx(EDITION_SECONDS, abs=1)
    assert sum(abs(frequency - SHOW_HZ) > 50 for frequency in frequencies) <= 4


def assert_pcm_has_only_show_tone(pcm):
    samples = np.frombuffer(pcm, np.int16)
    windows = samples[: len(samples) // 4410 * 4410].reshape(-1, 4410)
    assert_only_show_tone(np.abs(np.fft.rfft(windows)).argmax(axis=1) * 10, len(samples) / SAMPLE_RATE)


def test_ffmpeg_plays_live_edition_without_ads(audio_url):
    command = ["ffmpeg", "-nostdin", "-rw_timeout", "5000000", "-i", audio_url, "-f", "s16le", "-"]
    assert_pcm_has_only_show_tone(subprocess.run(command, capture_output=True, check=True, timeout=90).stdout)


def test_mpv_plays_live_edition_without_ads(audio_url, tmp_path):
    output_options = ["--ao=pcm", "--ao-pcm-waveheader=no", f"--ao-pcm-file={tmp_path / 'pcm'}", "--audio-format=s16"]
    command = ["mpv", "--no-config", "--no-terminal", "--ytdl=no", "--network-timeout=5", *output_options, audio_url]
    subprocess.run(command, check=True, timeout=90)
    assert_pcm_has_only_show_tone((tmp_path / "pcm").read_bytes())


def test_chromium_plays_live_edition_without_ads_or_stalls(audio_url, host, tmp_path):
    page_url = host.set_response("/player", (PLAYER_HTML % audio_url).encode(), headers={"Content-Type": "text/html"})
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--enable-logging=stderr",
        "--autoplay-policy=no-user-gesture-required",
        "--disable-web-security",
    ] + ["--no-sandbox"] * (os.geteuid() == 0)
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"--user-data-dir={tmp_path / 'profile'}"]
    log_path = tmp_path / "log"
    with log_path.open("w") as log_file, run_process("chromium", *flags, page_url, stderr=log_file):
        result = json.loads(wait_until(lambda: re.search(r"RESULT({.*})", log_path.read_text()), 90)[1])
    assert (result.get("error"), result["stallCount"]) == (None, 0)
    assert_only_show_tone(result["frequencies"], result["seconds"])
