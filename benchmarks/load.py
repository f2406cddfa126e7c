"""Load test of a real app, Redis and RQ workers, which are killed at random. Linux only.

    python -m benchmarks.load [--listeners 200] [--feeds 500] [--workers 3] [--minutes 10]

Each feed has one episode: 30 s of the speech fixture (a pre-roll and show content) at a unique playback speed.
The app is killed only in the first third, so that its memory can be monitored afterwards.
"""

import argparse
import asyncio
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from benchmarks.crowd import EpisodeCopy, simulate_listener
from skipcast.audio.media import SAMPLE_RATE, decode_audio
from tests.audio_fixtures import make_mp3
from tests.host import FakeHost
from tests.proxy import SKIPCAST_EXECUTABLE, TOKEN, WORKER_TOKEN, ProxyClient, find_free_port, run_process, wait_until
from tests.speech import EPISODE_PATH

SHOWS_PER_LISTENER = 5


class ProcessCluster(ExitStack):
    """The app, Redis and worker processes. `restart_process` simulates a crash and a supervisor restart."""

    def __init__(self, data_directory: Path, worker_count: int) -> None:
        super().__init__()
        port, redis_port = find_free_port(), find_free_port()
        self.url, self.log_path = f"http://127.0.0.1:{port}", data_directory / "log"
        self._environment = {
            "SKIPCAST_DATA": str(data_directory),
            "SKIPCAST_PORT": str(port),
            "SKIPCAST_APP_URL": self.url,
            "SKIPCAST_REDIS_URL": f"redis://127.0.0.1:{redis_port}",
            "SKIPCAST_ALLOW_HOSTS": "127.0.0.1",
            "SKIPCAST_TOKEN": TOKEN,
            "SKIPCAST_WORKER_TOKEN": WORKER_TOKEN,
        }
        self._commands: dict[str, list[Any]] = {
            "redis": ["redis-server", "--bind", "127.0.0.1", "--port", redis_port, "--save", ""],
            "app": [SKIPCAST_EXECUTABLE, "serve"],
        } | {f"worker {index}": [SKIPCAST_EXECUTABLE, "worker"] for index in range(worker_count)}
        self._log_file = self.enter_context(self.log_path.open("a"))
        self.processes = {process_name: self._start_process(process_name) for process_name in self._commands}

    def restart_process(self, process_name: str) -> None:
        self.processes[process_name].kill()
        self.processes[process_name].wait()
        self.processes[process_name] = self._start_process(process_name)

    def read_rss_mb(self, process_name: str) -> float:
        status_text = Path(f"/proc/{self.processes[process_name].pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s*(\d+)", status_text)[0]) / 1000

    def _start_process(self, process_name: str) -> subprocess.Popen[bytes]:
        stream_options = {"stdout": subprocess.DEVNULL, "stderr": self._log_file}
        return self.enter_context(
            run_process(*self._commands[process_name], environment=self._environment, **stream_options)
        )


def make_episode_mp3s(episode_count: int) -> list[bytes]:
    speech_samples = np.concatenate(list(decode_audio([EPISODE_PATH.read_bytes()])))
    sample_indices = np.arange(30 * SAMPLE_RATE)
    resampled_clips = (
        np.interp(sample_indices * speed, np.arange(len(speech_samples)), speech_samples)
        for speed in np.linspace(0.9, 1.2, episode_count)
    )
    return [
        make_mp3(rate=SAMPLE_RATE, bitrate=48000, samples=samples.astype(np.float32)) for samples in resampled_clips
    ]


def subscribe_listeners(
    proxy: ProxyClient, mp3_by_feed_url: dict[str, bytes], listener_count: int
) -> list[list[EpisodeCopy]]:
    feed_urls, copies_by_listener = list(mp3_by_feed_url), []
    for index in range(listener_count):
        copies_by_listener.append(episode_copies := [])
        for feed_url in (
            feed_urls[(index * SHOWS_PER_LISTENER + offset) % len(feed_urls)] for offset in range(SHOWS_PER_LISTENER)
        ):
            feed = proxy.subscribe_to_feed(feed_url, listener=str(index), prefetch=0)
            episode_page = proxy.get(f"/feeds/{feed['id']}/episodes", params={"listener": index}).json()
            episode_copies.append(
                EpisodeCopy(feed["feed_url"], episode_page["episodes"][0]["audio_url"], mp3_by_feed_url[feed_url])
            )
    for feed_url in feed_urls:
        proxy.subscribe_to_feed(feed_url, prefetch=1)
    return copies_by_listener


async def kill_random_processes(cluster: ProcessCluster, duration_seconds: float, outcome_counts: Counter[str]) -> None:
    rng, start_time = Random(0), time.monotonic()
    for round_number in range(1, round(duration_seconds / 30) + 1):
        await asyncio.sleep(start_time + 30 * round_number - rng.uniform(0, 20) - time.monotonic())
        rss_summary = ", ".join(
            f"{process_name} {cluster.read_rss_mb(process_name):.0f}" for process_name in cluster.processes
        )
        non_app_process_names = [process_name for process_name in cluster.processes if process_name != "app"]
        target_name = (
            "app"
            if round_number % 2 and 30 * round_number < duration_seconds / 3
            else rng.choice(non_app_process_names)
        )
        print(f"{time.monotonic() - start_time:4.0f} s: {rss_summary} MB. Killing {target_name}", flush=True)
        cluster.restart_process(target_name)
        outcome_counts[f"kills of {target_name.split()[0]}"] += 1


async def run_load_test(
    cluster: ProcessCluster, copies_by_listener: list[list[EpisodeCopy]], duration_seconds: float
) -> Counter[str]:
    outcome_counts, deadline = Counter[str](), time.monotonic() + duration_seconds
    listener_tasks = (
        simulate_listener(episode_copies, Random(seed), deadline, outcome_counts)
        for seed, episode_copies in enumerate(copies_by_listener)
    )
    await asyncio.gather(kill_random_processes(cluster, duration_seconds, outcome_counts), *listener_tasks)
    return outcome_counts


def main() -> None:
    parser = argparse.ArgumentParser(description="Check bytes, jobs and memory under load and random kills.")
    for option, default in {"listeners": 200, "feeds": 500, "workers": 3, "minutes": 10}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as data_directory,
        FakeHost() as host,
        ProcessCluster(Path(data_directory), args.workers) as cluster,
        ProxyClient(cluster.url) as proxy,
    ):
        mp3_by_feed_url = {
            host.publish_show(f"Show {index}", mp3): mp3 for index, mp3 in enumerate(make_episode_mp3s(args.feeds))
        }
        proxy.wait_for_workers(args.workers)
        outcome_counts = asyncio.run(
            run_load_test(cluster, subscribe_listeners(proxy, mp3_by_feed_url, args.listeners), 60 * args.minutes)
        )
        end_time = time.monotonic()
        wait_until(lambda: not proxy.get("/overview").json()["queue_length"] or time.sleep(1), 900)
        print(f"Queue drained in {time.monotonic() - end_time:.0f} s")
        status_counts = Counter(
            proxy.list_feed_episodes(feed)[0]["status"] for feed in proxy.get("/feeds").json()["feeds"]
        )
        outcome_counts["lost jobs"] = args.feeds - status_counts["ready"]
        tracebacks = cluster.log_path.read_text().split("Traceback")[1:]
        print(*tracebacks[:3], f"Tracebacks in the log: {len(tracebacks)}", sep="\n")
        print(f"Database: {Path(data_directory, 'skipcast.sqlite').stat().st_size / 1e6:.1f} MB")
    print(*(f"{outcome}: {count}" for outcome, count in sorted(outcome_counts.items())), sep="\n")
    sys.exit(any(count for outcome, count in outcome_counts.items() if outcome.startswith(("invalid", "lost"))))


if __name__ == "__main__":
    main()
