import json

from tests.proxy import run_skipcast

CAPTIONS = "WEBVTT\n\n01:00.000 --> 01:04.000\nWe watched the movie Reservoir Dogs.\n"


def test_mentions_prints_timestamps_and_continues_after_failure(tmp_path):
    (gazetteer_path := tmp_path / "films.csv").write_text("Name;Year\nReservoir Dogs;1992\n")
    (transcript_path := tmp_path / "transcript.vtt").write_text(CAPTIONS)
    process = run_skipcast("mentions", "--json", "-g", gazetteer_path, tmp_path / "missing.vtt", transcript_path)
    missing_file_result, result = map(json.loads, process.stdout.splitlines())
    assert (process.returncode, missing_file_result["status"], result["complete"]) == (1, "failed", True)
    assert [(mention["name"], int(mention["start"])) for mention in result["mentions"]] == [("Reservoir Dogs", 62)]
    assert "Reservoir Dogs (1992)" in run_skipcast("mentions", "-g", gazetteer_path, transcript_path).stdout


def test_rejects_invalid_gazetteer_before_transcription(tmp_path):
    (gazetteer_path := tmp_path / "films.csv").write_text("title\nUp\n")
    process = run_skipcast("mentions", "-g", gazetteer_path, tmp_path / "long.mp3")
    assert process.stderr == "Error: films.csv needs a header row with these columns: name.\n"
