import json

import pytest

from skipcast.audio.mp3.tags import Chapter, build_tag
from skipcast.cli.detector import Detector
from skipcast.core.settings import Settings
from skipcast.core.spans import Span
from skipcast.formats.labels import read_audacity_labels
from tests.audio_fixtures import assert_cuts_applied, decode_mp3, list_container_params, make_episode_mp3, probe_mp3
from tests.proxy import run_skipcast
from tests.speech import EPISODE_PATH, EPISODE_SAMPLE_RATE, verify_detected_cuts


def test_detect_prints_json_lines_in_order_and_continues_after_failure(tmp_path):
    (tmp_path / "page.mp3").write_text("<html>")
    process = run_skipcast(
        "detect", "--json", EPISODE_PATH.with_suffix(".json"), tmp_path / "page.mp3", tmp_path / "missing", EPISODE_PATH
    )
    transcript_result, html_result, missing_file_result, audio_result = map(json.loads, process.stdout.splitlines())
    assert len(verify_detected_cuts(transcript_result)) == len(verify_detected_cuts(audio_result)) == 2
    assert set(audio_result["ads"][0]) >= {"start", "end", "kind", "sponsor", "confidence", "evidence", "cut"}
    assert (process.returncode, html_result["status"], missing_file_result["status"]) == (1, "failed", "failed")
    assert "page.mp3: The file is a web page" in process.stderr


def test_cut_writes_file_without_ads(tmp_path):
    process = run_skipcast("cut", EPISODE_PATH, "-o", tmp_path / "out.mp3")
    assert "of ads to cut in 2:23" in process.stdout
    cut_spans = verify_detected_cuts(json.loads(run_skipcast("detect", "--json", EPISODE_PATH).stdout))
    assert_cuts_applied((tmp_path / "out.mp3").read_bytes(), EPISODE_PATH.read_bytes(), cut_spans, EPISODE_SAMPLE_RATE)
    assert [path.name for path in tmp_path.iterdir()] == ["out.mp3"]


def test_cut_writes_multiple_files_and_labels_to_directory(tmp_path):
    (tmp_path / "invalid.m4a").write_bytes(b"no audio")
    (tmp_path / "[quiet].mp3").write_bytes(make_episode_mp3(3))
    input_paths, output_directory = [tmp_path / "invalid.m4a", tmp_path / "[quiet].mp3"], tmp_path / "out"
    process = run_skipcast("cut", *input_paths, "-o", output_directory, "--labels", output_directory)
    assert process.returncode == 1
    assert sorted(path.name for path in output_directory.iterdir()) == ["[quiet].mp3", "[quiet].txt"]
    assert "[quiet].mp3: 0:00 of ads to cut in 0:03" in process.stdout
    assert "would replace the input" in run_skipcast("cut", *input_paths, "-o", tmp_path).stderr
    assert "same output path" in run_skipcast("cut", "a/x.mp3", "b/x.m4a", "-o", output_directory).stderr


def test_labels_round_trip_and_are_not_overwritten(tmp_path):
    command = "detect", EPISODE_PATH.with_suffix(".json"), "--labels", tmp_path
    assert run_skipcast(*command).stdout.count(" cut") == 3
    assert len(read_audacity_labels(tmp_path / "episode.txt")) == 2
    assert "may contain manual edits" in run_skipcast(*command).stderr


def test_failed_cut_preserves_input_and_output(tmp_path):
    input_path, output_path = tmp_path / "in.mp3", tmp_path / "out.mp3"
    input_path.write_bytes(b"no audio")
    output_path.write_bytes(b"existing")
    assert "would replace the input" in run_skipcast("cut", input_path, "-o", input_path).stderr
    assert "known audio format" in run_skipcast("cut", input_path, "-o", output_path).stderr
    assert (input_path.read_bytes(), output_path.read_bytes()) == (b"no audio", b"existing")


@pytest.fixture(scope="module")
def detector():
    return Detector(Settings(), thorough=False, other_languages=False)


def test_cuts_embedded_sponsor_chapter(detector, tmp_path):
    source_chapters = [(0, 3, "Hello"), (3, 8, "Sponsor: Acme"), (8, 12, "Tomatoes")]
    id3_tag = build_tag({}, b"", [Chapter(Span(start, end), title) for start, end, title in source_chapters])
    (input_path := tmp_path / "in.mp3").write_bytes(id3_tag + make_episode_mp3(12))
    result = detector.cut_ads(input_path, tmp_path / "out.mp3")
    assert [(ad.start, ad.end, ad.evidence) for ad in result.ads] == [(3, 8, ["chapter"])]
    assert detector.detect_ads(input_path) == result
    chapters = probe_mp3((tmp_path / "out.mp3").read_bytes())["chapters"]
    assert [(title, round(start)) for title, start, _ in chapters] == [("Hello", 0), ("Tomatoes", 3)]


@pytest.mark.parametrize("path", list_container_params())
def test_cut_accepts_every_container_format(detector, path, tmp_path):
    result = detector.cut_ads(path, tmp_path / "out.mp3")
    output_mp3 = (tmp_path / "out.mp3").read_bytes()
    assert (result.status, result.ads) == ("ready", [])
    assert probe_mp3(output_mp3)["duration"] == pytest.approx(result.duration, abs=0.15)
    assert len(decode_mp3(output_mp3, strict=False))
