"""An edition is a list of pieces that refer to the original, so that it needs no second copy of the audio."""

import base64
import io
import json
import os
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from skipcast.core.errors import AudioError

_CHUNK_BYTES = 1024 * 1024


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Bytes [start, stop) of the original."""

    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True, slots=True)
class Padding:
    """A run of `byte_count` zero bytes."""

    byte_count: int

    def __len__(self) -> int:
        return self.byte_count


Piece = Excerpt | Padding | bytes


class Edition:
    """The byte sequence served to a listener. Pieces are append-only, so reads can interleave with appends."""

    def __init__(self, pieces: Iterable[Piece] = (), duration: float = 0.0) -> None:
        self.length = 0
        self.duration = duration
        self._pieces: list[Piece] = []
        self._piece_offsets: list[int] = []
        self.append_pieces(pieces)

    @classmethod
    def from_original(cls, byte_count: int, duration: float = 0.0) -> Self:
        """Return an edition that is the first `byte_count` bytes of the original, unchanged."""
        return cls([Excerpt(0, byte_count)], duration)

    def append_piece(self, piece: Piece) -> None:
        last_piece = self._pieces[-1] if self._pieces else None
        if isinstance(last_piece, Excerpt) and isinstance(piece, Excerpt) and last_piece.stop == piece.start:
            self._pieces[-1] = Excerpt(last_piece.start, piece.stop)
        elif len(piece):
            self._pieces.append(piece)
            self._piece_offsets.append(self.length)
        self.length += len(piece)

    def append_pieces(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            self.append_piece(piece)

    def read_range(self, original_file: BinaryIO, start: int, stop: int) -> bytes:
        """Return bytes [start, stop) of the edition, truncated at `length`."""
        stop = min(stop, self.length)
        chunks = []
        while start < stop:
            piece_index = bisect_right(self._piece_offsets, start) - 1
            piece, offset = self._pieces[piece_index], start - self._piece_offsets[piece_index]
            byte_count = min(len(piece) - offset, stop - start)
            match piece:
                case Excerpt():
                    chunks.append(_read_exact_bytes(original_file, piece.start + offset, byte_count))
                case Padding():
                    chunks.append(bytes(byte_count))
                case bytes():
                    chunks.append(piece[offset : offset + byte_count])
            start += byte_count
        return b"".join(chunks)

    def write_audio(self, original_path: Path, sink: BinaryIO) -> None:
        with original_path.open("rb") as file:
            for start in range(0, self.length, _CHUNK_BYTES):
                sink.write(self.read_range(file, start, start + _CHUNK_BYTES))

    def dumps(self) -> str:
        pieces = [_serialise_piece(piece) for piece in self._pieces]
        return json.dumps({"duration": self.duration, "pieces": pieces}, separators=(",", ":"))

    @classmethod
    def loads(cls, text: str) -> Self:
        state = json.loads(text)
        return cls(map(_deserialise_piece, state["pieces"]), state["duration"])


def _read_exact_bytes(file: BinaryIO, offset: int, byte_count: int) -> bytes:
    if hasattr(os, "pread") and isinstance(file, io.BufferedReader | io.FileIO):
        data = os.pread(file.fileno(), byte_count, offset)
    else:
        file.seek(offset)
        data = file.read(byte_count)
    if len(data) < byte_count:
        raise AudioError(f"The original file is truncated: the edition requires {offset + byte_count:,} bytes.")
    return data


def _serialise_piece(piece: Piece) -> list[int] | int | str:
    match piece:
        case Excerpt():
            return [piece.start, piece.stop]
        case Padding():
            return piece.byte_count
        case bytes():
            return base64.b64encode(piece).decode()


def _deserialise_piece(serialised_piece: list[int] | int | str) -> Piece:
    match serialised_piece:
        case list():
            return Excerpt(*serialised_piece)
        case int():
            return Padding(serialised_piece)
        case str():
            return base64.b64decode(serialised_piece)
