import random

import pytest

from skipcast.audio.mp3.frame_parser import iter_frames
from tests.audio_fixtures import make_id3_field, make_id3_tag, make_mp3

SHOW_MP3, AD_MP3 = make_mp3(1), make_mp3(1, rate=22050, channels=2, seed=1)
ID3V1 = b"TAG" + b"Title".ljust(125, b"\0")


def extract_audio(data):
    return b"".join(frame.data for frame in iter_frames([data]))


def make_ape_tag(body):
    header = b"APETAGEX" + (2000).to_bytes(4, "little") + (len(body) + 32).to_bytes(4, "little") + bytes(7)
    return header + b"\xa0" + bytes(8) + body + header + b"\x80" + bytes(8)


NON_AUDIO_SEGMENTS = {
    "ID3 with frames inside": make_id3_tag(make_id3_field(b"PRIV", AD_MP3 * 2)),
    "ID3 with a footer": make_id3_tag(make_id3_field(b"TIT2", b"\0Ad", 4), 4, flags=0x10),
    "APE with frames inside": make_ape_tag(AD_MP3),
    "ID3v1": ID3V1,
    "Lyrics3": b"LYRICSBEGININD0000210000021LYRICS200",
    "zeros": bytes(9000),
    "noise": random.Random(0).randbytes(50_000),
    "isolated header": b"junk" + SHOW_MP3[:4] + b"junk",
}


@pytest.mark.parametrize("non_audio_bytes", NON_AUDIO_SEGMENTS.values(), ids=NON_AUDIO_SEGMENTS)
def test_skips_non_audio_at_any_position(non_audio_bytes):
    assert extract_audio(non_audio_bytes + SHOW_MP3 + non_audio_bytes + AD_MP3 + non_audio_bytes) == SHOW_MP3 + AD_MP3


def test_skips_xing_frames_in_mid_file():
    assert extract_audio(make_mp3(1, xing=True) * 2) == SHOW_MP3 * 2


@pytest.mark.parametrize("trailer", [b"", ID3V1, make_ape_tag(bytes(300)), make_id3_tag(bytes(300))], ids=len)
def test_drops_truncated_frame_followed_by_tag(trailer):
    last_frame = list(iter_frames([SHOW_MP3]))[-1]
    assert extract_audio(SHOW_MP3[:-50] + trailer) == SHOW_MP3[: last_frame.offset]


@pytest.mark.parametrize("seed", range(30))
def test_frames_do_not_depend_on_chunk_size(seed):
    rng = random.Random(seed)
    segments = rng.choices([SHOW_MP3, AD_MP3, SHOW_MP3, AD_MP3, *NON_AUDIO_SEGMENTS.values()], k=8)
    data = b"".join(segment[: rng.choice([None, rng.randrange(len(segment))])] for segment in segments)
    chunk_size = rng.choice([7, 500, 6000])
    frames = list(iter_frames(data[start : start + chunk_size] for start in range(0, len(data), chunk_size)))
    assert frames == list(iter_frames([data]))
    assert all(data.startswith(frame.data, frame.offset) for frame in frames)


@pytest.mark.parametrize("prefix", [b"\xff", b"\xff\xfb", b"ID3", b"APETAGEX", b"ID3\3\0\0\0\0\0\0"])
def test_repeated_partial_signatures_yield_no_frames(prefix):
    assert extract_audio(prefix * 20_000) == b""
