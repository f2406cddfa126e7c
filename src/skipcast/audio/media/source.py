"""Read an untrusted audio file that is not MP3."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from skipcast.audio.limits import check_duration
from skipcast.audio.mp3.tags import Chapter, build_tag
from skipcast.core.errors import AudioError
from skipcast.core.spans import Span

# Only self-contained formats: FFmpeg would open the files and URLs that a playlist names.
_ALLOWED_FORMATS = "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,mpegts,ogg,w64,wav,wv"
_FORMATS_WITH_DURATION = ("flac", "matroska", "mov", "ogg")  # Other formats have only a bitrate-based estimate.
_ALLOWED_SAMPLE_RATES = range(4000, 768_001)  # At extreme rates, resampling one frame allocates gigabytes.
_OPEN_OPTIONS = {"format_whitelist": _ALLOWED_FORMATS, "protocol_whitelist": "file"}
_ID3_FRAME_IDS = {
    "title": b"TIT2",
    "artist": b"TPE1",
    "album": b"TALB",
    "album_artist": b"TPE2",
    "genre": b"TCON",
    "track": b"TRCK",
    "copyright": b"TCOP",
}


class MediaSource:
    """An open container whose audio can be read once: by `frames`, `measure_duration` or `sum_packet_durations`."""

    def __init__(self, container: InputContainer) -> None:
        if not container.streams.audio:
            raise AudioError("The file has no audio track.")
        self._container = container
        self._stream = stream = container.streams.audio[0]
        self.format = container.format.name.partition(",")[0]
        self.metadata_duration = float((stream.duration or 0) * (stream.time_base or 0)) or None
        # Chapter images are attached pictures too, but are also flagged as timed thumbnails.
        disposition_mask = Disposition.attached_pic | Disposition.timed_thumbnails
        cover_streams = [
            video_stream
            for video_stream in container.streams.video
            if video_stream.disposition & disposition_mask == Disposition.attached_pic
        ]
        self._packets = self._demux_packets(cover_streams[:1])
        self._cover_image = b""
        if self.format in _FORMATS_WITH_DURATION:
            check_duration(self.metadata_duration or 0)
        frames = self._decode_frames()
        if (first_frame := next(frames, None)) is None:
            raise AudioError("The file's audio stream is corrupt or uses an unsupported codec.")
        self.sample_rate, self.channels = first_frame.sample_rate, first_frame.layout.nb_channels
        self.frames = chain([first_frame], frames)

    def measure_duration(self) -> float:
        return sum(map(_get_frame_duration, self.frames))

    def sum_packet_durations(self) -> float:
        """Return the duration and enforce its limit without decoding: a small file can encode days of silence."""
        total_seconds, time_base = 0.0, float(self._stream.time_base or 0)
        for packet in self._packets:
            total_seconds += time_base * (packet.duration or 0) or sum(
                map(_get_frame_duration, self._decode_packet(packet))
            )
            check_duration(total_seconds)
        return total_seconds

    def build_id3_tag(self) -> bytes:
        metadata = self._stream.metadata | self._container.metadata  # Ogg stores its titles on the stream.
        text_frames = {
            frame_id: text for key, text in metadata.items() if (frame_id := _ID3_FRAME_IDS.get(key.lower()))
        }
        return build_tag(text_frames, self._cover_image, list(self._iter_chapters()))

    def _iter_chapters(self) -> Iterator[Chapter]:
        for chapter in self._container.chapters():
            time_base = float(chapter["time_base"] or 0)
            span = Span(chapter["start"] * time_base, chapter["end"] * time_base)
            yield Chapter(span, chapter["metadata"].get("title", ""))

    def _demux_packets(self, cover_streams: Sequence[Stream]) -> Iterator[av.Packet[Any]]:
        for packet in self._container.demux([self._stream, *cover_streams]):
            if packet.stream is self._stream:
                yield packet
            elif not self._cover_image:
                self._cover_image = bytes(packet)  # FFmpeg returns attached pictures before any audio.

    def _decode_frames(self) -> Iterator[av.AudioFrame]:
        total_seconds = 0.0
        for frame in chain.from_iterable(map(self._decode_packet, self._packets)):
            check_duration(total_seconds := total_seconds + _get_frame_duration(frame))
            yield frame

    def _decode_packet(self, packet: av.Packet[Any]) -> list[av.AudioFrame]:
        try:
            return self._stream.decode(packet)
        except av.FFmpegError:
            return []  # One corrupt packet should not fail the episode.


def _get_frame_duration(frame: av.AudioFrame) -> float:
    if frame.sample_rate not in _ALLOWED_SAMPLE_RATES:
        raise AudioError(f"The file declares an unsupported sample rate of {frame.sample_rate} Hz.")
    return frame.samples / frame.sample_rate


@contextmanager
def open_source(path: Path) -> Iterator[MediaSource]:
    with path.open("rb") as file:
        prefix = file.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
    if not prefix:
        raise AudioError("The file is empty (0 bytes).")
    if prefix.startswith(b"<"):
        raise AudioError("The file is a web page, not audio.")
    try:
        with av.open(f"file:{path}", container_options=_OPEN_OPTIONS) as container:
            yield MediaSource(container)
    except av.FFmpegError as error:
        raise AudioError("The file is corrupt, or is not in a known audio format.") from error
