import re
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest

from skipcast.app.factory import create_app
from skipcast.app.http import throttle
from skipcast.core.errors import SkipcastError
from skipcast.core.settings import Settings
from tests import proxy as proxy_module
from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3
from tests.proxy import TOKEN, WORKER_TOKEN, run_app_in_thread


def test_documented_routes_except_health_require_admin_token(proxy, monkeypatch):
    monkeypatch.setattr(throttle, "THROTTLE_WINDOW_SECONDS", 0)
    paths = proxy.get("/openapi.json").json()["paths"]
    endpoints = [(method, re.sub(r"{\w+}", "x", path)) for path in paths for method in paths[path]]
    assert ("get", "/episodes/x/ads") in endpoints
    for method, path in [*endpoints, ("get", "/openapi.json")]:
        for authorization in ("", "Bearer invalid", f"Bearer {WORKER_TOKEN}"):
            response = proxy.listener.request(method, proxy.url + path, headers={"Authorization": authorization})
            assert response.status_code == (200 if path == "/health" else 401), (method, path, authorization)


def get_status_code(proxy, token, path="/feeds", address="192.0.2.1"):
    """Return the status of a request with `token`, as forwarded by a reverse proxy from the client `address`."""
    return proxy.get(path, headers={"Authorization": f"Bearer {token}", "X-Forwarded-For": address}).status_code


@pytest.mark.parametrize("path", ["/feeds", "/work/recordings"])
def test_invalid_tokens_throttle_only_their_address(proxy, monkeypatch, path):
    assert [get_status_code(proxy, "invalid", path) for _ in range(6)] == [401] * 5 + [429]
    assert get_status_code(proxy, TOKEN, path) == 429
    assert get_status_code(proxy, TOKEN, path, address="192.0.2.2") == 200
    monkeypatch.setattr(throttle, "THROTTLE_WINDOW_SECONDS", 0)
    assert get_status_code(proxy, TOKEN, path) == 200


def test_throttle_does_not_affect_listeners_or_workers(proxy, host, worker):
    feed = proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3()))
    [episode] = proxy.list_feed_episodes(feed)
    for index in range(throttle.MAX_TOTAL_FAILURES):
        assert get_status_code(proxy, "invalid", "/work/recordings", f"192.0.2.{index}") == 401
    response = proxy.get("/feeds")
    assert (response.status_code, response.headers["Retry-After"]) == (429, "60")
    worker.complete_next_job(60, [(20, 30)])
    assert proxy.listener.get(feed["feed_url"]).status_code == 200
    assert_cuts_applied(proxy.request_audio(episode).content, make_episode_mp3(), [(20, 30)])


def test_generated_admin_token_is_exempt_from_throttle(tmp_path, monkeypatch):
    monkeypatch.setattr(proxy_module, "TOKEN", None)
    with run_app_in_thread(tmp_path) as proxy:
        assert [get_status_code(proxy, "x" * 32) for _ in range(6)] == [401] * 5 + [429]
        assert get_status_code(proxy, (tmp_path / "token").read_text()) == 200


@pytest.mark.parametrize(
    ("path", "max_bytes", "limit_text"),
    [("/ui/sign-in", 64 << 10, "64 KB"), ("/feeds", 1 << 20, "1 MB"), ("/imports", 8 << 20, "8 MB")],
)
def test_oversized_body_returns_413_with_limit(proxy, path, max_bytes, limit_text):
    form_headers = {"Content-Type": "application/x-www-form-urlencoded"}
    chunked_response = proxy.post(path, content=iter([b"x" * max_bytes, b"x"]), headers=form_headers)
    assert (chunked_response.status_code, limit_text in chunked_response.text) == (413, True)
    assert proxy.post(path, content=b"x" * 1000, headers=form_headers).status_code != 413

    # No body is sent, so the 413 must be based on Content-Length alone.
    with closing(HTTPConnection(proxy.base_url.host, proxy.base_url.port, timeout=20)) as connection:
        headers = {"Content-Length": str(10**12), "Authorization": f"Bearer {TOKEN}"}
        connection.request("POST", path, headers=form_headers | headers)
        with connection.getresponse() as response:
            assert (response.status, limit_text.encode() in response.read()) == (413, True)


@pytest.mark.parametrize("path", ["/work/claim", "/work/heartbeat", "/work/x/reports"])
def test_worker_routes_require_token(proxy, path):
    assert proxy.listener.post(proxy.url + path, json={"worker": "w", "loaded": True}).status_code == 401


def test_feed_token_authorises_only_its_own_feed(proxy, host):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(b"one"), prefetch=0)
    other_episode = proxy.subscribe_and_get_newest(host.publish_feed(b"one", path="/other.xml"), prefetch=0)
    assert proxy.listener.get(episode["audio_url"].replace(episode["id"], other_episode["id"])).status_code == 404
    assert proxy.listener.get(f"{proxy.url}/f/invalid-token/feed.xml").status_code == 404
    assert proxy.listener.get(f"{proxy.url}/f/invalid-token/{episode['id']}.mp3").status_code == 404
    assert host.get_request_headers("/0.mp3") == []


@pytest.mark.parametrize(
    ("module_name", "forbidden_modules"),
    [
        ("skipcast.cli.main", "numpy pydantic httpx2 fastapi av"),
        ("skipcast.app.factory", "av ctranslate2 onnxruntime tokenizers torch"),
    ],
)
def test_import_does_not_load_forbidden_modules(module_name, forbidden_modules):
    code = f"import sys, {module_name}; print(*sys.modules)"
    loaded_modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not set(forbidden_modules.split()) & set(loaded_modules.split())


@pytest.mark.parametrize("file_name", ["token", "worker_token"])
def test_empty_token_file_fails_startup(tmp_path, file_name):
    (tmp_path / file_name).write_text("\n")
    with pytest.raises(SkipcastError, match=f"{file_name} is empty"):
        create_app(Settings(data=tmp_path))
