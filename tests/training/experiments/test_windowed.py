import json
import math
import shutil
import subprocess
import sys
from random import Random

import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from tokenizers import Tokenizer
from transformers import XLMRobertaConfig, XLMRobertaModel

from skipcast.core.errors import ModelError, SkipcastError
from skipcast.core.sentences import Passage, TimedText
from skipcast.core.spans import Span
from skipcast.models.evidence_stream import iter_evidence_batches, load_model
from skipcast.models.experimental.windowed.classifiers import BayesClassifier
from skipcast.models.experimental.windowed.scorer import WindowScorer
from skipcast.models.experimental.windowed.windows import WindowLayout, compute_covered_seconds
from skipcast.models.tagger.languages import LanguageTracker
from skipcast.models.tagger.model import SHIPPED_WEIGHTS_DIRECTORY
from skipcast.training.data.corpus import CorpusEpisode, CorpusLabel
from skipcast.training.evaluation.runner import make_fixed_calibration
from skipcast.training.experiments import radia, windowed
from tests.audio_fixtures import assert_cuts_applied
from tests.commands import invoke_command
from tests.proxy import run_server_process
from tests.speech import EPISODE_PATH, EPISODE_SAMPLE_RATE, SCRIPT

SENTENCES = [TimedText(s["start"], s["end"], s["text"]) for s in SCRIPT["segments"]]
BOUNDARY_SENTENCES = [
    TimedText(0, 6, "one."),
    TimedText(6, 12, "aa bb cc."),
    TimedText(18, 24, "dd ee ff."),
    TimedText(45, 47, "end."),
]


def run_evaluation(*arguments):
    rows = [line.split("|") for line in invoke_command("evaluate", *arguments).stdout.splitlines()]
    return {cells[1].strip(): cells[2].strip() for cells in rows if len(cells) > 2}


@pytest.fixture(scope="module")
def corpus_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("windowed") / "corpus.jsonl"
    sources = {"one": {"repo": "a/podcasts"}, "two": "radio", "three": None}
    records = [SCRIPT | {"id": show, "show": show, "source": source} for show, source in sources.items()]
    path.write_text("\n".join(map(json.dumps, records)))
    return path


@pytest.fixture(scope="module")
def bayes_directory(corpus_path):
    invoke_command(
        "train", corpus_path, "-o", corpus_path.parent / "bayes", "--model", "bayes", "--inference-window", 10
    )
    return corpus_path.parent / "bayes"


@pytest.fixture(scope="module")
def base_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("base")
    size_config = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    XLMRobertaModel(XLMRobertaConfig(max_position_embeddings=514, **size_config)).save_pretrained(directory)
    shutil.copy(SHIPPED_WEIGHTS_DIRECTORY / "tokenizer.json", directory)
    return directory


@pytest.fixture(scope="module")
def radia_directory(corpus_path, base_directory):
    directory = corpus_path.parent / "radia"
    options = ("--base", base_directory, "--layers", 1, "--freeze-embeddings", "--ad-share", 0.5, "--steps", 80)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(radia, "LEARNING_RATE", 1e-2)
        invoke_command("train", corpus_path, "-o", directory, "--model", "radia", "--inference-window", 10, *options)
    invoke_command("calibrate", corpus_path, "--tagger", directory)
    return directory


@pytest.mark.parametrize(
    ("segmentation", "expected_boundaries", "expected_examples"),
    [
        ("exact", [0, 10, 20, 30, 40, 48], [("one. aa bb", False), ("cc. dd", False), ("ee ff.", False)]),
        ("non-exact", [0, 12, 18, 30, 40, 48], [("one. aa bb cc.", False), ("dd ee ff.", False)]),
    ],
)
def test_only_exact_windows_split_sentences(segmentation, expected_boundaries, expected_examples):
    layout = WindowLayout(10, segmentation)
    assert layout.compute_boundaries(BOUNDARY_SENTENCES, 48).tolist() == expected_boundaries
    episode = CorpusEpisode("e", "s", "en", 48, BOUNDARY_SENTENCES, [], [])
    assert list(windowed.iter_labelled_windows(episode, layout)) == [*expected_examples, ("end.", False)]


def test_window_target_is_majority_label():
    sentences = [TimedText(start, start + 2, str(start)) for start in range(0, 30, 2)]
    labels = [CorpusLabel(2, 6, "host"), CorpusLabel(11, 14, "self")]
    examples = windowed.iter_labelled_windows(
        CorpusEpisode("e", "s", "en", 30, sentences, labels, []), WindowLayout(10, "exact")
    )
    assert list(examples) == [("0 2 4 6 8", True), ("10 12 14 16 18", False)]
    assert compute_covered_seconds(np.array([0, 10, 20.0]), [Span(8, 13), Span(12, 14), Span(19, 25)]).tolist() == [
        2,
        5,
    ]


def test_sentence_is_scored_when_its_window_ends():
    scorer = WindowScorer(len, WindowLayout(10, "exact"), LanguageTracker(lambda word: [0]))
    assert (scorer.add_sentences(BOUNDARY_SENTENCES[:1], 6), scorer.first_pending_sentence) == (
        [],
        BOUNDARY_SENTENCES[0],
    )
    assert [s.log_odds[1] for s in scorer.add_sentences(BOUNDARY_SENTENCES[1:2], 12)] == [len("one. aa bb")] * 2
    assert [s.log_odds[1] for s in scorer.add_sentences(BOUNDARY_SENTENCES[2:], 49)] == [len("ee ff.")]
    assert [s.log_odds[1] for s in scorer.add_sentences([])] == [len("end.")]


@pytest.mark.parametrize("layout", [WindowLayout(10, "exact"), WindowLayout(40, "non-exact")])
def test_scores_are_independent_of_batching_and_resumption(bayes_directory, layout):
    model = load_model(bayes_directory)
    model.window_layout = layout

    def score_batches(sentences, *resume_state):
        passages = [Passage(sentence.end, [sentence]) for sentence in sentences]
        return list(iter_evidence_batches(model, passages, make_fixed_calibration(0.5), *resume_state))

    expected_sentences, batches = model.create_scorer().add_sentences(SENTENCES), score_batches(SENTENCES)
    assert [s for batch in batches for s in batch.sentences] == expected_sentences
    assert all(s.end - batch.until < layout.seconds + 20 for s, batch in zip(SENTENCES, batches, strict=False))
    scored_count = sum(len(batch.sentences) for batch in batches[:15])
    resumed_batches = score_batches(SENTENCES[scored_count:], batches[14].until, SENTENCES[:scored_count])
    assert (
        scored_count and [s for batch in resumed_batches for s in batch.sentences] == expected_sentences[scored_count:]
    )


def test_scorer_detects_non_english_sentences(bayes_directory):
    german_text = "Diese Folge wird unterstützt von unserem Werbepartner, bei dem ihr heute zwanzig Prozent spart."
    scored_sentences = (
        load_model(bayes_directory)
        .create_scorer()
        .add_sentences([TimedText(t, t + 5, german_text) for t in range(0, 30, 5)])
    )
    assert {s.language for s in scored_sentences} == {"de"}


def test_naive_bayes_matches_scikit_learn_predictions(tmp_path):
    rng, words = Random(0), ["the", "promo", "Code", "free", "senate", "vote", "rain"]
    texts = [" ".join(rng.choices(words, k=6)) for _ in range(60)]
    targets = np.array([text.count("promo") > text.count("vote") for text in texts], np.float32)
    windowed.fit_bayes(texts, targets, tmp_path)
    word_counts = CountVectorizer(stop_words="english").fit_transform(texts)
    predictions = [log_odds > 0 for log_odds in map(BayesClassifier(tmp_path / "bayes.json"), texts)]
    assert predictions == MultinomialNB().fit(word_counts, targets).predict(word_counts).tolist()
    assert 0 < sum(predictions) < 60


def test_window_classifier_evaluates_calibrates_and_runs_without_torch(corpus_path, bayes_directory, tmp_path):
    directory = shutil.copytree(bayes_directory, tmp_path / "bayes")
    matched_metrics, mismatched_metrics = (
        run_evaluation(corpus_path, "--tagger", directory, "--inference-window", seconds) for seconds in (10, 120)
    )
    assert float(matched_metrics["F1-macro, 10 s exact"]) > 0.8 > float(mismatched_metrics["F1-macro, 10 s exact"])

    initial_version = load_model(directory).compute_version()
    assert "at least" in invoke_command("calibrate", corpus_path, "--tagger", directory).stdout
    assert load_model(directory).compute_version() != initial_version
    python_code = "import sys; sys.modules['torch'] = sys.modules['sklearn'] = None; import skipcast.__main__"
    detect_arguments = ["detect", "--json", "--tagger", directory, EPISODE_PATH.with_suffix(".json")]
    ads = json.loads(subprocess.check_output([sys.executable, "-c", python_code, *detect_arguments]))["ads"]
    assert [any(ad["start"] < time < ad["end"] for ad in ads) for time in (50, 90)] == [False, True]


def test_exported_radia_classifies_sentences_and_truncates_long_input(radia_directory):
    model = load_model(radia_directory)
    assert [model.create_scorer().add_sentences(SENTENCES)[i].log_odds[1] > 0 for i in (9, 18)] == [False, True]
    [long_sentence] = model.create_scorer().add_sentences([TimedText(0, 1, "word " * 2000)])
    assert math.isfinite(long_sentence.log_odds[1])


def test_worker_cuts_ads_with_radia_model(radia_directory, host, tmp_path):
    mp3 = EPISODE_PATH.read_bytes()
    with run_server_process(tmp_path, environment={"SKIPCAST_TAGGER": str(radia_directory)}) as proxy:
        proxy.wait_for_workers()
        episode = proxy.subscribe_and_get_newest(host.publish_feed(mp3))
        result = proxy.wait_for_status(episode, "ready", 120)
        cuts = [(ad["start"], ad["end"]) for ad in result["ads"] if ad["cut"]]
        assert [any(start < time < end for start, end in cuts) for time in (50, 90)] == [False, True]
        # The tagger would classify the second ad as `host`.
        assert {ad["kind"] for ad in result["ads"]} == {"spot"}
        assert_cuts_applied(proxy.request_audio(episode).content, mp3, cuts, EPISODE_SAMPLE_RATE)


def test_padding_does_not_change_window_log_odds(base_directory):
    network = radia.RadiaNetwork(str(base_directory), None).eval()
    tokens = Tokenizer.from_file(str(base_directory / "tokenizer.json")).encode("Use our code.").ids
    padded_log_odds = network(torch.tensor([tokens + [1] * 9])).item()
    assert network(torch.tensor([tokens])).item() == pytest.approx(padded_log_odds, abs=1e-5)
    with pytest.raises(ModelError, match="only 2 layers"):
        radia.RadiaNetwork(str(base_directory), 3)


def test_source_option_filters_episodes(corpus_path, bayes_directory, tmp_path, caplog):
    caplog.set_level("INFO")
    invoke_command("train", corpus_path, "-o", tmp_path, "--model", "bayes", "--source", "radio")
    assert "of 1 episodes" in caplog.text
    row_names = run_evaluation(corpus_path, "--tagger", tmp_path, "--source", "a/podcasts").keys()
    assert row_names & {"one", "two", "three"} == {"one"}
    with pytest.raises(SkipcastError, match=r"source tv\. Known sources: a/podcasts, radio"):
        invoke_command("evaluate", corpus_path, "--source", "tv")


def test_rejects_invalid_options_and_model_files(corpus_path, bayes_directory, tmp_path):
    for arguments, message in [
        (["train", corpus_path, "-o", bayes_directory], "contains a different model type"),
        (["train", corpus_path, "-o", tmp_path, "--model", "svm"], "is trained on directories of labelled audio"),
        (["train", corpus_path, "-o", tmp_path, "--model", "bayes", "--window", 120], "both ad and show windows"),
        (["evaluate", corpus_path, "--inference-window", 20], "applies only with a RadIA or Bayes model"),
        (["evaluate", corpus_path, "--tagger", bayes_directory, "--skim"], "needs the full transcript"),
    ]:
        with pytest.raises(SkipcastError, match=message):
            invoke_command(*arguments)
    shutil.copy(bayes_directory / "windowed.json", tmp_path)
    with pytest.raises(ModelError, match=r"is missing bayes\.json"):
        load_model(tmp_path)
    (tmp_path / "bayes.json").write_text("{")
    with pytest.raises(ModelError, match="cannot be read"):
        load_model(tmp_path)
