import random
import struct

import pytest

from skipcast.audio.cutting import cut_audio
from skipcast.audio.mp3.id3 import Id3Tag
from skipcast.audio.mp3.tags import Chapter, build_tag
from skipcast.core.spans import Span
from tests.audio_fixtures import (
    encode_syncsafe,
    index_mp3,
    make_id3_field,
    make_id3_tag,
    make_mp3,
    probe_mp3,
    render_edition,
)

AUDIO_MP3 = make_mp3(9)
IMAGE_BYTES = b"\xff\xd8\xff\xe0\xff\x00" + random.Random(0).randbytes(20_000) + b"\xff"
APIC_BODY = b"\0image/jpeg\0\3\0" + IMAGE_BYTES
AD_SPAN = Span(3, 6)


def approximate_seconds(seconds):
    return pytest.approx(seconds, abs=0.1)


def escape_sync_bytes(data):
    return data.replace(b"\xff", b"\xff\0")


def make_chapter_body(element_id, start, end, version, picture_body):
    packed_times = struct.pack(">IIII", 1000 * start, 1000 * end, 123, 456)
    subframes = make_id3_field(b"TIT2", b"\0" + element_id, version) + (
        picture_body and make_id3_field(b"APIC", picture_body, version)
    )
    return element_id + b"\0" + packed_times + subframes


def make_id3_frames(version, encode_body=bytes, flags=0, chapter_picture=APIC_BODY):
    field_bodies = [
        (b"TLEN", b"\x009000"),
        (b"COMM", b"\0engiTunSMPB\0 0000"),
        (b"CTOC", b"toc\0\3\3intro\0ad\0show\0" + make_id3_field(b"TIT2", b"\0Contents", version)),
        (b"CHAP", make_chapter_body(b"intro", 0, 3, version, chapter_picture)),
        (b"CHAP", make_chapter_body(b"ad", 3, 6, version, chapter_picture)),
        (b"CHAP", make_chapter_body(b"show", 6, 9, version, chapter_picture)),
        (b"APIC", APIC_BODY),
        (b"TIT2", b"\0Episode"),
    ]
    return b"".join(make_id3_field(name, encode_body(body), version, flags) for name, body in field_bodies)


TAGS = {
    "2.3": make_id3_tag(make_id3_frames(3) + bytes(99)),
    "2.3 extended": make_id3_tag(b"\0\0\0\6" + bytes(6) + make_id3_frames(3), flags=0x40),
    "2.3 unsynchronised": make_id3_tag(escape_sync_bytes(make_id3_frames(3)), flags=0x80),
    "2.4": make_id3_tag(make_id3_frames(4), 4),
    "2.4 extended, with a footer": make_id3_tag(b"\0\0\0\6\1\0" + make_id3_frames(4), 4, flags=0x50),
    "2.4 unsynchronised": make_id3_tag(
        make_id3_frames(4, lambda body: encode_syncsafe(len(body)) + escape_sync_bytes(body), 3), 4, 0x80
    ),
    "2.4 with the sizes of 2.3": make_id3_tag(make_id3_frames(3), 4),
}


def cut_tagged_audio(directory, tag, cuts=(AD_SPAN,)):
    index = index_mp3(directory, tag + AUDIO_MP3)
    edition = cut_audio(index, cuts)
    assert len(edition.dumps()) < 2000, "the serialised edition must reference the image, not embed it"
    return render_edition(edition, index.path)


def read_fields(directory, data):
    (directory / "edited").write_bytes(data)
    with (directory / "edited").open("rb") as file:
        return [(frame.frame_id, frame.body) for frame in Id3Tag.from_file(file).frames]


@pytest.mark.parametrize("tag", TAGS.values(), ids=TAGS)
def test_keeps_titles_and_cover_and_retimes_chapters(tmp_path, tag):
    toc_field, intro_field, show_field, *remaining_fields = read_fields(tmp_path, cut_tagged_audio(tmp_path, tag))
    assert remaining_fields == [(b"APIC", APIC_BODY), (b"TIT2", b"\0Episode")]
    assert toc_field[1].startswith(b"toc\0\3\2intro\0show\0TIT2")
    assert intro_field[1].startswith(b"intro\0")
    assert show_field[1].endswith(APIC_BODY)
    start, end, *offsets = struct.unpack_from(">IIII", show_field[1], len(b"show\0"))
    assert (start, end) == pytest.approx((3000, 6000), abs=100)
    assert offsets == [0xFFFFFFFF] * 2


@pytest.mark.parametrize("version", [3, 4])
def test_ffmpeg_reads_retimed_chapters(tmp_path, version):
    # FFmpeg misreads long fields inside an ID3v2.4 chapter, even in an unedited tag.
    metadata = probe_mp3(
        cut_tagged_audio(tmp_path, make_id3_tag(make_id3_frames(version, chapter_picture=b""), version))
    )
    assert metadata["chapters"] == [
        ("intro", 0, approximate_seconds(3)),
        ("show", approximate_seconds(3), approximate_seconds(6)),
    ]
    assert metadata["tags"]["title"] == "Episode"
    assert IMAGE_BYTES in metadata["art"]


def test_keeps_version_2_2_tag(tmp_path):
    field_bodies = {b"TT2": b"\0Episode", b"TLE": b"\x009000", b"PIC": b"\0JPG\3\0" + IMAGE_BYTES}
    metadata = probe_mp3(
        cut_tagged_audio(tmp_path, make_id3_tag(b"".join(make_id3_field(*item, 2) for item in field_bodies.items()), 2))
    )
    assert (metadata["tags"], metadata["art"]) == ({"title": "Episode"}, [IMAGE_BYTES])


def test_drops_toc_when_all_chapters_are_cut(tmp_path):
    edited_mp3 = cut_tagged_audio(tmp_path, TAGS["2.3"], [Span(0, 9)])
    assert [name for name, _ in read_fields(tmp_path, edited_mp3)] == [b"APIC", b"TIT2"]


def test_keeps_zero_length_chapters_outside_cuts(tmp_path):
    tag = build_tag({}, b"", [Chapter(Span(start, start), f"Ā{start}") for start in (1, 4, 7, 60)])
    assert [title for title, _, _ in probe_mp3(cut_tagged_audio(tmp_path, tag))["chapters"]] == ["Ā1", "Ā7"]


@pytest.mark.parametrize("seed", range(20))
def test_corrupt_tag_does_not_affect_audio(tmp_path, seed):
    rng = random.Random(seed)
    for tag in map(bytearray, TAGS.values()):
        for _ in range(4):
            tag[rng.randrange(10, 150)] = rng.choice([0, 1, 0xFF, rng.randrange(256)])
        index = index_mp3(tmp_path, tag + AUDIO_MP3)
        edited_mp3 = render_edition(cut_audio(index, [AD_SPAN]), index.path)
        assert index_mp3(tmp_path, edited_mp3).duration == pytest.approx(index.duration - 3, abs=0.1)
