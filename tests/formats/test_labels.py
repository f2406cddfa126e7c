import json

import pytest

from skipcast.core.errors import TranscriptError
from skipcast.core.result import Ad
from skipcast.formats.labels import format_audacity_labels, read_audacity_labels, read_label_studio_tasks

TEXTS_BY_CATEGORY = {
    "ad": ["", "2", "AD", "Ad1", "host-read", "spot: The Late Show?", "Acme sponsorship", "Mid-roll", "promo"],
    "show": ["show", "NO_AD", "not an ad", "ad-free", "Intro", "content: all about ads"],
    "neither": ["self", "self-promo", "spot?", "host?: Acme", "ignore: guest"],
}


def parse_labels(directory, content, reader=read_audacity_labels):
    (directory / "labels").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return list(reader(directory / "labels"))


@pytest.mark.parametrize(
    ("category", "text"), [(category, text) for category, texts in TEXTS_BY_CATEGORY.items() for text in texts]
)
def test_maps_label_text_to_category(tmp_path, category, text):
    assert parse_labels(tmp_path, f"1.5\t9\t{text}\n".encode()) == [(1.5, 9, category)]


def test_reads_audacity_file_with_bom_decimal_commas_and_frequency_lines(tmp_path):
    content = b"\xef\xbb\xbf1,500000\t9,250000\tad\r\n\\\t100,0\t4000,0\r\n\r\n20 30 show\r\n"
    assert parse_labels(tmp_path, content) == [(1.5, 9.25, "ad"), (20, 30, "show")]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfStart;End;Label\r\n1,5;9;SPOT: Acme, Inc.\r\n;;\r\n20;30;Show\r\n",
        b'"start (s)","end (s)","label","note"\n"1,5",9,"spot: Acme; ""Inc""",keep?\n,,,\n20,30,show,\n',
        b"1.5 \t 9\tad\t\t\r\t\t\r20\t30\tnot an ad\t\t",
    ],
)
def test_reads_spreadsheet_dialects(tmp_path, content):
    assert parse_labels(tmp_path, content) == [(1.5, 9, "ad"), (20, 30, "show")]


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        (b"5\t9\tguest", "line 2: label 'guest' has an ambiguous category"),
        (b"5\t9\tshow promo", "line 2: label 'show promo' has an ambiguous category"),
        (b"5\t5\tad starts", "line 2: invalid interval"),
        (b"9\t5\tad", "line 2: invalid interval"),
        (b"5\tnan\tad", "line 2: invalid interval"),
        (b"0:05\t0:09\tad", "line 2: .* in seconds"),
        (b"1 260\t1 270\tad", "line 2: .* in seconds"),
        (b"1,260\t1,270\tad", "line 2: remove the thousands separator from the end time 1,270"),
        (b"end;start;label", "line 2: .* start and end"),
        (b"5\t9\tad: caf\xe9", "not UTF-8"),
    ],
)
def test_rejects_ambiguous_or_malformed_label(tmp_path, line, expected_message):
    with pytest.raises(TranscriptError, match=expected_message):
        parse_labels(tmp_path, b"1\t2\tad\n" + line)


def test_audacity_labels_round_trip(tmp_path):
    ads = [
        Ad(start=0, end=30.25, kind="spot", sponsor="The\tShow\nShop?", confidence=1, cut=True),
        Ad(start=40, end=50, kind="host", confidence=1, cut=False),
        Ad(start=60, end=70, kind="host", confidence=1, cut=False, evidence=["correction"]),
        Ad(start=80, end=90, kind="self", confidence=1, cut=False, evidence=["correction"]),
    ]
    assert format_audacity_labels(ads).startswith(
        "0.000000\t30.250000\tspot: The Show Shop?\n40.000000\t50.000000\thost?\n"
    )
    assert [label.category for label in parse_labels(tmp_path, format_audacity_labels(ads).encode())] == [
        "ad",
        "neither",
        "show",
        "neither",
    ]


def test_reads_label_studio_exports_and_rejects_invalid_exports(tmp_path):
    def make_annotation(start, **flags):
        region = {"start": start, "end": 30, "channel": 0, "labels": ["Ad"]}
        return {"result": [{"value": region}, {"value": {"start": 1, "end": 2, "text": ["Hi"]}}], **flags}

    annotations = {
        "latest": [make_annotation(1), make_annotation(2), make_annotation(3, was_cancelled=True)],
        "ground truth": [make_annotation(4, ground_truth=True), make_annotation(5)],
        "no ads": [{"result": []}],
        "unannotated": [],
    }
    full_tasks = [
        {"data": {"audio": audio_name}, "annotations": task_annotations}
        for audio_name, task_annotations in annotations.items()
    ]
    minimal_task = {"audio": "min", "annotation_id": 7, "label": [{"start": 6, "end": 30, "labels": ["NO_AD"]}]}
    assert parse_labels(tmp_path, [*full_tasks, minimal_task], read_label_studio_tasks) == [
        (["latest"], [(2, 30, "ad")]),
        (["ground truth"], [(4, 30, "ad")]),
        (["no ads"], []),
        (["min"], [(6, 30, "show")]),
    ]
    assert parse_labels(tmp_path, {"segments": []}, read_label_studio_tasks) == []
    with pytest.raises(TranscriptError, match="not a Label Studio export"):
        parse_labels(tmp_path, {"data": {}, "annotations": [make_annotation("invalid")]}, read_label_studio_tasks)
    with pytest.raises(TranscriptError, match="not valid JSON"):
        parse_labels(tmp_path, b"[{", read_label_studio_tasks)
