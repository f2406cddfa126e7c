"""Disk-full faults, on a small tmpfs in the server process's own mount namespace."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3
from tests.proxy import run_server_without_worker, wait_until
from tests.scripted_worker import ScriptedWorker

AD_SPANS = [(20, 30)]
TMPFS_LAUNCHER = [
    "unshare",
    "--map-root-user",
    "--mount",
    "sh",
    "-c",
    'mount -t tmpfs -o size=220m tmpfs "$0" && exec "$@"',
]


@pytest.fixture
def server(tmp_path):
    if subprocess.run(["env", *TMPFS_LAUNCHER, tmp_path, "true"], capture_output=True).returncode:
        pytest.skip("this system does not allow an unprivileged tmpfs mount")
    with run_server_without_worker(tmp_path, launcher=[*TMPFS_LAUNCHER, tmp_path]) as server:
        server.padding_path = Path(f"/proc/{server.process.pid}/root{tmp_path}/padding")
        yield server


def fill_disk(padding_path, free_bytes=0):
    with padding_path.open("wb", buffering=0) as file:
        with suppress(OSError):
            while file.write(bytes(1 << 20)):
                pass
        os.ftruncate(file.fileno(), file.tell() - free_bytes)


def test_full_disk_during_download_loses_no_data(server, host):
    with ScriptedWorker(server) as worker:
        cached_episode = server.subscribe_and_get_newest(host.publish_show("Cached", make_episode_mp3()))
        worker.complete_next_job(60, AD_SPANS)
        edition = server.request_audio(cached_episode).content
        downloading_episode = server.subscribe_and_get_newest(
            host.publish_show("Downloading", make_episode_mp3(seed=1), path="/next.mp3", pause_at=200_000)
        )
        wait_until(lambda: server.get("/overview").json()["audio_bytes"] > len(make_episode_mp3()) + 190_000)

        fill_disk(server.padding_path)
        response = server.post("/feeds", json={"url": host.publish_show("New", b"")})
        assert (response.status_code, "disk is full" in response.text) == (507, True)
        assert server.request_audio(cached_episode).content == edition
        host.responses["/next.mp3"].resume.set()
        assert "No space left" in server.wait_for_status(downloading_episode, "failed")["error"]

        server.padding_path.unlink()
        wait_until(lambda: server.reload_episode(downloading_episode)["status"] == "queued", 60)
        worker.complete_next_job(60, AD_SPANS)
        assert_cuts_applied(server.request_audio(downloading_episode).content, make_episode_mp3(seed=1), AD_SPANS)
        assert len(server.get("/feeds").json()["feeds"]) == 2


def test_full_disk_relays_original_and_its_ranges(server, host):
    episode = server.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()), prefetch=0)
    fill_disk(server.padding_path, free_bytes=5 << 20)
    assert server.request_audio(episode).content == make_episode_mp3()
    assert "disk" in [alert["kind"] for alert in server.get("/troubles").json()["troubles"]]
    server.padding_path.unlink()
    assert server.request_audio(episode, range="bytes=1000-").content == make_episode_mp3()[1000:]
