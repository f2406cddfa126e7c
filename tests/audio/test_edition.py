import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skipcast.audio.edition import Edition, Excerpt, Padding
from skipcast.core.errors import AudioError
from tests.audio_fixtures import render_edition

ORIGINAL = bytes(range(1, 13))
excerpts = st.lists(st.integers(0, 12), min_size=2, max_size=2).map(lambda bounds: Excerpt(*sorted(bounds)))
piece_lists = st.lists(excerpts | st.builds(Padding, st.integers(0, 9)) | st.binary(max_size=9))


def resolve_piece(piece):
    if isinstance(piece, Excerpt):
        return ORIGINAL[piece.start : piece.stop]
    return bytes(piece.byte_count) if isinstance(piece, Padding) else piece


@settings(derandomize=True, database=None, deadline=None)
@given(piece_lists, st.integers(0, 60), st.integers(0, 60))
def test_read_matches_concatenated_pieces_before_and_after_serialisation(pieces, start, stop):
    expected = b"".join(map(resolve_piece, pieces))
    edition = Edition(pieces, duration=1.5)
    for edition_variant in (edition, Edition.loads(edition.dumps())):
        assert (edition_variant.length, edition_variant.duration) == (len(expected), 1.5)
        assert edition_variant.read_range(io.BytesIO(ORIGINAL), start, stop) == expected[start:stop]


def test_merges_adjacent_excerpts():
    assert Edition([Excerpt(0, 4), b"", Excerpt(4, 9)]).dumps() == Edition.from_original(9).dumps()


def test_serialises_padding_as_byte_count():
    assert len(Edition([Padding(10**9)]).dumps()) < 50


def test_unedited_edition_equals_original(tmp_path):
    path, data = tmp_path / "original", ORIGINAL * 200_000
    path.write_bytes(data)
    assert render_edition(Edition.from_original(len(data)), path) == data


def test_read_raises_if_original_is_truncated():
    with pytest.raises(AudioError, match="truncated"):
        Edition.from_original(100).read_range(io.BytesIO(ORIGINAL), 0, 100)
