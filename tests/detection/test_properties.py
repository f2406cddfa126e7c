"""Property tests that compare editions and range responses with simple reference implementations."""

import asyncio
import math
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from skipcast.app.http.ranges import FinishedEdition, build_audio_response
from skipcast.audio.cutting import TAIL_BYTES, LiveCut, edit_audio
from skipcast.audio.edition import Edition
from skipcast.core.spans import Span
from skipcast.core.time_mapping import TimeMapping
from tests.audio_fixtures import index_mp3, make_id3_tag, render_edition
from tests.large_inputs import SILENT_FRAME

FRAME_COUNT, FRAME_SECONDS = 300, 0.072
# Each frame ends with its 1-based index and does not use the bit reservoir.
FRAMES = [SILENT_FRAME[:-2] + (frame_index + 1).to_bytes(2) for frame_index in range(FRAME_COUNT)]

deterministic_settings = settings(derandomize=True, database=None, deadline=None)
FRAME_INDICES = st.integers(1, FRAME_COUNT + 20)
CUT_RANGES = st.lists(st.builds(range, FRAME_INDICES, FRAME_INDICES), max_size=5)
TAGGED_INDICES = st.sets(st.sampled_from(range(0, FRAME_COUNT, 10)), max_size=3)


def make_original_mp3(tagged_indices):
    return b"".join(
        make_id3_tag(bytes(30)) * (frame_index in tagged_indices) + frame for frame_index, frame in enumerate(FRAMES)
    )


def convert_frame_ranges(cuts):
    """Convert frame ranges to time spans that are 0.3 frames inside the frame boundaries."""
    return [Span((cut.start + 0.3) * FRAME_SECONDS, (cut.stop - 0.3) * FRAME_SECONDS) for cut in cuts]


def get_kept_frames(cuts):
    return [frame for frame_index, frame in enumerate(FRAMES) if not any(frame_index in cut for cut in cuts)]


@deterministic_settings
@given(TAGGED_INDICES, CUT_RANGES)
def test_exact_edition_is_info_header_plus_uncut_frames(tagged_indices, cuts):
    with TemporaryDirectory() as directory:
        index = index_mp3(Path(directory), make_original_mp3(tagged_indices))
        edition, removed_spans = edit_audio(index, TimeMapping(index.duration, convert_frame_ranges(cuts)))
        served_bytes = render_edition(edition, index.path)
    assert served_bytes[13:17] == b"Info"
    assert served_bytes[144:] == b"".join(get_kept_frames(cuts))
    assert math.isclose(edition.duration, FRAME_SECONDS * len(get_kept_frames(cuts)))
    for frame_index in range(0, FRAME_COUNT + 1, 25):
        preceding_count = sum(frame in FRAMES[:frame_index] for frame in get_kept_frames(cuts))
        assert math.isclose(
            TimeMapping(removed=removed_spans).map_time_to_edition(frame_index * FRAME_SECONDS),
            preceding_count * FRAME_SECONDS,
            abs_tol=1e-9,
        )


@deterministic_settings
@given(TAGGED_INDICES, st.lists(st.tuples(st.integers(0, 90), CUT_RANGES), max_size=8))
def test_live_edition_applies_cuts_known_when_each_frame_was_decided(tagged_indices, increments):
    increments = [(1, []), *increments, (FRAME_COUNT, [])]
    with TemporaryDirectory() as directory:
        index = index_mp3(Path(directory), data := make_original_mp3(tagged_indices))
        live_cut, decided_count = LiveCut.from_index(index, len(data)), 0
        expected = render_edition(live_cut.edition, index.path)
        for stop_frame, (_, cuts) in zip(
            accumulate(frame_count for frame_count, _ in increments), increments, strict=True
        ):
            live_cut = LiveCut.loads(live_cut.dumps())
            live_cut.append_audio(index, stop_frame * FRAME_SECONDS, convert_frame_ranges(cuts))
            kept_frames = set(get_kept_frames(cuts))
            expected += b"".join(frame for frame in FRAMES[decided_count:stop_frame] if frame in kept_frames)
            decided_count = stop_frame
            assert render_edition(live_cut.edition, index.path) == expected.ljust(
                live_cut.total_bytes * live_cut.is_finished, b"\0"
            )
    assert live_cut.is_finished
    assert len(expected) <= live_cut.total_bytes - TAIL_BYTES


async def request_edition(body, headers):
    messages = []

    async def record_message(message):
        messages.append(message)

    edition = FinishedEdition('"tag"', Path("absent"), Edition([body]))
    await build_audio_response(edition, "GET", headers)({"type": "http"}, asyncio.Event().wait, record_message)
    start_message, *body_messages = messages
    response_headers = {name.decode(): value.decode() for name, value in start_message["headers"]}
    return start_message["status"], response_headers, b"".join(message.get("body", b"") for message in body_messages)


RANGE_BOUNDS = st.none() | st.integers(0, 24) | st.just(2**63)


@settings(deterministic_settings, max_examples=300)
@given(st.integers(1, 20), RANGE_BOUNDS, RANGE_BOUNDS, st.sampled_from([None, '"tag"', '"other"', 'W/"tag"']))
def test_range_response_body_matches_headers(body_length, first_byte, last_byte, if_range):
    body, range_header = bytes(range(body_length)), f"bytes={first_byte}-{last_byte}".replace("None", "")
    headers = {"range": range_header} | ({"if-range": if_range} if if_range else {})
    status, response_headers, content = asyncio.run(request_edition(body, headers))
    if first_byte is None:
        is_valid, expected = (
            last_byte is not None,
            bytes(byte for byte in body if body_length - byte <= (last_byte or 0)),
        )
    else:
        end = math.inf if last_byte is None else last_byte
        is_valid, expected = first_byte <= end, bytes(byte for byte in body if first_byte <= byte <= end)
    if not is_valid or if_range not in (None, '"tag"'):
        assert (status, content, response_headers.get("content-range")) == (200, body, None)
    elif expected:
        assert (status, content, response_headers["content-range"]) == (
            206,
            expected,
            f"bytes {content[0]}-{content[-1]}/{body_length}",
        )
    else:
        assert (status, content, response_headers["content-range"]) == (416, b"", f"bytes */{body_length}")
    assert int(response_headers["content-length"]) == len(content)
