"""A real worker's peak memory and time, by episode duration. Linux only.

python -m benchmarks.memory EPISODE.mp3 [--hours 1 10]
"""

import argparse
import math
import re
import subprocess
import tempfile
import time
from pathlib import Path

from skipcast.audio.mp3 import FrameIndex
from tests.host import FakeHost
from tests.proxy import run_server_process


def read_peak_memory_mb(pid: int | str) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000


def loop_mp3(path: Path, duration_seconds: float) -> bytes:
    frame_index = FrameIndex(path)
    frame_index.scan_frames()
    frame_bytes = path.read_bytes()[frame_index.get_offset_at(0) : frame_index.get_offset_at(frame_index.duration)]
    return (frame_bytes * math.ceil(duration_seconds / frame_index.duration))[
        : int(duration_seconds * frame_index.bitrate / 8)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure a worker's memory on long episodes.")
    parser.add_argument("episode", type=Path, help="MP3 file, looped to each duration in --hours")
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 10])
    args = parser.parse_args()
    for duration_hours in args.hours:
        with (
            tempfile.TemporaryDirectory() as data_directory,
            FakeHost() as host,
            run_server_process(data_directory, stdout=subprocess.DEVNULL) as proxy,
        ):
            proxy.wait_for_workers()
            episode = proxy.subscribe_and_get_newest(
                host.publish_feed(loop_mp3(args.episode, duration_hours * 3600)), prefetch=0
            )
            start_time = time.perf_counter()
            with proxy.listener.stream("GET", episode["audio_url"]) as response:
                served_bytes = sum(map(len, response.iter_raw()))
            elapsed_seconds = time.perf_counter() - start_time
            worker_pid = subprocess.check_output(["pgrep", "-P", str(proxy.process.pid)], text=True).strip()
            print(
                f"{duration_hours:g} h, {served_bytes / 1e6:.0f} MB served live in {elapsed_seconds:.0f} s: "
                f"worker {read_peak_memory_mb(worker_pid):.0f} MB, app {read_peak_memory_mb(proxy.process.pid):.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
