import math
import random
import struct

import numpy as np
import pytest

from skipcast.audio.cutting import TAIL_BYTES, LiveCut, cut_audio
from skipcast.audio.media import transcode_file
from skipcast.audio.mp3 import FrameIndex, is_mp3
from skipcast.audio.mp3.frame_parser import iter_frames, parse_id3_size
from skipcast.audio.mp3.tags import Chapter, build_tag
from skipcast.core.errors import AudioError
from skipcast.core.spans import Span
from tests.audio_fixtures import (
    decode_mp3,
    index_mp3,
    list_container_params,
    make_id3_tag,
    make_mp3,
    probe_mp3,
    render_edition,
)

CBR, VBR = make_mp3(10), make_mp3(10, vbr=True)
TAG = build_tag({b"TIT2": "Episode"}, b"\xff\xd8\xff art", [Chapter(Span(0, 5), "One")])
ID3V1 = b"TAG" + b"Title".ljust(125, b"\0")


def list_frame_data(mp3_bytes):
    return [frame.data for frame in iter_frames([mp3_bytes])]


@pytest.mark.parametrize("mp3_bytes", [CBR, VBR, make_mp3(10, 16000, bitrate=16000)], ids=["CBR", "VBR", "low bitrate"])
@pytest.mark.parametrize(
    ("cuts", "expected_seconds"),
    [
        ([], 10),
        ([Span(4, 4), Span(7, 5), Span(20, 30), Span(math.nan, 3)], 10),
        ([Span(-1, 2)], 8),
        ([Span(8, math.inf)], 8),
        ([Span(5, 8), Span(2, 6), Span(3, 4)], 4),
        ([Span(0, 99)], 0.5),
    ],
)
def test_xing_frame_states_edition_duration(tmp_path, mp3_bytes, cuts, expected_seconds):
    index = index_mp3(tmp_path, mp3_bytes)
    edition = cut_audio(index, cuts)
    edited_mp3 = render_edition(edition, index.path)
    sample_rate = next(iter_frames([mp3_bytes])).header.sample_rate
    assert edition.duration == pytest.approx(expected_seconds, abs=0.25)
    assert probe_mp3(edited_mp3)["duration"] == pytest.approx(edition.duration, abs=0.001)
    assert len(decode_mp3(edited_mp3)) / sample_rate == pytest.approx(edition.duration)


def test_cbr_original_yields_cbr_edition(tmp_path):
    index = index_mp3(tmp_path, CBR)
    edited_mp3 = render_edition(cut_audio(index, [Span(0, 1), Span(3, 5)]), index.path)
    assert edited_mp3[21:25] == b"Info"
    assert {frame[2] >> 4 for frame in [edited_mp3, *list_frame_data(edited_mp3)]} == {CBR[2] >> 4}


def test_vbr_edition_has_accurate_seek_table(tmp_path):
    index = index_mp3(tmp_path, VBR)
    edited_mp3 = render_edition(cut_audio(index, [Span(3, 5)]), index.path)
    marker, _, frame_count, byte_count, seek_table = struct.unpack_from(">4sIII100s", edited_mp3, 21)
    edited_index = index_mp3(tmp_path, edited_mp3)
    assert (marker, frame_count, byte_count) == (b"Xing", edited_index.frame_count, len(edited_mp3))
    for percent, entry in enumerate(seek_table):
        assert edited_index.get_time_at(byte_count * entry // 256) == pytest.approx(
            edited_index.duration * percent / 100, abs=0.15
        )


def test_stitched_file_keeps_only_frames_and_id3v1_tag(tmp_path):
    ad_mp3 = make_mp3(2, 22050, 2, xing=True)
    index = index_mp3(tmp_path, CBR + make_id3_tag(bytes(99)) + ad_mp3 + b"junk" + CBR + ID3V1)
    edited_mp3 = render_edition(cut_audio(index, []), index.path)
    assert edited_mp3.endswith(CBR + b"".join(list_frame_data(ad_mp3)) + CBR + ID3V1)
    assert probe_mp3(edited_mp3)["duration"] == pytest.approx(index.duration, abs=0.02)


@pytest.mark.parametrize("seed", range(20))
def test_cuts_corrupt_audio(tmp_path, seed):
    rng, mp3_bytes = random.Random(seed), bytearray(VBR)
    for _ in range(50):
        start = rng.randrange(len(mp3_bytes))
        mp3_bytes[start : start + rng.randrange(50)] = rng.randbytes(rng.randrange(50))
    index = index_mp3(tmp_path, mp3_bytes)
    edition = cut_audio(index, [Span(start, start + 0.5) for start in range(6)])
    assert index_mp3(tmp_path, render_edition(edition, index.path)).duration == pytest.approx(edition.duration)


@pytest.mark.parametrize("path", list_container_params())
def test_cuts_real_files_and_keeps_metadata(tmp_path, path):
    if not is_mp3(path):
        with (tmp_path / "transcoded.mp3").open("wb") as sink:
            transcode_file(path, sink)
        path = tmp_path / "transcoded.mp3"
    index = index_mp3(tmp_path, path.read_bytes())
    edition = cut_audio(index, [Span(0.3 * index.duration, 0.5 * index.duration)])
    edited_mp3 = render_edition(edition, index.path)
    original_metadata, edited_metadata = probe_mp3(path.read_bytes()), probe_mp3(edited_mp3)
    assert edited_metadata["duration"] == pytest.approx(edition.duration, abs=0.001)
    assert edition.duration == pytest.approx(0.8 * index.duration, abs=0.3)
    assert (edited_metadata["art"], edited_metadata["tags"].get("title")) == (
        original_metadata["art"],
        original_metadata["tags"].get("title"),
    )
    assert len(edited_metadata["chapters"]) == len(original_metadata["chapters"])
    original_samples = decode_mp3(b"".join(list_frame_data(path.read_bytes())), strict=False)
    tail_length = len(original_samples) // 5
    np.testing.assert_allclose(
        decode_mp3(edited_mp3, strict=False)[-tail_length:], original_samples[-tail_length:], atol=1e-6
    )


@pytest.mark.parametrize("tag", [b"", TAG], ids=["untagged", "tagged"])
def test_live_edition_starts_with_padded_tag_without_chapters(tmp_path, tag):
    index = index_mp3(tmp_path, tag + CBR[:9000], is_complete=False)
    tag_bytes = render_edition(LiveCut.from_index(index, len(tag + CBR)).edition, index.path)
    assert parse_id3_size(tag_bytes) == len(tag_bytes)
    assert tag_bytes.endswith(bytes(2048))
    original_metadata, edited_metadata = probe_mp3(tag + CBR), probe_mp3(tag_bytes + CBR)
    assert (edited_metadata["tags"], edited_metadata["art"], edited_metadata["chapters"]) == (
        original_metadata["tags"],
        original_metadata["art"],
        [],
    )


@pytest.mark.parametrize("seed", range(30))
def test_live_edition_is_append_only_and_matches_exact_edition(tmp_path, seed):
    rng = random.Random(seed)
    mp3_bytes = TAG + rng.choice([CBR, VBR, CBR + TAG + make_mp3(1, 16000)]) + ID3V1
    cut_starts = [rng.choice([0, rng.uniform(0, 11)]) for _ in range(rng.randrange(6))]
    cuts = [Span(start, start + rng.choice([0.03, 1, 3, 20])) for start in cut_starts]
    downloaded_bytes, served_bytes = 9000, b""
    index = index_mp3(tmp_path, mp3_bytes[:downloaded_bytes], is_complete=False)
    live_cut = LiveCut.from_index(index, len(mp3_bytes))
    while not live_cut.is_finished:
        downloaded_bytes += rng.randrange(9000)
        index.path.write_bytes(mp3_bytes[:downloaded_bytes])
        if rng.random() < 0.3:
            live_cut, index = LiveCut.loads(live_cut.dumps()), FrameIndex(index.path)
            live_cut.append_audio(index, 99, cuts)
        index.scan_frames(is_complete=downloaded_bytes >= len(mp3_bytes))
        live_cut.append_audio(index, live_cut.position_seconds + rng.uniform(-0.5, 2), cuts)
        previous_bytes, served_bytes = served_bytes, render_edition(live_cut.edition, index.path)
        assert served_bytes.startswith(previous_bytes)
    exact_edition = cut_audio(index, cuts)
    assert len(served_bytes) == live_cut.total_bytes
    assert served_bytes.endswith(bytes(TAIL_BYTES))
    assert list_frame_data(served_bytes) == list_frame_data(render_edition(exact_edition, index.path))
    assert live_cut.edition.duration == pytest.approx(exact_edition.duration)


def test_live_cut_ignores_cuts_before_position(tmp_path):
    index = index_mp3(tmp_path, CBR)
    live_cut = LiveCut.from_index(index, len(CBR))
    live_cut.append_audio(index, 5, [])
    assert live_cut.position_seconds == 5
    live_cut.append_audio(index, math.inf, [Span(1, 2), Span(4, 6)])
    assert live_cut.edition.duration == pytest.approx(index.duration - 1, abs=0.1)


def test_live_edition_has_xing_frame_only_for_vbr(tmp_path):
    for mp3_bytes, expects_xing_frame in [(CBR, False), (make_mp3(10, vbr=True, xing=True), True)]:
        bitrate = index_mp3(tmp_path, mp3_bytes).bitrate
        index = index_mp3(tmp_path, mp3_bytes[:7500], is_complete=False)
        live_cut = LiveCut.from_index(index, len(mp3_bytes))
        audio_size = live_cut.total_bytes - live_cut.edition.length
        live_cut.append_audio(index, 1, [])
        live_cut.finish_edition()
        served_bytes = render_edition(live_cut.edition, index.path)
        assert (b"Xing" in served_bytes) == expects_xing_frame
        assert probe_mp3(served_bytes)["duration"] == pytest.approx(8 * audio_size / bitrate, rel=0.02)


def test_append_audio_past_declared_size_raises_and_keeps_state(tmp_path):
    index = index_mp3(tmp_path, CBR)
    live_cut = LiveCut.from_index(index, len(CBR) // 2)
    live_cut.append_audio(index, 4, [])
    initial_state = live_cut.dumps()
    with pytest.raises(AudioError, match="exceeds its declared size"):
        live_cut.append_audio(index, 9, [])
    assert live_cut.dumps() == initial_state


def test_live_edition_has_empty_tag_if_no_frame_is_indexed(tmp_path):
    live_cut = LiveCut.from_index(index_mp3(tmp_path, TAG, is_complete=False), len(TAG + CBR))
    index = index_mp3(tmp_path, TAG + CBR)
    live_cut.append_audio(index, index.duration, [])
    served_bytes = render_edition(live_cut.edition, index.path)
    assert (served_bytes[:3], len(served_bytes), probe_mp3(served_bytes)["tags"]) == (b"ID3", live_cut.total_bytes, {})
    assert CBR in served_bytes
