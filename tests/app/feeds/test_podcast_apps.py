"""Simulates podcast apps that disconnect and resume downloads while analysis runs."""

import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from skipcast.app.editions import live
from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3

AD_SPANS = [(0, 10), (30, 44), (110, 120)]


def fetch_range(proxy, episode, first_byte, byte_count, last_byte="", **headers):
    """Read up to `byte_count` bytes from `first_byte`, then disconnect. Return the body and response headers."""
    headers |= {"Range": f"bytes={first_byte}-{last_byte}"} if first_byte or last_byte else {}
    with proxy.listener.stream("GET", episode["audio_url"], headers=headers) as response:
        assert response.status_code == (206 if "Range" in headers else 200)
        body = b""
        for chunk in response.iter_raw():
            if len(body := body + chunk) >= byte_count:
                break
        return body[:byte_count], response.headers


def download_audio_with_resumes(proxy, episode, rng, use_if_range=False, url_suffix=""):
    body, headers = fetch_range(proxy, episode, 0, rng.randint(1, 9000))
    resumed_episode = {"audio_url": episode["audio_url"] + url_suffix}
    while len(body) < int(headers["Content-Length"]):
        conditional_headers = {"If-Range": headers["ETag"]} if use_if_range else {}
        body += fetch_range(proxy, resumed_episode, len(body), rng.randint(1, 300_000), **conditional_headers)[0]
    return body


def simulate_client_antennapod(proxy, episode, rng):
    return download_audio_with_resumes(proxy, episode, rng, url_suffix="?changed")


def simulate_client_gpodder(proxy, episode, rng):
    return download_audio_with_resumes(proxy, episode, rng)


def simulate_client_pocket_casts(proxy, episode, rng):
    proxy.request_audio(episode, "HEAD").raise_for_status()
    return download_audio_with_resumes(proxy, episode, rng, use_if_range=True)


def simulate_client_exoplayer(proxy, episode, rng):
    """Read the ID3 header, restart the download, then seek backwards."""
    id3_header, _ = fetch_range(proxy, episode, 0, 10)
    body = download_audio_with_resumes(proxy, episode, rng)
    seek_offset = rng.randrange(len(body) // 2)
    assert body.startswith(id3_header)
    return body[:seek_offset] + fetch_range(proxy, episode, seek_offset, len(body))[0]


def simulate_client_audiobookshelf(proxy, episode, rng):
    return proxy.request_audio(episode).content


def simulate_client_apple_podcasts(proxy, episode, rng):
    total_bytes = int(fetch_range(proxy, episode, 0, 2, last_byte=1)[1]["Content-Range"].partition("/")[2])
    tail_bytes, body = fetch_range(proxy, episode, total_bytes - 30_000, 30_000)[0], b""
    while len(body) < total_bytes:
        first_byte = max(0, len(body) - rng.randint(0, 20_000))
        range_body = fetch_range(
            proxy,
            episode,
            first_byte,
            total_bytes,
            last_byte=min(total_bytes - 1, first_byte + rng.randint(30_000, 200_000)),
        )[0]
        assert range_body.startswith(body[first_byte:])
        body = body[:first_byte] + range_body
    assert body.endswith(tail_bytes)
    return body


@pytest.mark.parametrize(
    "simulate_client",
    [
        simulate_client_antennapod,
        simulate_client_gpodder,
        simulate_client_pocket_casts,
        simulate_client_exoplayer,
        simulate_client_audiobookshelf,
        simulate_client_apple_podcasts,
    ],
)
def test_resumed_downloads_are_byte_identical_for_every_app(proxy, host, worker, simulate_client, monkeypatch):
    monkeypatch.setattr(live, "KEEPALIVE_INTERVAL_SECONDS", 0.02)
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3(120)), prefetch=0)
    with ThreadPoolExecutor() as pool:
        future = pool.submit(
            simulate_client, proxy, episode, Random(simulate_client.__name__.removeprefix("simulate_client_"))
        )
        job = None
        for end_seconds in range(12, 121, 12):
            time.sleep(0.05)
            job = job or worker.wait_for_job()
            job = job if worker.post_scripted_batch(job, end_seconds, AD_SPANS, is_final=end_seconds == 120) else None
        body = future.result()
    assert body[1:] == proxy.request_audio(episode, range="bytes=1-").content
    assert_cuts_applied(body, make_episode_mp3(120), AD_SPANS)
