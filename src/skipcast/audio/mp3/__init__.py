"""Byte-level MP3 editing without a codec: frames, tags and joins."""

from skipcast.audio.mp3.index import FrameIndex
from skipcast.audio.mp3.sniff import is_mp3

__all__ = ["FrameIndex", "is_mp3"]
