"""Corrupt and malicious input is either parsed or rejected with a SkipcastError, and raises nothing else."""

import io
import json
import math
import random
from contextlib import suppress

import pytest

from skipcast.audio.cutting import LiveCut, edit_audio
from skipcast.audio.edition import Edition
from skipcast.audio.media import estimate_transcoded_size, transcode_file
from skipcast.audio.mp3 import is_mp3
from skipcast.audio.mp3.frame_parser import parse_id3_size
from skipcast.audio.mp3.id3 import Id3Tag
from skipcast.audio.mp3.index import MAX_GAP_COUNT
from skipcast.audio.mp3.tags import Chapter, add_break_chapters, build_tag, list_chapters, retime_tag
from skipcast.core.errors import AudioError, LimitError, SkipcastError
from skipcast.core.spans import Span
from skipcast.core.time_mapping import TimeMapping
from skipcast.detection.host_markers import (
    MAX_MARKER_SECONDS,
    MAX_MARKERS,
    AcastManifest,
    find_sponsor_chapters,
    parse_megaphone_header,
)
from tests.audio_fixtures import (
    encode_audio,
    index_mp3,
    make_id3_field,
    make_id3_tag,
    make_modulated_tone,
    make_mp3,
    render_edition,
)
from tests.large_inputs import SILENT_FRAME, make_long_flac, make_long_mp3

TAG = build_tag({b"TIT2": "One"}, b"\xff\xd8\xff\0", [Chapter(Span(0, 5), "Ad"), Chapter(Span(5, 60), "Show")])
CHAPTER = b"c\0" + bytes(7) + b"\xff\0" * 9 + make_id3_field(b"TIT2", b"\0Ad")
TAGS = [
    TAG,
    make_id3_tag(make_id3_field(b"CHAP", CHAPTER, 4, flags=2) + make_id3_field(b"CTOC", b"t\0\3\1c\0", 4), 4),
    make_id3_tag(make_id3_field(b"PIC", b"\0PNG\3\0art", 2) + make_id3_field(b"TT2", b"\0One", 2), 2, flags=0x80),
]
BINARY_FRAGMENTS = [
    b"\0",
    b"\xff",
    b"\xff\0",
    b"\x7f" * 4,
    b"\x40",
    b"ID3\4\0\x10\0\0\0\1",
    b"TAG",
    SILENT_FRAME[:4],
    b"Xing",
]
TEXT_FRAGMENTS = [b"#", b",", b"@", b"-", b"9" * 20, b"e999", b"NaN", b"null", b".", b"\xc2\xb2"]


def iter_mutations(seed_inputs, fragments, mutation_count):
    rng = random.Random(0)
    for _ in range(mutation_count):
        data = bytearray(rng.choice(seed_inputs))
        for _ in range(rng.randint(1, 4)):
            offset, fragment = rng.randrange(len(data) + 1), rng.choice([*fragments, rng.randbytes(1)])
            data[offset : offset + rng.choice([len(fragment), len(fragment), rng.randrange(40)])] = fragment
        yield bytes(data)


def make_manifest(*source_types):
    sources = [
        {"type": source_type, "start": 9.0 * index, "end": 9.0 * index + 9}
        for index, source_type in enumerate(source_types)
    ]
    return json.dumps({"contentLength": 5, "sourceList": sources}).encode()


def test_mutated_mp3_yields_readable_editions(tmp_path):
    seed_inputs = [TAG + make_mp3(1, 8000, bitrate=8000, xing=True), make_mp3(0.5, vbr=True) + TAG + SILENT_FRAME * 9]
    for data in iter_mutations(seed_inputs, BINARY_FRAGMENTS, 150):
        try:
            index = index_mp3(tmp_path, data)
        except AudioError:
            continue
        cuts = [Span(index.duration / 3, index.duration / 2)]
        exact_edition, _ = edit_audio(index, TimeMapping(index.duration, cuts), add_tone=True)
        live_cut = LiveCut.from_index(index, len(data))
        live_cut.append_audio(index, math.inf, cuts, add_tone=True)
        assert len(render_edition(exact_edition, index.path)) == exact_edition.length
        assert len(render_edition(live_cut.edition, index.path)) == live_cut.total_bytes
        assert exact_edition.duration == live_cut.edition.duration <= index.duration


def test_rewritten_mutated_tag_declares_correct_size():
    for data in iter_mutations(TAGS, BINARY_FRAGMENTS, 1000):
        tag = Id3Tag.from_file(io.BytesIO(data))
        chaptered_tag = add_break_chapters(tag, TimeMapping(60, skips=[Span(1, 9)]), list_chapters(tag))
        for rewritten_tag in (tag, retime_tag(tag, lambda span: span.add_offset(1)), chaptered_tag):
            edition = Edition(rewritten_tag.to_pieces())
            assert parse_id3_size(edition.read_range(io.BytesIO(data), 0, edition.length)) == edition.length


def test_mutated_host_markers_yield_only_valid_spans(tmp_path):
    index, overrides = index_mp3(tmp_path, SILENT_FRAME * 1000), []
    for data in iter_mutations([b"a#1439#pre#1#720#b,a#7199#mid#1#3600#b@e1#8000#0"], TEXT_FRAGMENTS, 1000):
        overrides += filter(None, (slot.to_override(index) for slot in parse_megaphone_header(data.decode("latin-1"))))
    for manifest in filter(
        None, map(AcastManifest.from_json, iter_mutations([make_manifest("ad", "source", "ad")], TEXT_FRAGMENTS, 2000))
    ):
        overrides += manifest.get_overrides(5, None) + manifest.get_overrides(5, 27)
    assert len(overrides) > 100
    assert all(
        0 <= override.span.start < override.span.end <= override.span.start + MAX_MARKER_SECONDS
        for override in overrides
    )


@pytest.mark.parametrize(("container", "codec"), [("ipod", "aac"), ("webm", "libopus"), ("wav", "pcm_u8")])
def test_mutated_container_transcodes_or_raises_skipcast_error(tmp_path, container, codec):
    path, success_count = tmp_path / "source", 0
    for data in iter_mutations(
        [encode_audio(make_modulated_tone(0.1, 8000), 8000, container, codec, title="Épisode")], BINARY_FRAGMENTS, 60
    ):
        path.write_bytes(data)
        with suppress(SkipcastError):
            transcode_file(path, sink := io.BytesIO())
            assert len(sink.getvalue()) <= estimate_transcoded_size(path, is_complete=True)
            success_count += 1
    assert success_count


@pytest.mark.parametrize(("marker_count", "expected_count"), [(MAX_MARKERS - 1, MAX_MARKERS - 1), (MAX_MARKERS + 1, 0)])
def test_ignores_all_markers_above_max_count(marker_count, expected_count):
    manifest = AcastManifest.from_json(make_manifest("source", *["ad"] * marker_count))
    chapters = [Chapter(Span(index, index + 1), "Sponsor") for index in range(marker_count)]
    assert len(manifest.get_overrides(5, None) if manifest else []) == expected_count
    assert len(parse_megaphone_header(",".join(["a#71#mid#1#0"] * marker_count) + "@")) == expected_count
    assert len(find_sponsor_chapters(chapters, marker_count, marker_count)) == expected_count


def test_is_mp3_returns_false_above_tag_count_limit(tmp_path):
    for tag_count, expected in [(1000, True), (100_000, False)]:
        (tmp_path / "file").write_bytes(make_id3_tag(b"") * tag_count + SILENT_FRAME * 9)
        assert is_mp3(tmp_path / "file") is expected


def test_rejects_more_than_max_gap_count(tmp_path):
    with pytest.raises(LimitError, match="limit of 100,000 gaps"):
        index_mp3(tmp_path, (SILENT_FRAME + b"TAG") * (MAX_GAP_COUNT + 1))


def test_index_rejects_audio_over_duration_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("skipcast.audio.limits.MAX_AUDIO_HOURS", 0.1)
    with pytest.raises(LimitError, match="hours"):
        index_mp3(tmp_path, make_long_mp3(0.11))


@pytest.mark.parametrize("sample_rate", [1, 1_000_000])
def test_rejects_sample_rate_out_of_range(tmp_path, sample_rate):
    (tmp_path / "source").write_bytes(make_long_flac(0, 0, sample_rate))
    with pytest.raises(AudioError, match=f"sample rate of {sample_rate} Hz"):
        transcode_file(tmp_path / "source", io.BytesIO())


def test_rejects_understated_duration_before_encoding(tmp_path):
    (tmp_path / "source").write_bytes(make_long_flac(25, stated_hours=0.01))
    with pytest.raises(LimitError, match="24 hours"):
        transcode_file(tmp_path / "source", sink := io.BytesIO())
    assert not sink.getvalue()
