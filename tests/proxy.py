"""Runs a real Skipcast server, in a thread or a subprocess, and provides a client for it."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from skipcast.app.factory import create_app
from skipcast.app.net.address_policy import AddressPolicy
from skipcast.app.server import Server
from skipcast.core.settings import Settings

TOKEN, WORKER_TOKEN = "admin-secret", "worker-secret"
SKIPCAST_EXECUTABLE = Path(sys.executable).with_name("skipcast")
CLEAN_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("SKIPCAST_")}


def wait_until(condition, timeout=20):
    """Poll `condition` for up to `timeout` seconds and return its first truthy result."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if result := condition():
                return result
        time.sleep(0.05)
    raise AssertionError(f"{condition!r} was still false after timeout={timeout} s")


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        return probe_socket.getsockname()[1]


class ProxyClient(httpx2.Client):
    """A REST API client with the admin token. `listener` is an unauthenticated client."""

    def __init__(self, url, token=TOKEN):
        super().__init__(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False)
        self.url = url
        self.listener = httpx2.Client(timeout=60, trust_env=False, limits=httpx2.Limits(max_connections=None))

    def __exit__(self, *exc_info):
        self.listener.close()
        super().__exit__(*exc_info)

    def subscribe_to_feed(self, url, **options):
        response = self.post("/feeds", json={"url": url, **options})
        assert response.status_code == 201, response.text
        return response.json()

    def list_feed_episodes(self, feed):
        return self.get(f"/feeds/{feed['id']}/episodes").json()["episodes"]

    def subscribe_and_get_newest(self, url, **options):
        return self.list_feed_episodes(self.subscribe_to_feed(url, **options))[0]

    def get_ad_result(self, episode):
        return self.get(f"/episodes/{episode['id']}/ads").json()

    def list_episode_cuts(self, episode):
        return [(ad["start"], ad["end"], *ad["evidence"]) for ad in self.get_ad_result(episode)["ads"] if ad["cut"]]

    def post_correction(self, episode, action, start, end, **fields):
        correction = {"action": action, "start": start, "end": end, **fields}
        response = self.post(f"/episodes/{episode['id']}/corrections", json=correction)
        assert response.status_code == 201, response.text
        return f"/episodes/{episode['id']}/corrections/{response.json()['id']}"

    def reload_episode(self, episode, **params):
        """Return the current API representation of `episode`."""
        return self.get(f"/episodes/{episode['id']}", params=params).json()

    def wait_for_status(self, episode, status, timeout=20):
        return wait_until(lambda: (result := self.get_ad_result(episode))["status"] == status and result, timeout)

    def wait_for_workers(self, worker_count=1):
        # The timeout allows for downloading the speech model on the first run.
        wait_until(lambda: self.get("/health").json()["workers"] == worker_count, 600)

    def request_audio(self, episode, method="GET", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.listener.request(method, episode["audio_url"], headers=headers)


@contextmanager
def run_app_in_thread(data_directory, port=0, policy=None, **settings) -> Iterator[ProxyClient]:
    """Run the app without a worker and yield a client for it."""
    settings = Settings(data=data_directory, token=TOKEN, worker_token=WORKER_TOKEN, **settings)
    app = create_app(settings, policy or AddressPolicy("127.0.0.1"))
    server = Server(app)
    with socket.create_server(("127.0.0.1", port)) as server_socket:
        server_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{server_socket.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([server_socket],), daemon=True)
        thread.start()
        try:
            wait_until(lambda: server.started)
            with ProxyClient(url) as proxy:
                yield proxy
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def run_process(*command, environment=None, **options):
    env = CLEAN_ENVIRONMENT | (environment or {})
    with subprocess.Popen(list(map(str, command)), env=env, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(20)
            finally:
                process.kill()


@contextmanager
def run_server_process(
    data_directory, *options, port=None, launcher=(), environment=None, **popen_options
) -> Iterator[ProxyClient]:
    """Run `skipcast serve` and yield a client. A local worker starts unless `options` has a Redis URL."""
    port = port or find_free_port()
    command = [
        *launcher,
        SKIPCAST_EXECUTABLE,
        "serve",
        "--data",
        data_directory,
        "--port",
        port,
        "--allow-hosts",
        "127.0.0.1",
        *options,
    ]
    token_environment = {"SKIPCAST_TOKEN": TOKEN, "SKIPCAST_WORKER_TOKEN": WORKER_TOKEN}
    with (
        run_process(*command, environment=token_environment | (environment or {}), **popen_options) as process,
        ProxyClient(f"http://127.0.0.1:{port}") as proxy,
    ):
        proxy.process = process
        wait_until(lambda: proxy.get("/health"))
        yield proxy


@contextmanager
def run_redis_server(working_directory, port=None):
    port = port or find_free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with run_process(*command, cwd=working_directory, stdout=subprocess.DEVNULL):
        yield f"redis://127.0.0.1:{port}"


def run_server_without_worker(data_directory, **options):
    """Run `skipcast serve` with an unreachable Redis URL, which disables the local worker."""
    return run_server_process(data_directory, "--redis-url", f"unix://{data_directory}/no.sock", **options)


def run_rq_worker(proxy, redis_url, **settings):
    command = [SKIPCAST_EXECUTABLE, "worker", "--app-url", proxy.url]
    settings |= {"SKIPCAST_WORKER_TOKEN": WORKER_TOKEN, "SKIPCAST_REDIS_URL": redis_url}
    return run_process(*command, environment=settings)


def run_skipcast(*arguments, **environment):
    command = [SKIPCAST_EXECUTABLE, *map(str, arguments)]
    return subprocess.run(command, env=CLEAN_ENVIRONMENT | environment, capture_output=True, text=True)
