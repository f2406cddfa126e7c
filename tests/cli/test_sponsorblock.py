import json
import wave
from pathlib import Path

import pytest

from skipcast.audio import limits
from skipcast.core.errors import SkipcastError
from skipcast.formats.labels import read_audacity_labels
from skipcast.training.data.sponsorblock import parse_video_ids
from tests import commands

HEADER = (
    "videoID,startTime,endTime,votes,locked,incorrectVotes,UUID,userID,timeSubmitted,views,category,"
    "actionType,service,videoDuration,hidden,reputation,shadowHidden,hashedVideoID,userAgent,description"
)
VIDEO_ID = "-aB_3dEf9hI"
DEFAULT_ROW = dict.fromkeys(HEADER.split(","), 0) | {
    "videoID": VIDEO_ID,
    "category": "sponsor",
    "actionType": "skip",
    "service": "YouTube",
    "videoDuration": 4000.4,
    "description": '"Two lines,\nand ""quotes"""',
}


def format_segment_row(start, end, **overrides):
    return ",".join(map(str, (DEFAULT_ROW | {"startTime": start, "endTime": end} | overrides).values()))


def write_wav_file(path, duration_seconds=4000):
    """Write a WAV file to `path`, and return the path of its label file."""
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 1, 4000, 0, "NONE", ""))
        file.writeframes(bytes(4000 * duration_seconds))
    return path.with_suffix(".txt")


def run_sponsorblock(audio_directory, segments, *options):
    (audio_directory / "sponsorTimes.csv").write_text("\n".join([HEADER, *segments]))
    return commands.invoke_command("sponsorblock", audio_directory / "sponsorTimes.csv", audio_directory, *options)


@pytest.mark.parametrize("file_stem", [VIDEO_ID, f"Programming [{VIDEO_ID}]", f"Ep. 1-{VIDEO_ID}", f"{VIDEO_ID}.f140"])
def test_extracts_video_id_from_filename(file_stem):
    assert parse_video_ids(Path(f"{file_stem}.m4a"))[0] == VIDEO_ID


def test_filters_segments_and_labels_short_segments_as_neither(tmp_path):
    label_path = write_wav_file(tmp_path / f"Talk [{VIDEO_ID}].wav")
    segments = [
        format_segment_row(90, 170, votes=9),
        format_segment_row(100, 160, locked=1),
        format_segment_row(159, 200, videoDuration=0),
        format_segment_row(300, 310),
        format_segment_row(400, 450, category="selfpromo"),
        format_segment_row(500, 550, actionType="mute"),
        format_segment_row(600, 650, category="intro"),
        format_segment_row(700, 750, votes=-2),
        format_segment_row(800, 850, hidden=1),
        format_segment_row(900, 950, shadowHidden=1),
        format_segment_row(1000, 1050, videoDuration=4100),
        format_segment_row(1100, 1150, videoID=VIDEO_ID.upper()),
        format_segment_row(1200, 1250, service="PeerTube"),
        format_segment_row(3950, 4000.4),
    ]
    assert "Files labelled: 1 of 1. Uses SponsorBlock data" in run_sponsorblock(tmp_path, segments).stdout
    assert read_audacity_labels(label_path) == [
        (100, 160, "ad"),
        (159, 200, "ad"),
        (300, 310, "neither"),
        (400, 450, "neither"),
        (500, 550, "neither"),
        (3950, 4000, "ad"),
    ]


@pytest.mark.parametrize(
    ("duration_seconds", "segments", "expected_reason"),
    [
        (3599, [format_segment_row(5, 60, videoDuration=3599)], "1 to 3 hours"),
        (10801, [format_segment_row(5, 60, videoDuration=10801)], "1 to 3 hours"),
        (3900, [format_segment_row(5, 60)], "differs from the duration"),
        (4000, [format_segment_row(5, 15)], "over 10 s"),
        (4000, [format_segment_row(5, 60), format_segment_row(0, 0, actionType="full")], "whole video"),
        (4000, [], "no sponsor segment"),
    ],
)
def test_skips_ineligible_audio(duration_seconds, segments, expected_reason, tmp_path):
    label_path = write_wav_file(tmp_path / f"{VIDEO_ID}.wav", duration_seconds)
    assert (expected_reason in run_sponsorblock(tmp_path, segments).stderr, label_path.exists()) == (True, False)


def test_preserves_existing_labels_and_continues_after_failure(tmp_path):
    existing_label_path, studio_label_path, new_label_path = (
        write_wav_file(tmp_path / f"{file_stem} [{VIDEO_ID}].wav", 90) for file_stem in ("existing", "studio", "new")
    )
    existing_label_path.write_text("1\t2\tad\n")
    studio_label_path.with_suffix(".json").write_text(json.dumps({"data": {}, "annotations": [{"result": []}]}))
    (tmp_path / f"invalid [{VIDEO_ID}].m4a").write_text("<html>")
    result = run_sponsorblock(tmp_path, [format_segment_row(5, 60, videoDuration=90)], "--any-length")
    assert (existing_label_path.read_text(), studio_label_path.exists(), read_audacity_labels(new_label_path)) == (
        "1\t2\tad\n",
        False,
        [(5, 60, "ad")],
    )
    assert (result.exit_code, "web page" in result.stderr) == (1, True)


def test_continues_after_audio_over_duration_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_AUDIO_HOURS", 0)
    for file_stem in ("first", "second"):
        write_wav_file(tmp_path / f"{file_stem} [{VIDEO_ID}].wav", 1)
    result = run_sponsorblock(tmp_path, [format_segment_row(5, 60)])
    assert (result.exit_code, result.stderr.count("exceeds the limit")) == (1, 2)


def test_error_names_invalid_numeric_field(tmp_path):
    write_wav_file(tmp_path / f"{VIDEO_ID}.wav", 1)
    with pytest.raises(SkipcastError, match="endtime is 'nan'"):
        run_sponsorblock(tmp_path, [format_segment_row(5, "nan")])
