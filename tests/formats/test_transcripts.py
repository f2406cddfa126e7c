import json

import pytest

from skipcast.core.errors import TranscriptError
from skipcast.formats import transcripts

SRT = """1
00:00:01,000 --> 00:00:03,000
<i>Salt & pepper.</i>

2
01:00:03,500 --> 01:00:05,000
Two
lines.
"""
VTT = """WEBVTT

NOTE not spoken

intro
00:01.000 --> 00:03.000 align:start
<v Host>Salt &amp; pepper.

01:00:03.500 --> 01:00:05.000
Two
lines.
"""
JSON = json.dumps(
    {
        "segments": [
            {"start": 3603.5, "end": 3605, "text": " Two lines."},
            {"start": 1, "end": 3, "text": "Salt & pepper."},
        ]
    }
)


def parse_transcript(tmp_path, file_name, content):
    (tmp_path / file_name).write_bytes(content if isinstance(content, bytes) else content.encode())
    sentences, duration = transcripts.read_transcript(tmp_path / file_name)
    return [(round(start, 3), round(end, 3), text) for start, end, text in sentences], round(duration, 3)


@pytest.mark.parametrize(("file_name", "text"), [("a.srt", SRT), ("a.VTT", VTT), ("a.json", JSON)])
@pytest.mark.parametrize(
    "transform",
    [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text.replace("\n", " \n")],
    ids=["clean", "windows", "trailing spaces"],
)
def test_all_formats_yield_same_sentences(tmp_path, file_name, text, transform):
    assert parse_transcript(tmp_path, file_name, transform(text)) == (
        [(1, 3, "Salt & pepper."), (3603.5, 3605, "Two lines.")],
        3605,
    )


def test_reads_captions_without_blank_separators(tmp_path):
    assert parse_transcript(tmp_path, "a.srt", SRT.replace("\n\n", "\n")) == parse_transcript(tmp_path, "b.srt", SRT)


def test_deduplicates_rolling_captions(tmp_path):
    text = "WEBVTT\n\n00:00 --> 00:01\none\n\n00:01 --> 00:02\none\ntwo\n\n00:02 --> 00:03\ntwo\nthree\n"
    assert parse_transcript(tmp_path, "a.vtt", text)[0] == [(0, 2.99, "one two three")]


def test_word_times_set_sentence_times(tmp_path):
    words = [{"start": 1, "end": 2, "word": " One."}, {"start": 8, "end": 9, "word": " Take"}, {"word": "2."}]
    text = json.dumps({"segments": [{"start": 0, "end": 30, "text": "One. Take 2.", "words": words}]})
    assert parse_transcript(tmp_path, "a.json", text)[0] == [(1, 2, "One."), (8, 9, "Take 2.")]


@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        ("a.json", "{", "Invalid JSON"),
        ("a.json", '{"segments": [{"start": 0, "text": "x"}]}', "segments.0.end"),
        ("a.json", '{"segments": [{"start": 5, "end": 1, "text": "x"}]}', "end=1 s before start=5 s"),
        ("a.srt", "Just some notes.", "not WebVTT or SRT"),
        ("a.srt", "1\n0.5 --> 2\nHello", "Line 2"),
        ("a.srt", SRT.encode("utf-16"), "UTF-8"),
    ],
)
def test_invalid_transcript_error_names_cause(tmp_path, file_name, content, expected_message):
    with pytest.raises(TranscriptError, match=expected_message):
        parse_transcript(tmp_path, file_name, content)


@pytest.mark.parametrize(
    "document",
    [
        {"transcription": [{"offsets": {"from": 1500, "to": 4000}, "text": " Good morning."}]},
        {
            "version": "1.0.0",
            "segments": [
                {"speaker": "Jo", "startTime": 1.5, "endTime": 2, "body": "Good"},
                {"speaker": "Jo", "startTime": 2, "endTime": 4, "body": "morning."},
            ],
        },
    ],
    ids=["whisper.cpp", "Podcasting 2.0"],
)
def test_reads_other_json_formats(tmp_path, document):
    assert parse_transcript(tmp_path, "a.json", json.dumps(document)) == ([(1.5, 4, "Good morning.")], 4)
