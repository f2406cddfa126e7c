"""Server CPU time and memory as a function of episode duration. Linux only, since it reads /proc.

An evidence batch's cost includes serving its minute of audio to a listener of the live edition.

python -m benchmarks.length 1 12
"""

import re
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from skipcast.core.spans import Span, measure_coverage, subtract_spans
from tests.host import FakeHost
from tests.proxy import run_server_without_worker, wait_until
from tests.scripted_worker import ScriptedWorker

SILENT_FRAME, FRAME_SECONDS = b"\xff\xfb\x94\xc0".ljust(384, b"\0"), 0.024  # Silence at 128 kbit/s.
BATCH_SECONDS = 60
AD_INTERVAL_SECONDS = 900
SAMPLED_BATCH_COUNT = 20


def read_cpu_seconds(pid):
    schedstat_paths = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(schedstat_path.read_text().split()[0]) for schedstat_path in schedstat_paths) / 1e9


@contextmanager
def measure_step(server, step_name, repeat_count=1):
    start_cpu_seconds = read_cpu_seconds(server.process.pid)
    yield
    cpu_seconds = (read_cpu_seconds(server.process.pid) - start_cpu_seconds) / repeat_count
    peak_kb = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]
    print(f"  {step_name:36} {1000 * cpu_seconds:9.1f} ms, peak {int(peak_kb) >> 10} MB")


class ListenerThread(threading.Thread):
    """Downloads an episode, discards the body and counts the received bytes."""

    def __init__(self, server, episode):
        super().__init__(daemon=True)
        self._stream, self._received_bytes = server.listener.stream("GET", episode["audio_url"]), 0
        self.start()

    def run(self):
        with self._stream as response:
            for chunk in response.raise_for_status().iter_raw():
                self._received_bytes += len(chunk)

    def wait_for_audio(self, audio_seconds):
        while self.is_alive() and self._received_bytes <= audio_seconds / FRAME_SECONDS * len(SILENT_FRAME):
            self.join(0.005)


def measure_episode(duration_hours, server, host, worker):
    duration = 3600 * duration_hours
    feed_url = host.publish_feed(SILENT_FRAME * round(duration / FRAME_SECONDS))
    ad_spans = [Span(start, start + 40) for start in range(300, duration, AD_INTERVAL_SECONDS)]
    batch_end_times, worker.http.timeout = range(BATCH_SECONDS, duration, BATCH_SECONDS), 60

    def post_batches(end_times):
        for end_time in end_times:
            worker.post_scripted_batch(job, end_time, ad_spans)
            listener_thread.wait_for_audio(measure_coverage(subtract_spans(Span(0, end_time), ad_spans)) - 5)

    with measure_step(server, "download and index"):
        episode = server.subscribe_and_get_newest(feed_url)
        job = wait_until(lambda: worker.try_claim_job(thorough=True), 600)
    with measure_step(server, "re-index for a listener"):
        listener_thread = ListenerThread(server, episode)
        listener_thread.wait_for_audio(0)
    with measure_step(server, f"mean of first {SAMPLED_BATCH_COUNT} batches", SAMPLED_BATCH_COUNT):
        post_batches(batch_end_times[:SAMPLED_BATCH_COUNT])
    post_batches(batch_end_times[SAMPLED_BATCH_COUNT:-SAMPLED_BATCH_COUNT])
    with measure_step(server, f"mean of last {SAMPLED_BATCH_COUNT} batches", SAMPLED_BATCH_COUNT):
        post_batches(batch_end_times[-SAMPLED_BATCH_COUNT:])
    with measure_step(server, "finish the live edition"):
        worker.post_scripted_batch(job, duration, ad_spans, is_final=True)
        listener_thread.join()
    with measure_step(server, "cut and serve an exact edition"):
        server.subscribe_to_feed(feed_url, listener="Second")
        ListenerThread(server, server.reload_episode(episode, listener="Second")).join()
    with measure_step(server, "list the ads"):
        assert len(server.list_episode_cuts(episode)) == len(ad_spans)
    with measure_step(server, "render the review page"):
        server.listener.get(episode["review_url"]).raise_for_status()


def main():
    for duration_hours in map(int, sys.argv[1:]):
        print(f"{duration_hours} h")
        with (
            tempfile.TemporaryDirectory() as data_directory,
            FakeHost() as host,
            run_server_without_worker(data_directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server,
            ScriptedWorker(server) as worker,
            measure_step(server, "total"),
        ):
            measure_episode(duration_hours, server, host, worker)


if __name__ == "__main__":
    main()
