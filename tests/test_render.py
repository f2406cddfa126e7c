import gzip
import json

import numpy as np
import pytest

from benchmarks.render import MUSIC_DIRECTORY, main, render_episode
from skipcast.audio.media import SAMPLE_RATE, decode_audio

SENTENCE_TEXTS = ["Hello there.", "Buy some soap.", "It is cheap.", "Goodbye."]
EPISODE = {
    "id": "short",
    "segments": [{"start": 0, "end": 0, "text": text} for text in SENTENCE_TEXTS],
    "ads": [{"start": 0, "end": 0, "first": 1, "last": 2, "kind": "spot", "sponsor": "Soap"}],
    "reviewed": [[0, 3]],
}


@pytest.fixture
def corpus_path(tmp_path):
    path = tmp_path / "corpus.jsonl.gz"
    path.write_bytes(gzip.compress(json.dumps(EPISODE).encode() + b"\n"))
    return path


def get_peak_amplitude(path, start, end):
    samples = np.concatenate(list(decode_audio([path.read_bytes()])))
    return np.abs(samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]).max()


def test_timestamps_match_audio_and_rendering_is_deterministic(corpus_path, tmp_path):
    main([str(corpus_path), str(tmp_path), "--episodes", "short", "--no-music"])
    mp3_path = tmp_path / "short.mp3"
    rendered_episode = json.loads(mp3_path.with_suffix(".json").read_text())
    show_segment, first_ad_segment, last_ad_segment, _ = rendered_episode["segments"]
    assert [(ad["start"], ad["end"]) for ad in rendered_episode["ads"]] == [
        (first_ad_segment["start"], last_ad_segment["end"])
    ]
    assert get_peak_amplitude(mp3_path, show_segment["end"] + 0.06, first_ad_segment["start"] - 0.03) < 0.01
    assert get_peak_amplitude(mp3_path, first_ad_segment["start"], first_ad_segment["start"] + 0.2) > 0.02

    assert render_episode(EPISODE, tmp_path / "rerendered.mp3") == rendered_episode
    assert (tmp_path / "rerendered.mp3").read_bytes() == mp3_path.read_bytes()


@pytest.mark.skipif(not MUSIC_DIRECTORY.is_dir(), reason="MUSIC_DIRECTORY does not exist")
def test_ad_span_includes_background_music(tmp_path):
    mp3_path = tmp_path / "short.mp3"
    rendered_episode = render_episode(EPISODE, mp3_path, music_paths=[MUSIC_DIRECTORY / "vibe-ace.ogg"])
    (ad,), first_ad_segment = rendered_episode["ads"], rendered_episode["segments"][1]
    assert get_peak_amplitude(mp3_path, ad["start"], first_ad_segment["start"] - 0.05) > 0.005


def test_max_minutes_truncates_episode(tmp_path):
    rendered_episode = render_episode(EPISODE, tmp_path / "short.mp3", max_minutes=0.01)
    assert (len(rendered_episode["segments"]), rendered_episode["ads"], rendered_episode["reviewed"]) == (
        1,
        [],
        [[0, 0]],
    )


def test_error_names_unknown_episode(corpus_path, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main([str(corpus_path), str(tmp_path), "--episodes", "other", "--no-music"])
    assert "other" in capsys.readouterr().err
