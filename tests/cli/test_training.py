import json
import math

import pytest
import torch
from transformers import BertConfig, BertModel

from skipcast.core.errors import SkipcastError
from skipcast.core.sentences import TimedText
from skipcast.entities import lexicon
from skipcast.models.tagger.model import SHIPPED_WEIGHTS_DIRECTORY
from skipcast.models.tagger.multilingual import MultilingualNetwork
from skipcast.models.tagger.sliding_window import SlidingWindow
from skipcast.training.tagger import fit, multilingual
from tests.commands import invoke_command
from tests.speech import EPISODE_PATH, SCRIPT


@pytest.fixture
def base_directory(tmp_path):
    """Yield the directory of a randomly initialised BERT with 3 layers, the minimum for a two-stage encoder."""
    torch.manual_seed(0)
    config = BertConfig(hidden_size=64, intermediate_size=64, num_hidden_layers=3, num_attention_heads=1)
    BertModel(config).save_pretrained(tmp_path / "base")
    (SHIPPED_WEIGHTS_DIRECTORY / "tokenizer.json").copy_into(tmp_path / "base")
    # Use one thread: with 64-dimensional matrices, more threads only add contention.
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield tmp_path / "base"
    torch.set_num_threads(thread_count)


@pytest.fixture
def corpus_path(tmp_path):
    json_lines = [json.dumps(SCRIPT | {"id": f"{show}-1", "show": show}) for show in ("one", "two", "three", "holdout")]
    (tmp_path / "corpus.jsonl").write_text("\n".join(json_lines))
    (tmp_path / "holdout.txt").write_text("holdout\n")
    return tmp_path / "corpus.jsonl"


def test_trained_tagger_is_calibrated_and_detects_ads(corpus_path, base_directory, tmp_path, caplog, monkeypatch):
    # Random weights need higher learning rates than pretrained ones.
    monkeypatch.setattr(fit, "ENCODER_LEARNING_RATE", 2e-3)
    monkeypatch.setattr(fit, "HEAD_LEARNING_RATE", 5e-3)
    monkeypatch.setattr(fit, "BATCH_SIZE", 2)
    caplog.set_level("INFO", "skipcast")
    extras_option, model_directory = ("--extras", tmp_path), tmp_path / "tagger"
    detect_arguments = ("detect", "--json", "--tagger", model_directory, EPISODE_PATH.with_suffix(".json"))
    invoke_command("train", corpus_path, *extras_option, "-o", model_directory, "--steps", 60, "--base", base_directory)
    assert "3 episodes of 3 shows" in caplog.text
    assert "not calibrated" in invoke_command(*detect_arguments).stderr

    assert "at least" in invoke_command("calibrate", corpus_path, *extras_option, "--tagger", model_directory).stdout
    result = json.loads(invoke_command(*detect_arguments).stdout)
    assert "clamped" in result["notes"][0]
    assert [ad for ad in result["ads"] if ad["start"] < 90 < ad["end"]]
    assert not [ad for ad in result["ads"] if ad["start"] < 50 < ad["end"]]


def test_trained_multilingual_head_separates_ad_from_show(corpus_path, tmp_path, monkeypatch):
    monkeypatch.setattr(multilingual, "EXAMPLE_COUNT", 12)
    multilingual.train_multilingual_head([corpus_path], None, tmp_path)
    network = MultilingualNetwork(tmp_path)
    sentences = [TimedText(segment["start"], segment["end"], segment["text"]) for segment in SCRIPT["segments"]]
    is_show = [logits.argmax() == 0 for _, logits in SlidingWindow(network).add_sentences(sentences, math.inf)]
    assert (is_show[9], is_show[18]) == (True, False)


def test_names_model_trains_on_new_lexicon_and_writes_only_to_output(tmp_path):
    package_data = {path: path.read_bytes() for path in lexicon.DATA_DIRECTORY.iterdir()}
    # Lower-case "zorvex" occurs in every show, so the new lexicon contains it and the shipped lexicon does not.
    texts = ["We saw the movie Zorvex.", "There was zorvex on the road.", "Sponsored by Quillo. In Paris, try Quillo."]
    segments = [{"start": i, "end": i + 1, "text": text} for i, text in enumerate(texts)]
    episode = {
        "duration": 3,
        "segments": segments,
        "ads": [{"first": 2, "last": 2, "kind": "host", "sponsor": "Quillo"}],
    }
    corpus_path, gazetteer_path, output_directory = (
        tmp_path / "corpus.jsonl",
        tmp_path / "films.csv",
        tmp_path / "names",
    )
    corpus_path.write_text("\n".join(json.dumps(episode | {"id": show, "show": show}) for show in "abc"))
    gazetteer_path.write_text("name\nZorvex\n")
    arguments = (
        "train",
        corpus_path,
        "--model",
        "names",
        "--gazetteer",
        gazetteer_path,
        "--extras",
        tmp_path,
        "-o",
        output_directory,
    )
    with pytest.raises(SkipcastError, match=r"films\.jsonl cannot be read"):
        invoke_command(*arguments)
    assert not output_directory.exists()

    labels = [{"id": show, "first": 0, "last": 1, "mentions": [[0, "Zorvex"]]} for show in "abc"]
    (tmp_path / "films.jsonl").write_text("\n".join(map(json.dumps, labels)))
    invoke_command(*arguments)
    json_by_filename = {path.name: json.loads(path.read_bytes()) for path in output_directory.iterdir()}
    assert json_by_filename.keys() == {"lexicon.json", "mentions.json", "sponsors.json"}
    assert "zorvex" in json_by_filename["lexicon.json"]["lower case"]["10"].split()
    # With the shipped lexicon, the feature's value and weight would both be 0.
    assert json_by_filename["mentions.json"]["weights"]["capitals on ordinary words"] > 0
    assert lexicon.get_word_frequency("zorvex") == 0
    assert {path: path.read_bytes() for path in lexicon.DATA_DIRECTORY.iterdir()} == package_data


def test_evaluate_prints_metrics_by_show_and_writes_plot(corpus_path, tmp_path):
    stdout = invoke_command("evaluate", corpus_path, "--plot", tmp_path / "plot.png").stdout
    rows = {cells[1].strip(): cells[2:] for line in stdout.splitlines() if len(cells := line.split("|")) > 2}
    assert float(rows["F1"][0]) > 0.95
    assert {"holdout", "sentence recall at MTBFP 60", "recall of spot"} < set(rows)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([".", "--steps", 5], "--steps applies only with --model tagger or radia"),
        ([__file__, "--modality", "both"], "--modality applies only with --model superlocal or local"),
        ([__file__, "--gazetteer", __file__], "--gazetteer applies only with --model names"),
        ([__file__, "--model", "names"], "--model names requires --gazetteer"),
        ([".", "--beta", 2], "--beta applies only with --threshold fbeta"),
    ],
)
def test_rejects_inapplicable_or_missing_option(tmp_path, arguments, message):
    with pytest.raises(SkipcastError, match=message):
        invoke_command("train", *arguments, "-o", tmp_path)
