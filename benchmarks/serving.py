"""Latency and throughput for listeners, through a real server on loopback. Linux only.

    python -m benchmarks.serving [EPISODE.mp3 [PRE_ROLL.mp3]]

EPISODE is the worker's background job, then is served as an exact edition. PRE_ROLL starts with about 45 s of ads.
Without these arguments, only the large feed is timed.
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx2

from benchmarks.memory import read_peak_memory_mb
from skipcast.audio.mp3.frame_parser import FrameParser
from skipcast.audio.mp3.header import TICKS_PER_SECOND
from tests.host import FakeHost, make_feed_xml, make_item_xml
from tests.proxy import SKIPCAST_EXECUTABLE, ProxyClient, find_free_port, run_process, run_server_process, wait_until

FILE_SERVER_SCRIPT = """
import sys, uvicorn
from starlette.responses import FileResponse
async def app(scope, receive, send): await FileResponse(sys.argv[1])(scope, receive, send)
uvicorn.run(app, port=int(sys.argv[2]), log_level="error", lifespan="off")
"""
SHOW_NOTES_XML = (
    "<description><![CDATA["
    + '<p>Some notes, with <a href="https://a.example/">a link</a>.</p>' * 45
    + "]]></description>"
)


def measure_median_seconds(callback: Callable[[], object], repeat_count: int) -> float:
    """Return the median duration of `repeat_count` calls of `callback`."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        callback()
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations)


def time_first_audio(proxy: ProxyClient, url: str, audio_seconds: float = 3) -> tuple[float, float]:
    """Return the time to receive `audio_seconds` of audio and the longest gap between chunks, both in seconds."""
    frame_parser, received_seconds, longest_gap = FrameParser(), 0.0, 0.0
    start_time = last_chunk_time = time.perf_counter()
    with proxy.listener.stream("GET", url) as response:
        for chunk in response.iter_raw():
            now = time.perf_counter()
            longest_gap, last_chunk_time = max(longest_gap, now - last_chunk_time), now
            received_seconds += sum(frame.header.ticks for frame in frame_parser.parse_chunk(chunk)) / TICKS_PER_SECOND
            if received_seconds >= audio_seconds:
                break
    return last_chunk_time - start_time, longest_gap


def measure_live_editions(proxy: ProxyClient, host: FakeHost, pre_roll_mp3: bytes) -> None:
    episodes = proxy.list_feed_episodes(
        proxy.subscribe_to_feed(host.publish_feed(*[pre_roll_mp3] * 17, path="/live.xml"), prefetch=0)
    )
    timings = []
    for index, episode in enumerate(episodes[:7]):
        # Wait for the worker to resume its background job, and vary the request's offset within a batch.
        time.sleep(4 + index * 0.37)
        timings.append(time_first_audio(proxy, episode["audio_url"]))
    latencies, gaps = zip(*timings, strict=True)
    print(f"First 3 s of audio, worker busy: median {statistics.median(latencies):.1f} s, max {max(latencies):.1f} s")
    with ThreadPoolExecutor(10) as pool:
        concurrent_timings = list(
            pool.map(lambda episode: time_first_audio(proxy, episode["audio_url"], 1e9), episodes[7:])
        )
    max_latency = max(latency for latency, _ in concurrent_timings)
    cut_count = sum(any(ad["cut"] for ad in proxy.get_ad_result(episode)["ads"]) for episode in episodes[7:])
    print(f"10 concurrent downloads: {cut_count} with cuts, max duration {max_latency:.0f} s")
    print(f"Max gap between chunks: {max(*gaps, *(gap for _, gap in concurrent_timings)):.1f} s")


def measure_finished_episode(proxy: ProxyClient, url: str, path: Path) -> None:
    def measure_mb_per_second(url: str) -> float:
        curl_command = ["curl", "--silent", "--noproxy", "*", "--output", "/dev/null", "-w", "%{speed_download}", url]
        return statistics.median(float(subprocess.check_output(curl_command)) for _ in range(9)) / 1e6

    def read_first_byte() -> None:
        with proxy.listener.stream("GET", url) as response:
            next(response.iter_raw())

    initial_ms, repeat_request_ms = (
        measure_median_seconds(read_first_byte, repeat_count) * 1000 for repeat_count in (1, 30)
    )
    print(f"Finished episode, first byte: {initial_ms:.1f} ms to record the edition, then {repeat_request_ms:.1f} ms")
    with run_process(sys.executable, "-c", FILE_SERVER_SCRIPT, path, port := find_free_port()):
        wait_until(lambda: proxy.listener.head(f"http://127.0.0.1:{port}"))
        app_mb_per_second, file_mb_per_second = (
            measure_mb_per_second(url),
            measure_mb_per_second(f"http://127.0.0.1:{port}"),
        )
        print(f"Throughput: {app_mb_per_second:.0f} MB/s; FileResponse: {file_mb_per_second:.0f} MB/s")


async def simulate_slow_listeners(url: str, listener_count: int = 200) -> None:
    """Read `url` concurrently and more slowly than the server sends, so that every buffer fills."""

    async def read_slowly(client: httpx2.AsyncClient) -> None:
        async with client.stream("GET", url) as response:
            chunks = response.aiter_raw()
            for _ in range(25):
                await anext(chunks, b"")
                await asyncio.sleep(0.2)

    async with httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None), timeout=60, trust_env=False) as client:
        await asyncio.gather(*(read_slowly(client) for _ in range(listener_count)))


def make_large_feed(host: FakeHost, end_index: int) -> bytes:
    indices = range(end_index - 1000, end_index)
    return make_feed_xml(
        *(make_item_xml(index, f"{host.url}/{index}.mp3", extra_xml=SHOW_NOTES_XML) for index in indices)
    )


def measure_large_feed(proxy: ProxyClient, host: FakeHost) -> None:
    document, *updated_documents = (make_large_feed(host, end_index) for end_index in range(1000, 1022))
    url, size_mb = host.set_response("/large.xml", document), len(document) / 1e6
    *other_subscriptions, subscription = (
        proxy.subscribe_to_feed(url, prefetch=0, listener=str(index)) for index in range(10)
    )

    def fetch_feed(feed: dict[str, str], headers: dict[str, str] | None = None) -> httpx2.Response:
        return proxy.listener.get(feed["feed_url"], headers=headers)

    def publish_update() -> None:
        host.set_response("/large.xml", updated_documents.pop(0))
        proxy.post(f"/feeds/{subscription['id']}/refresh").raise_for_status()
        fetch_feed(subscription).raise_for_status()

    update_seconds = measure_median_seconds(publish_update, len(updated_documents))
    other_listener_seconds = measure_median_seconds(
        lambda: fetch_feed(other_subscriptions.pop()).raise_for_status(), len(other_subscriptions)
    )
    conditional_headers = {"If-None-Match": fetch_feed(subscription).headers["ETag"]}
    full_seconds, not_modified_seconds = (
        measure_median_seconds(partial(fetch_feed, subscription, headers), 30)
        for headers in (None, conditional_headers)
    )
    print(
        f"Feed of 1,000 episodes ({size_mb:.1f} MB): {update_seconds * 1000:.0f} ms to fetch, rewrite and serve a new "
        f"episode; {other_listener_seconds * 1000:.0f} ms to rewrite for another listener; "
        f"unchanged, {full_seconds * 1000:.1f} ms in full and {not_modified_seconds * 1000:.1f} ms as 304"
    )


def measure_audio_serving(proxy: ProxyClient, host: FakeHost, path: Path, pre_roll_path: Path | None) -> None:
    episode = proxy.subscribe_and_get_newest(host.publish_show("Busy", path.read_bytes()))
    proxy.wait_for_status(episode, "analysing")
    if pre_roll_path:
        measure_live_editions(proxy, host, pre_roll_path.read_bytes())
    proxy.wait_for_status(episode, "ready", 600)
    measure_finished_episode(proxy, episode["audio_url"], path)
    asyncio.run(simulate_slow_listeners(episode["audio_url"]))
    print(f"App's peak memory, with 200 listeners: {read_peak_memory_mb(proxy.process.pid):.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the server's latency and throughput for listeners.")
    parser.add_argument("episode", type=Path, nargs="?")
    parser.add_argument("pre_roll", type=Path, nargs="?")
    args = parser.parse_args()
    help_seconds = measure_median_seconds(lambda: subprocess.check_output([SKIPCAST_EXECUTABLE, "--help"]), 9)
    print(f"skipcast --help: {help_seconds:.2f} s")
    with (
        tempfile.TemporaryDirectory() as data_directory,
        FakeHost() as host,
        run_server_process(data_directory, stdout=subprocess.DEVNULL) as proxy,
    ):
        proxy.wait_for_workers()
        if args.episode:
            measure_audio_serving(proxy, host, args.episode, args.pre_roll)
        measure_large_feed(proxy, host)
        print(f"App's peak memory, after the large feed: {read_peak_memory_mb(proxy.process.pid):.0f} MB")


if __name__ == "__main__":
    main()
