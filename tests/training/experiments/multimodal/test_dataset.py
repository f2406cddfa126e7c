import json

import pytest

from skipcast.core.errors import TranscriptError
from skipcast.training.experiments.multimodal.dataset import find_recordings


def make_label_studio_export(*sources):
    results = [[{"value": {"start": i, "end": 30, "labels": ["Ad"]}}] for i in range(len(sources))]
    source_results = zip(sources, results, strict=True)
    return json.dumps(
        [{"data": {"audio": source}, "annotations": [{"result": result}]} for source, result in source_results]
    )


def write_and_find_recordings(directory, text_by_path):
    for name, text in text_by_path.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return {
        str(path.relative_to(directory)): (str(show.relative_to(directory)), [label.start for label in labels])
        for path, show, labels in find_recordings([directory])
    }


def test_pairs_audio_with_labels_and_show(tmp_path, caplog):
    text_by_path = dict.fromkeys(["a/2026/v1.2.MP3", "b/clean.wav", "b/clean.txt", "b/new.mp3", "top.m4a"], "")
    text_by_path |= {
        "a/2026/v1.2.txt": "7\t9\tad",
        "top.json": make_label_studio_export("renamed.m4a"),
        "README.txt": "Hello",
    }
    assert write_and_find_recordings(tmp_path, text_by_path) == {
        "a/2026/v1.2.MP3": ("a", [7]),
        "b/clean.wav": ("b", []),
        "top.m4a": (".", [0]),
    }
    assert "new.mp3 has no labels" in caplog.text


def test_one_export_labels_multiple_files(tmp_path):
    sources = [
        "/data/upload/3/0a1b2c3d-My_Episode_1.mp3",
        "/data/local-files/?d=set%2Fb%2Fsame.mp3",
        "https://bucket.example/a/same.mp3?signature=x",
    ]
    text_by_path = dict.fromkeys(["a/My Episode (1).mp3", "a/same.mp3", "b/same.mp3"], "")
    assert write_and_find_recordings(tmp_path, text_by_path | {"project.json": make_label_studio_export(*sources)}) == {
        "a/My Episode (1).mp3": ("a", [0]),
        "b/same.mp3": ("b", [1]),
        "a/same.mp3": ("a", [2]),
    }


@pytest.mark.parametrize(
    ("text_by_path", "message"),
    [
        ({"a.mp3": ""}, "no labelled audio"),
        ({"a.mp3": "", "a.txt": "", "a.json": make_label_studio_export("a.mp3")}, "duplicate labels"),
        ({"a.mp3": "", "project.json": make_label_studio_export("b.mp3")}, "'b.mp3', which matches no file"),
        ({"a/1.mp3": "", "b/1.mp3": "", "project.json": make_label_studio_export("1.mp3")}, "matches multiple files"),
    ],
)
def test_rejects_missing_or_ambiguous_labels(tmp_path, text_by_path, message):
    with pytest.raises(TranscriptError, match=message):
        write_and_find_recordings(tmp_path, text_by_path)
