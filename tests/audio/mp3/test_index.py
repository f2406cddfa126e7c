import pytest

from skipcast.core.errors import AudioError
from tests.audio_fixtures import decode_mp3, index_mp3, make_id3_tag, make_mp3

SHOW_MP3 = make_mp3(3)


@pytest.mark.parametrize("sample_rate", [8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000])
def test_duration_matches_decoder(tmp_path, sample_rate):
    mp3_bytes = make_mp3(1, sample_rate, bitrate=32000)
    index = index_mp3(tmp_path, mp3_bytes)
    assert index.duration == len(decode_mp3(mp3_bytes)) / sample_rate
    assert index.bitrate == pytest.approx(32000, rel=0.001)


def test_indexes_growing_file_incrementally(tmp_path):
    index = index_mp3(tmp_path, b"", is_complete=False)
    assert (index.duration, index.bitrate, index.get_time_at(9), index.get_offset_at(9)) == (0, 0, 0, 0)
    index.path.write_bytes(SHOW_MP3[:15_001])
    index.scan_frames(is_complete=False)
    assert 1 < index.duration < 2
    assert not index.is_complete
    index.path.write_bytes(SHOW_MP3)
    index.scan_frames()
    assert index.is_complete
    assert index.offsets == index_mp3(tmp_path, SHOW_MP3).offsets


def test_times_and_offsets_agree_across_tags_and_sample_rate_change(tmp_path):
    tag, join_time = make_id3_tag(bytes(500)), index_mp3(tmp_path, SHOW_MP3).duration
    mp3_bytes = tag + SHOW_MP3 + tag + make_mp3(2, rate=16000)
    index = index_mp3(tmp_path, mp3_bytes)
    assert index.get_offset_at(-1) == index.get_offset_at(0) == len(tag)
    assert index.get_offset_at(join_time) == 2 * len(tag) + len(SHOW_MP3)
    assert index.get_offset_at(99) == len(mp3_bytes)
    assert index.get_time_at(0) == 0
    assert index.get_time_at(len(tag) + len(SHOW_MP3) + 100) == join_time
    assert index.get_time_at(len(mp3_bytes)) == index.duration
    for deciseconds in range(50):
        assert index.get_time_at(index.get_offset_at(deciseconds / 10)) == pytest.approx(deciseconds / 10, abs=0.019)


@pytest.mark.parametrize("mp3_bytes", [b"", b"<html>Not found</html>", make_id3_tag(bytes(99))], ids=len)
def test_complete_file_without_frames_raises(tmp_path, mp3_bytes):
    with pytest.raises(AudioError, match="no MP3 audio"):
        index_mp3(tmp_path, mp3_bytes)
