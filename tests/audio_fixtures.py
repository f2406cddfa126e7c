"""Generate test audio, and decode it with FFmpeg's demuxer, which shares no code with Skipcast's parser."""

import io
from contextlib import suppress
from functools import cache

import av
import numpy as np
import pytest

from skipcast.audio.mp3 import FrameIndex
from skipcast.core.spans import Span, subtract_spans
from tests.paths import SHARED


def list_container_params():
    """Return a pytest parameter for each real audio file in shared/audio/containers."""
    paths = sorted(path for path in (SHARED / "audio" / "containers").glob("*") if path.suffix != ".tsv")
    skipped_param = pytest.param(None, marks=pytest.mark.skip(reason="no shared/ directory beside the repository"))
    return [pytest.param(path, id=path.name) for path in paths] or [skipped_param]


def make_modulated_tone(seconds, sample_rate=44100, seed=0):
    """Return a frequency-modulated tone in amplitude-modulated noise, aperiodic and of varying VBR bitrate."""
    times = np.arange(round(seconds * sample_rate)) / sample_rate
    tone = np.sin(2 * np.pi * ((300 + 50 * seed) * times + 20 * np.sin(times)))
    noise = np.random.default_rng(seed).uniform(-1, 1, len(times)) * np.sin(5 * times) ** 4
    return (0.2 * tone + 0.1 * noise).astype(np.float32)


def encode_audio(samples, sample_rate, container, codec, channels=1, bitrate=None, muxer=None, title=None, vbr=False):
    sink = io.BytesIO()
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[channels]
    with av.open(sink, "w", container, container_options=muxer or {}) as output_container:
        if title:
            output_container.metadata["title"] = title
        options = {"flags": "+qscale", "global_quality": "590"} if vbr else {}
        stream = output_container.add_stream(codec, sample_rate, options, layout=layout)
        if bitrate:
            stream.codec_context.bit_rate = bitrate
        frame = av.AudioFrame.from_ndarray(
            np.broadcast_to(samples, (channels, samples.shape[-1])).copy(), "fltp", layout
        )
        frame.sample_rate, frame.pts = sample_rate, 0
        output_container.mux([*stream.encode(frame), *stream.encode(None)])
    return sink.getvalue()


def make_mp3(seconds=3.0, rate=44100, channels=1, bitrate=64000, vbr=False, xing=False, seed=0, samples=None):
    """Return an untagged MP3 of `samples` (by default from `make_modulated_tone`), with a Xing frame if `xing`."""
    samples = make_modulated_tone(seconds, rate, seed) if samples is None else samples
    muxer = {"write_xing": str(int(xing)), "id3v2_version": "0"}
    return encode_audio(samples, rate, "mp3", "libmp3lame", channels, bitrate, muxer, vbr=vbr)


def decode_mp3(data, strict=True):
    """Return the first channel at the file's sample rate. If `strict`, raise on a corrupt frame or a CRC mismatch."""
    with av.open(io.BytesIO(data), format="mp3") as container:
        stream = container.streams.audio[0]
        if strict:
            stream.codec_context.options = {"err_detect": "crccheck+bitstream+buffer+explode"}
        return np.concatenate([frame.to_ndarray()[0] for frame in container.decode(stream)])


def probe_mp3(data):
    """Return the duration, tags, pictures and chapters that FFmpeg reads from `data`."""
    with av.open(io.BytesIO(data), format="mp3") as container:
        picture_streams = container.streams.video
        return {
            "duration": container.duration / av.time_base,
            "tags": dict(container.metadata),
            "art": [bytes(packet) for packet in container.demux(picture_streams) if packet.size]
            if picture_streams
            else [],
            "chapters": [
                (chapter["metadata"].get("title"), chapter["start"] / 1000, chapter["end"] / 1000)
                for chapter in container.chapters()
            ],
        }


def index_mp3(directory, data, is_complete=True) -> FrameIndex:
    path = directory / "original.mp3"
    path.write_bytes(data)
    index = FrameIndex(path)
    index.scan_frames(is_complete)
    return index


def render_edition(edition, original_path):
    sink = io.BytesIO()
    edition.write_audio(original_path, sink)
    return sink.getvalue()


def encode_syncsafe(value):
    return bytes(value >> shift & 0x7F for shift in (21, 14, 7, 0))


def make_id3_field(name, body, version=3, flags=0):
    if version == 2:
        return name + len(body).to_bytes(3) + body
    return name + (encode_syncsafe(len(body)) if version == 4 else len(body).to_bytes(4)) + bytes([0, flags]) + body


def make_id3_tag(body, version=3, flags=0):
    header_fields = bytes([version, 0, flags]) + encode_syncsafe(len(body))
    return b"ID3" + header_fields + body + (b"3DI" + header_fields if flags & 0x10 else b"")


@cache
def make_episode_mp3(seconds=60, seed=0):
    """Return a small MP3 that is fast to encode, for server tests."""
    return make_mp3(seconds, rate=16000, bitrate=64000, seed=seed)


def decode_edition(data):
    """Return an edition's samples, ignoring the padding that ends a live edition."""
    blocks = []
    with av.open(io.BytesIO(data), format="mp3") as container, suppress(av.InvalidDataError):
        blocks.extend(frame.to_ndarray()[0] for frame in container.decode(audio=0))
    return np.concatenate(blocks)


def assert_cuts_applied(edition_bytes, original_bytes, cuts, sample_rate=16000):
    """Assert that `edition_bytes` is `original_bytes` without `cuts`, ignoring 0.3 s around each join."""
    actual_samples, original_samples = decode_edition(edition_bytes), decode_mp3(original_bytes)
    edition_time = 0.0
    for kept_span in subtract_spans(Span(0, len(original_samples) / sample_rate), [Span(*cut) for cut in cuts]):
        if kept_span.duration > 1:
            expected_samples = original_samples[
                round((kept_span.start + 0.3) * sample_rate) : round((kept_span.end - 0.3) * sample_rate)
            ]
            byte_offset = actual_samples.tobytes().find(expected_samples.tobytes())
            assert byte_offset >= 0, f"the samples of {kept_span} are missing from the edition"
            assert byte_offset / actual_samples.itemsize / sample_rate == pytest.approx(edition_time + 0.3, abs=0.5)
        edition_time += kept_span.duration
    assert len(actual_samples) / sample_rate == pytest.approx(edition_time, abs=0.5)


def make_random_music(seconds, seed, sample_rate=16000):
    """Return random instrumental music that is distinct for each `seed`."""
    rng, times = np.random.default_rng(seed), np.arange(sample_rate // 5) / sample_rate
    notes = [
        np.sin(2 * np.pi * rng.uniform(150, 3000, (24, 1)) * times).T
        @ rng.uniform(0, 0.04, 24)
        * np.exp(-rng.uniform(2, 9) * times)
        for _ in range(round(5 * seconds))
    ]
    return np.concatenate(notes).astype(np.float32)


def encode_joined_mp3(*sample_arrays, sample_rate=16000, bitrate=64000):
    """Concatenate `sample_arrays` and encode the result as one MP3."""
    return make_mp3(rate=sample_rate, bitrate=bitrate, samples=np.concatenate(sample_arrays))
