"""Converts a downloaded source to MP3. PyAV is imported lazily: it uses 40 MB, and MP3 sources do not need it."""

from pathlib import Path
from typing import BinaryIO


def estimate_mp3_size(source_path: Path, is_complete: bool = False) -> int | None:
    from skipcast.audio.media import estimate_transcoded_size, find_mixed_ranges

    is_mixed_format = is_complete and find_mixed_ranges(source_path)
    return None if is_mixed_format else estimate_transcoded_size(source_path, is_complete)


def write_mp3(source_path: Path, output_file: BinaryIO) -> None:
    from skipcast.audio.media import find_mixed_ranges, transcode_file, transcode_ranges

    if audio_ranges := find_mixed_ranges(source_path):
        transcode_ranges(source_path, audio_ranges, output_file)
    else:
        transcode_file(source_path, output_file)
