"""The latency of /health while a very large feed is polled and served. Linux only.

python -m benchmarks.responsiveness [EPISODE_COUNT]
"""

import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks.memory import read_peak_memory_mb
from tests.host import FakeHost, make_feed_xml, make_item_xml
from tests.proxy import run_server_without_worker

SHOW_NOTES_XML = "<description><![CDATA[" + '<p>Notes, with <a href="https://a.example/">a link</a>.</p>' * 2
SHOW_NOTES_XML += " Episode description." * 30 + "]]></description>"


def probe_health(port: int, pipe: Connection) -> None:
    """Request /health every 5 ms. Reply to each message on `pipe` with the latencies since the last reply."""
    connection, latencies_ms = HTTPConnection("127.0.0.1", port), []
    while True:
        start_time = time.perf_counter()
        connection.request("GET", "/health")
        connection.getresponse().read()
        latencies_ms.append(1000 * (time.perf_counter() - start_time))
        if pipe.poll(0.005):
            pipe.recv()
            pipe.send(latencies_ms)
            latencies_ms = []


def main() -> None:
    episode_count = int(sys.argv[1]) if sys.argv[1:] else 29_000
    with (
        tempfile.TemporaryDirectory() as data_directory,
        FakeHost() as host,
        run_server_without_worker(Path(data_directory), stdout=subprocess.DEVNULL) as proxy,
    ):
        items = [
            make_item_xml(index, f"{host.url}/{index}.mp3", extra_xml=SHOW_NOTES_XML)
            for index in range(episode_count + 1)
        ]
        initial_xml, updated_xml = make_feed_xml(*items[:-1]), make_feed_xml(*items[1:])
        url, feed = host.set_response("/feed.xml", initial_xml), {}
        print(f"{episode_count:,} episodes, {len(initial_xml) / 1e6:.0f} MB")
        pipe, child_pipe = multiprocessing.Pipe()
        probe_process = multiprocessing.Process(
            target=probe_health, args=(proxy.base_url.port, child_pipe), daemon=True
        )
        probe_process.start()
        pipe.send(None)
        pipe.recv()  # Block until the probe process has started.
        steps = {
            "idle": lambda: time.sleep(2),
            "add": lambda: feed.update(proxy.subscribe_to_feed(url, prefetch=0)),
            "serve": lambda: proxy.listener.get(feed["feed_url"]).raise_for_status(),
            "poll": lambda: host.set_response("/feed.xml", updated_xml) and proxy.post(f"/feeds/{feed['id']}/refresh"),
            "serve again": lambda: proxy.listener.get(feed["feed_url"]).raise_for_status(),
        }
        for step_name, run_step in steps.items():
            start_time = time.perf_counter()
            run_step()
            elapsed_seconds = time.perf_counter() - start_time
            pipe.send(None)
            latencies_ms = pipe.recv()
            median_ms, max_ms = statistics.median(latencies_ms), max(latencies_ms)
            print(f"{step_name}: {elapsed_seconds:.1f} s; /health: median {median_ms:.1f} ms, max {max_ms:.0f} ms")
        probe_process.kill()
        print(f"App's peak memory: {read_peak_memory_mb(proxy.process.pid):.0f} MB")


if __name__ == "__main__":
    main()
