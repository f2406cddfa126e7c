"""Convert a file in which a host concatenated MP3 with another format, such as an MP3 ad before an AAC show."""

from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, BinaryIO

from skipcast.audio.media.transcoding import measure_file_duration, transcode_file
from skipcast.audio.mp3.index import FrameIndex
from skipcast.audio.mp3.sniff import find_non_mp3_ranges, is_media_container
from skipcast.core.errors import AudioError

_CHUNK_BYTES = 1 << 20
_MIN_SECTION_SECONDS = 1  # Arbitrary bytes can contain a few frames that parse.


def select_audio_ranges(path: Path, byte_ranges: list[range]) -> list[range]:
    """Return the `byte_ranges` of `path` that can be decoded as separate audio files."""
    audio_ranges = []
    for byte_range in byte_ranges:
        with NamedTemporaryFile() as section_file, suppress(AudioError):
            _copy_range(path, byte_range, section_file)
            if measure_file_duration(Path(section_file.name)) >= _MIN_SECTION_SECONDS:
                audio_ranges.append(byte_range)
    return audio_ranges


def find_mixed_ranges(path: Path) -> list[range]:
    """Return the byte ranges of non-MP3 audio in `path`, or an empty list unless `path` also has MP3 audio."""
    if is_media_container(path):
        return []
    index = FrameIndex(path)
    with suppress(AudioError):
        index.scan_frames()
    return select_audio_ranges(path, find_non_mp3_ranges(index)) if index.duration >= _MIN_SECTION_SECONDS else []


def transcode_ranges(path: Path, audio_ranges: list[range], sink: BinaryIO) -> None:
    """Copy `path` to `sink`, transcoding each of `audio_ranges` to MP3."""
    offset = 0
    for byte_range in audio_ranges:
        _copy_range(path, range(offset, byte_range.start), sink)
        with NamedTemporaryFile() as section_file:
            _copy_range(path, byte_range, section_file)
            transcode_file(Path(section_file.name), sink)
        offset = byte_range.stop
    _copy_range(path, range(offset, path.stat().st_size), sink)


def _copy_range(path: Path, byte_range: range, sink: IO[bytes]) -> None:
    with path.open("rb") as file:
        file.seek(byte_range.start)
        for offset in byte_range[::_CHUNK_BYTES]:
            sink.write(file.read(min(_CHUNK_BYTES, byte_range.stop - offset)))
    sink.flush()
