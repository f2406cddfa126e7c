import io

import av
import numpy as np
import pytest

from skipcast.audio.media import SAMPLE_RATE, decode_audio, estimate_transcoded_size, transcode_file
from skipcast.audio.mp3 import is_mp3
from skipcast.audio.mp3.frame_parser import iter_frames
from skipcast.core.errors import AudioError
from tests.audio_fixtures import (
    decode_mp3,
    encode_audio,
    list_container_params,
    make_id3_tag,
    make_modulated_tone,
    probe_mp3,
)

SOURCES = {
    "M4A": ("ipod", "aac", 44100, 2),
    "5.1": ("mp4", "aac", 48000, 6),
    "ADTS": ("adts", "aac", 22050, 1),
    "Opus": ("ogg", "libopus", 48000, 1),
    "WebM": ("webm", "libopus", 48000, 2),
    "WAV": ("wav", "pcm_s16le", 8000, 2),
    "FLAC": ("flac", "flac", 96000, 1),
    "MP2": ("mp2", "mp2", 32000, 2),
}


class UnseekableSink(io.RawIOBase):
    data = b""

    def write(self, data):
        self.data += data
        return len(data)


def write_source(directory, data):
    (directory / "source").write_bytes(data)
    return directory / "source"


def make_source(format_name, seconds=2, **encoder_options):
    container, codec, sample_rate, channels = SOURCES[format_name]
    return encode_audio(
        make_modulated_tone(seconds, sample_rate), sample_rate, container, codec, channels, **encoder_options
    )


def get_transcoded_bytes(path):
    with UnseekableSink() as sink:
        transcode_file(path, sink)
        return sink.data


def make_streamable_m4a(path, seconds):
    with av.open(io.BytesIO(make_source("M4A", seconds))) as input_container:
        with av.open(path, "w", "ipod", container_options={"movflags": "faststart"}) as output_container:
            stream = output_container.add_stream_from_template(input_container.streams.audio[0])
            for packet in filter(lambda packet: packet.size, input_container.demux()):
                packet.stream = stream
                output_container.mux(packet)
        return path.read_bytes()


@pytest.mark.parametrize("format_name", SOURCES)
def test_transcodes_each_format_to_cbr_mp3(tmp_path, format_name):
    path = write_source(tmp_path, make_source(format_name))
    data = get_transcoded_bytes(path)
    samples = np.concatenate(list(decode_audio([data])))
    assert len({frame.header.bitrate for frame in iter_frames([data])}) == 1
    assert len(samples) / SAMPLE_RATE == pytest.approx(2.1, abs=0.11)
    assert 0.1 < samples.std() < 0.2
    assert len(data) <= estimate_transcoded_size(path, is_complete=True) < len(data) + 110_000


@pytest.mark.parametrize(("sample_rate", "channels"), [(16000, 1), (22050, 2), (44100, 2), (48000, 2)])
def test_keeps_final_samples_with_little_padding(tmp_path, sample_rate, channels):
    samples = np.concatenate([np.zeros(3 * sample_rate, np.float32), make_modulated_tone(0.02, sample_rate)])
    data = get_transcoded_bytes(
        write_source(tmp_path, encode_audio(samples, sample_rate, "wav", "pcm_s16le", channels))
    )
    decoded_samples = decode_mp3(data)
    assert np.abs(decoded_samples[len(samples) + 1105 - 100 :][:100]).max() > 0.1
    assert len(decoded_samples) / sample_rate == pytest.approx(3.1, abs=0.06)


@pytest.mark.parametrize("format_name", ["M4A", "Opus", "FLAC"])
def test_keeps_title(tmp_path, format_name):
    assert probe_mp3(get_transcoded_bytes(write_source(tmp_path, make_source(format_name, title="Épisode 爱"))))[
        "tags"
    ] == {"title": "Épisode 爱"}


def test_transcodes_tagged_stream_that_changes_format(tmp_path):
    ad_bytes = encode_audio(make_modulated_tone(2), 44100, "adts", "aac", channels=2)
    data = get_transcoded_bytes(write_source(tmp_path, make_id3_tag(bytes(99)) + make_source("ADTS") + ad_bytes))
    assert probe_mp3(data)["duration"] == pytest.approx(4.2, abs=0.2)


def test_skips_corrupt_packet(tmp_path):
    data = bytearray(make_source("M4A"))
    data[9000:10_000] = b"\xff" * 1000
    assert probe_mp3(get_transcoded_bytes(write_source(tmp_path, data)))["duration"] > 1.8


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html><p>Not found", "web page"),
        (bytes(range(256)) * 20, "corrupt"),
        (make_source("M4A")[:9000], "corrupt"),
    ],
    ids=["empty", "HTML", "noise", "truncated M4A"],
)
def test_error_message_names_cause(tmp_path, data, expected_message):
    assert estimate_transcoded_size(write_source(tmp_path, data)) is None
    with pytest.raises(AudioError, match=expected_message):
        get_transcoded_bytes(write_source(tmp_path, data))


@pytest.mark.parametrize(
    ("file_name", "playlist_text"),
    [
        ("list.ffconcat", "ffconcat version 1.0\nfile other.aac\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.aac\n#EXT-X-ENDLIST\n"),
    ],
)
def test_rejects_playlists(tmp_path, file_name, playlist_text):
    (tmp_path / "other.aac").write_bytes(make_source("ADTS"))
    (tmp_path / file_name).write_text(playlist_text)
    with pytest.raises(AudioError):
        get_transcoded_bytes(tmp_path / file_name)


def test_estimates_size_from_m4a_or_flac_header(tmp_path):
    for data in make_streamable_m4a(tmp_path / "complete.m4a", 12), make_source("FLAC", 12):
        transcoded_size = len(get_transcoded_bytes(write_source(tmp_path, data)))
        assert estimate_transcoded_size(write_source(tmp_path, data[:500])) is None
        assert estimate_transcoded_size(write_source(tmp_path, data[: len(data) // 8])) >= transcoded_size


@pytest.mark.parametrize(
    ("format_name", "muxer"), [("ADTS", {}), ("Opus", {}), ("WAV", {}), ("M4A", {"frag_duration": "200000"})]
)
def test_size_is_none_for_partial_file_without_stated_duration(tmp_path, format_name, muxer):
    data = make_source(format_name, muxer=muxer)
    assert estimate_transcoded_size(write_source(tmp_path, data[: len(data) * 3 // 4])) is None


@pytest.mark.parametrize("path", list_container_params())
def test_real_files_keep_chapters_and_cover(path):
    data = get_transcoded_bytes(path)
    assert len(data) <= estimate_transcoded_size(path, is_complete=True)
    if not is_mp3(path):
        with av.open(path) as container:
            expected_titles = [chapter["metadata"]["title"] for chapter in container.chapters()]
        assert [title for title, _, _ in probe_mp3(data)["chapters"]] == expected_titles
        assert bool(probe_mp3(data)["art"]) == ("auphonic" in path.name or "hindenburg" in path.name)
