"""Malformed requests get a valid response or a 4xx status, never a 5xx status."""

import json
import random

import pytest

from tests.audio_fixtures import make_episode_mp3

RANGE_BOUNDS = ["", "0", "1", "500", "400000", "-1", " 1", "1e3", "9" * 19, "9" * 20]
URL_VALUES = ["", "0", "9" * 20, "9" * 5000, "%00", "%ff", "a%2fb", "%C2%B2", "nan", "inf", "1e308", "0001-01-01"]
JSON_VALUES = ["NaN", "1e999", "-1", "9" * 30, '"\\ud800"', '["\\ud800"]', '"\\u0000"', "null", "[NaN, NaN]"]


@pytest.fixture
def episode(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
    worker.complete_next_job(60, [(10, 30)])
    proxy.wait_for_status(episode, "ready")
    return episode


def test_malformed_range_returns_body_consistent_with_status_and_content_range(proxy, episode):
    rng, body = random.Random(0), proxy.request_audio(episode).content
    for _ in range(100):
        range_prefix = rng.choice(["bytes=", "bytes=", "BYTES = ", "items=", "bytes=0-1,"])
        response = proxy.request_audio(episode, range=range_prefix + "-".join(rng.choices(RANGE_BOUNDS, k=2)))
        if response.status_code == 206:
            first_byte, last_byte = map(int, response.headers["Content-Range"][6:].partition("/")[0].split("-"))
            assert response.content == body[first_byte : last_byte + 1]
        else:
            assert (response.status_code, response.content) in [(200, body), (416, b"")]


def test_malformed_listener_paths_cause_no_server_error(proxy, episode):
    base_url, episode_id = episode["audio_url"].rpartition("/")[0], episode["id"]
    for path in ["{}.mp3", episode_id + "-{}.mp3", "{}/v/chapters.json", episode_id + "/v/transcript-{}.vtt"]:
        for value in URL_VALUES:
            assert proxy.listener.get(f"{base_url}/{path.format(value)}").status_code < 500, (path, value)


def test_malformed_query_values_cause_no_server_error(proxy, episode):
    path_params = {"episode_id": episode["id"], "feed_id": proxy.get("/feeds").json()["feeds"][0]["id"]}
    for path, methods in proxy.get("/openapi.json").json()["paths"].items():
        # A search would send a request to Apple's directory.
        parameters = methods.get("get", {}).get("parameters", []) if path != "/search" else []
        for name in [parameter["name"] for parameter in parameters if parameter["in"] == "query"]:
            for value in URL_VALUES:
                response = proxy.get(f"{path.format(**path_params)}?start=1&end=9&{name}={value}")
                assert response.status_code < 500, (path, name, value)


def test_malformed_json_values_cause_no_server_error(proxy, episode):
    feed = proxy.get("/feeds").json()["feeds"][0]
    listener = proxy.post("/listeners", json={"name": "Other"}).json()
    correction = {"action": "move", "start": 40, "end": 50}
    for method, path, base_body, field_names in [
        ("PATCH", f"/feeds/{feed['id']}", {}, "prefetch mtbfp kinds user_agent"),
        ("POST", "/listeners", {}, "name"),
        ("PATCH", f"/listeners/{listener['id']}", {}, "kinds feeds"),
        ("POST", f"/episodes/{episode['id']}/corrections", correction, "start end was"),
    ]:
        for name in field_names.split():
            for value in JSON_VALUES:
                body = json.dumps(base_body | {name: "?"}).replace('"?"', value)
                response = proxy.request(method, path, content=body, headers={"Content-Type": "application/json"})
                assert response.status_code < 500, (path, body)
