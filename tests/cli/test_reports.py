import json
import shutil

import pytest

from skipcast.cli.time_parsing import parse_times
from skipcast.core.errors import SkipcastError
from tests.commands import invoke_command
from tests.speech import EPISODE_PATH

TRANSCRIPT_PATH = EPISODE_PATH.with_suffix(".json")


def test_airplay_chains_start_times_until_a_file_fails(tmp_path):
    input_paths = [shutil.copy(TRANSCRIPT_PATH, tmp_path / f"{name}.json") for name in "abc"]
    output_options = [option for suffix in ("json", "csv", "html") for option in ("-o", tmp_path / f"day.{suffix}")]
    start_options = ["--start", "2025-10-26T02:58+02:00", "--zone", "Europe/Paris"]
    result = invoke_command(
        "airplay", *input_paths[:2], tmp_path / "missing.mp3", input_paths[2], *start_options, *output_options
    )
    assert (result.exit_code, "no start time" in result.stderr) == (1, True)

    report = json.loads((tmp_path / "day.json").read_text())
    times_by_title = {airing["title"]: airing["time"] for airing in report["airings"]}
    assert (times_by_title["a.json"][:13], times_by_title["b.json"][:15], times_by_title["c.json"]) == (
        "2025-10-26T02",
        "2025-10-26T02:0",
        None,
    )
    assert (times_by_title["b.json"][-6:], report["totals"]["programmes"]) == ("+01:00", 3)
    assert len((tmp_path / "day.csv").read_text().splitlines()) == 1 + len(report["airings"])
    assert "missing.mp3 was skipped" in (tmp_path / "day.html").read_text()


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["-o", "day.pdf"], "with a suffix in"),
        (["-o", "missing/day.csv"], "does not exist"),
        (["-o", "in.json"], "replace the input"),
        (["--start", "01/02/2025 06:00"], "not an ISO 8601 datetime"),
        (["--start", "2025-01-01"] * 2, "once for each file"),
        (["--zone", "Paris"], "Unknown time zone"),
        (["--start", "2025-03-30T02:30", "--zone", "Europe/Paris"], "daylight saving"),
        (["--start", "2025-10-26T02:30", "--zone", "Europe/Paris"], "daylight saving"),
    ],
)
def test_airplay_rejects_invalid_options_before_analysis(options, expected_message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.json").touch()
    with pytest.raises(SkipcastError, match=expected_message):
        invoke_command("airplay", "in.json", *options)


def test_time_uses_named_zone_unless_it_has_offset():
    assert parse_times(["1970-01-01 09:00", "1970-01-01T00:01Z"], "Asia/Tokyo")[0] == [0, 60]


def test_corpus_report_notes_label_coverage(tmp_path):
    segments = [{"start": 10 * i, "end": 10 * i + 10, "text": "Words."} for i in range(10)]
    ad = {"first": 2, "last": 4, "kind": "spot"}
    label_fields = [{"ads": [ad], "reviewed": [[0, 9]]}, {"reviewed": [[0, 2]]}, {}]
    episode = {"show": "s", "duration": 100, "segments": segments}
    corpus_records = [{"id": str(index), **episode, **fields} for index, fields in enumerate(label_fields)]
    (tmp_path / "corpus.jsonl").write_text("\n".join(map(json.dumps, corpus_records)))
    report = json.loads(invoke_command("report", tmp_path / "corpus.jsonl").stdout)
    assert (report["episodes"], report["duration"], report["ad_seconds"]) == (2, 200, 30)
    assert ("1 of 2 episodes" in report["notes"][0], report["notes"][1].endswith(": 1.")) == (True, True)
