"""Simulated listeners that disconnect, resume without If-Range, download again and verify every byte."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field
from random import Random

import httpx2

from skipcast.audio.mp3.frame_parser import iter_frames
from skipcast.audio.mp3.header import TICKS_PER_SECOND

MAX_SYNTHETIC_FRAMES = 24  # Per edition, at the joins, where muted frames carry the bit reservoir.
TAIL_FRAMES = 100  # The number of final frames to compare; these frames are never part of a pre-roll.

_SSL_CONTEXT = httpx2.create_ssl_context()  # Shared, because each client would otherwise load its own.


@dataclass
class EpisodeCopy:
    """One listener's copy of an episode."""

    feed_url: str
    audio_url: str
    original_mp3: bytes
    etag: str | None = None
    body: bytearray = field(default_factory=bytearray)
    total_bytes: int | None = None


async def simulate_listener(
    episode_copies: list[EpisodeCopy], rng: Random, deadline: float, outcome_counts: Counter[str]
) -> None:
    async with httpx2.AsyncClient(timeout=30, trust_env=False, verify=_SSL_CONTEXT) as client:
        while time.monotonic() < deadline:
            await asyncio.sleep(rng.uniform(0, 20))
            episode_copy = rng.choice(episode_copies)
            try:
                outcome_counts[
                    f"feed responses with status {(await client.get(episode_copy.feed_url)).status_code}"
                ] += 1
                await _download_range(client, episode_copy, rng, deadline, outcome_counts)
            except httpx2.TransportError as error:
                outcome_counts[f"connections failed with {type(error).__name__}"] += 1


async def _download_range(
    client: httpx2.AsyncClient, episode_copy: EpisodeCopy, rng: Random, deadline: float, outcome_counts: Counter[str]
) -> None:
    was_complete = len(episode_copy.body) == episode_copy.total_bytes
    byte_offset = rng.choice([0, rng.randrange(len(episode_copy.body))]) if was_complete else len(episode_copy.body)
    disconnect_offset = byte_offset + rng.choice([30_000, 10**9])
    async with client.stream("GET", episode_copy.audio_url, headers={"Range": f"bytes={byte_offset}-"}) as response:
        outcome_counts[f"audio responses with status {response.status_code}"] += 1
        if response.status_code == 416:
            outcome_counts["invalid 416 responses for a complete download"] += was_complete
            episode_copy.etag, episode_copy.body, episode_copy.total_bytes = None, bytearray(), None
        if response.status_code != 206:
            return
        if byte_offset == 0 and response.headers["ETag"] != episode_copy.etag:  # A new download of a new edition.
            episode_copy.body, was_complete = bytearray(), False
        outcome_counts["invalid ETags on resume"] += (
            bool(episode_copy.body) and response.headers["ETag"] != episode_copy.etag
        )
        episode_copy.etag, episode_copy.total_bytes = (
            response.headers["ETag"],
            byte_offset + int(response.headers["Content-Length"]),
        )
        async for chunk in response.aiter_raw():
            outcome_counts["invalid chunks on re-download"] += not chunk.startswith(
                episode_copy.body[byte_offset:][: len(chunk)]
            )
            episode_copy.body[byte_offset : (byte_offset := byte_offset + len(chunk))] = chunk
            if byte_offset > disconnect_offset or time.monotonic() > deadline:
                break
    if len(episode_copy.body) == episode_copy.total_bytes and not was_complete:
        outcome_counts[_classify_edition(bytes(episode_copy.body), episode_copy.original_mp3)] += 1


def _classify_edition(edition_mp3: bytes, original_mp3: bytes) -> str:
    """Return the outcome label. A valid `edition_mp3` has the frame order and final frames of `original_mp3`."""
    edition_frames, original_frames = (
        list(iter_frames([edition_mp3])),
        [frame.data for frame in iter_frames([original_mp3])],
    )
    frame_index, synthetic_frame_count = 0, 0
    for frame in edition_frames:
        try:
            frame_index = original_frames.index(frame.data, frame_index) + 1
        except ValueError:
            synthetic_frame_count += 1
    if (
        synthetic_frame_count > MAX_SYNTHETIC_FRAMES
        or [frame.data for frame in edition_frames[-TAIL_FRAMES:]] != original_frames[-TAIL_FRAMES:]
    ):
        return "invalid editions"
    is_cut = (len(original_frames) - len(edition_frames)) * edition_frames[0].header.ticks > 5 * TICKS_PER_SECOND
    return f"{'cut' if is_cut else 'uncut'} editions"
