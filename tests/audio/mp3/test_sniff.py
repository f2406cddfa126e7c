import pytest

from skipcast.audio.mp3 import is_mp3
from tests.audio_fixtures import encode_audio, make_id3_tag, make_modulated_tone, make_mp3

MP3, LARGE_TAG = make_mp3(2), make_id3_tag(bytes(600_000))


def sniff_bytes(directory, data, is_complete=True):
    (directory / "episode.mp3").write_bytes(data)
    return is_mp3(directory / "episode.mp3", is_complete)


@pytest.mark.parametrize("prefix", [b"", b"junk" * 500, LARGE_TAG, LARGE_TAG * 2 + bytes(99)], ids=len)
def test_detects_mp3_after_tags_and_non_audio_bytes(tmp_path, prefix):
    assert sniff_bytes(tmp_path, prefix + MP3) is True
    assert sniff_bytes(tmp_path, prefix + MP3, is_complete=False) is True


@pytest.mark.parametrize("tag", [b"", LARGE_TAG], ids=len)
@pytest.mark.parametrize(
    ("container", "codec"), [("mp4", "aac"), ("adts", "aac"), ("mp2", "mp2"), ("wav", "libmp3lame")]
)
def test_rejects_other_audio_formats(tmp_path, tag, container, codec):
    assert (
        sniff_bytes(tmp_path, tag + encode_audio(make_modulated_tone(1), 44100, container, codec, bitrate=64000))
        is False
    )


@pytest.mark.parametrize("data", [b"", b"ID", LARGE_TAG[:400_000], LARGE_TAG + MP3[:100]], ids=len)
def test_returns_none_for_short_input_until_complete(tmp_path, data):
    assert sniff_bytes(tmp_path, data, is_complete=False) is None
    assert sniff_bytes(tmp_path, data) is False


def test_rejects_incomplete_file_without_frames_in_scan_limit(tmp_path):
    assert sniff_bytes(tmp_path, bytes(300_000), is_complete=False) is False
