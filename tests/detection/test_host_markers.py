import json

import pytest

from skipcast.audio.mp3.tags import Chapter
from skipcast.core.spans import Span
from skipcast.detection.host_markers import AcastManifest, HostAdSlot, find_sponsor_chapters, parse_megaphone_header
from tests.audio_fixtures import index_mp3, make_episode_mp3, make_id3_tag

FRAME_BYTES = 288


def test_parses_non_empty_megaphone_slots():
    header = "#9499#post#1#9000###,a1#4970#pre#1#170#b1#false#false,#7000#mid#1#7001###@e1#128000#170"
    assert parse_megaphone_header(header) == [HostAdSlot(170, 4971), HostAdSlot(9000, 9500)]


@pytest.mark.parametrize("header", ["", "@e#1#1", "a#1#pre#1#0", "a#x#pre#1#0@e", f"a#{'9' * 5000}#pre#1#0@e"])
def test_malformed_megaphone_header_yields_no_slots(header):
    assert parse_megaphone_header(header) == []


def test_slot_must_be_frame_aligned_strict_subrange_of_file(tmp_path):
    index, file_size = index_mp3(tmp_path, make_episode_mp3()), len(make_episode_mp3())
    assert HostAdSlot(100 * FRAME_BYTES, 200 * FRAME_BYTES).to_override(index).ad == pytest.approx((3.6, 7.2))
    for start, stop in [
        (100 * FRAME_BYTES + 1, 200 * FRAME_BYTES),
        (0, 200 * FRAME_BYTES - 1),
        (FRAME_BYTES, file_size + FRAME_BYTES),
        (0, file_size),
    ]:
        assert HostAdSlot(start, stop).to_override(index) is None


def test_slot_may_start_with_id3_tag(tmp_path):
    tag, offset = make_id3_tag(bytes(100)), 100 * FRAME_BYTES
    index = index_mp3(tmp_path, make_episode_mp3()[:offset] + tag + make_episode_mp3()[offset:])
    assert HostAdSlot(offset, 2 * offset + len(tag)).to_override(index).ad == pytest.approx((3.6, 7.2))


def make_manifest(*sources):
    source_list = [dict(zip(("type", "start", "end"), source, strict=True)) for source in sources]
    return AcastManifest.from_json(json.dumps({"contentLength": 1000, "sourceList": source_list}).encode())


def test_manifest_must_be_valid_and_match_size_and_duration():
    manifest = make_manifest(("ad", 0, 30), ("audioBreak", 30, 32), ("source", 32, 600), ("new", 600, 610))
    assert [override.ad for override in manifest.get_overrides(1000, 610.5)] == [(0, 30), (30, 32)]
    assert manifest.get_overrides(1001, 610.5) == manifest.get_overrides(1000, 580) == []
    assert make_manifest(("ad", 0, 30)).get_overrides(1000, 30) == []
    assert make_manifest(("ad", 10, 40), ("source", 0, 600)).get_overrides(1000, 600) == []
    assert AcastManifest.from_json(b"<html>") is make_manifest(("ad", "invalid", 1)) is None


@pytest.mark.parametrize(
    "title",
    [
        "Sponsor",
        "AD BREAK 2",
        "Sponsor: Acme & Co.",
        "[Ad]",
        "Brought to you by Acme",
        "Acme (sponsor)",
        "Werbung",
        "WERBUNG 2",
        "Werbung: Acme Bank",
        "Acme (Anzeige)",
        "Gesponsert von Acme",
        "Publicidad",
        "Patrocinado por Acme",
        "Publicité : Acme",
        "Publicite\u0301",
        "Pause publicitaire",
        "Reclame",
        "Pubblicità",
        "Publicidade",
        "Intervalo comercial",
    ],
)
def test_detects_sponsor_chapter_title(title):
    assert [override.ad for override in find_sponsor_chapters([Chapter(Span(5, 65), title)], 99, 99)] == [(5, 65)]


@pytest.mark.parametrize(
    "title",
    [
        "Ads are ruining the web",
        "How to find a sponsor",
        "Sponsorship",
        "Advertising",
        "Ad blockers",
        "Werbung: Wie sie uns beeinflusst",
        "Werbung im Wahlkampf",
        "La publicidad en redes",
        "Anuncios",
        "Pub",
        "Ads: why we hate them",
        "Commercial real estate",
        "Sponsors - how do you get one?",
    ],
)
def test_ignores_chapter_about_advertising(title):
    assert find_sponsor_chapters([Chapter(Span(5, 65), title)], 99, 99) == []
