import shutil
from dataclasses import replace

import numpy as np
import pytest

from skipcast.audio.media import SAMPLE_RATE, decode_audio
from skipcast.core.errors import AudioError, ModelError, TranscriptError
from skipcast.core.evidence import EvidenceBatch, FingerprintMatch, SplicePoint
from skipcast.core.sentences import Passage
from skipcast.core.settings import Settings
from skipcast.formats.labels import AudioLabel
from skipcast.models.experimental.multimodal import MultimodalStage
from skipcast.models.experimental.multimodal.classifier import MultimodalClassifier
from skipcast.models.experimental.multimodal.detections import DetectionBuilder
from skipcast.models.experimental.multimodal.embedding import WhisperMiniLMEmbedder
from skipcast.models.speech import Recogniser
from skipcast.training.experiments.multimodal.dataset import LabelledRecording
from skipcast.training.experiments.multimodal.examples import build_example
from skipcast.training.experiments.multimodal.training import MultimodalConfig, train_classifier
from tests.audio_fixtures import encode_audio, make_modulated_tone
from tests.jingles import make_jingle_episode, write_labelled_dataset
from tests.scripted_worker import CALIBRATION, make_scored_sentence

NETWORK_CONFIG = MultimodalConfig(modality="audio", context_size=2)
SVM_CONFIG = MultimodalConfig("spectral", modality="audio")
SENTENCES = [make_scored_sentence(*times) for times in [(0.3, 2.1), (2.7, 8.5), (20.8, 25.3), (26.1, 33.1)]]
DURATION_SECONDS = 33.4


@pytest.fixture(scope="module")
def recogniser():
    return Recogniser("tiny", Settings().cache, "cpu")


@pytest.fixture(scope="module")
def training_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("multimodal")
    report = train_classifier(
        [write_labelled_dataset(directory / "set")], directory / "model", NETWORK_CONFIG, Settings(device="cpu")
    )
    assert "The model cuts nothing at an MTBFP of 120 minutes" in report
    return directory


def run_classifier(stage, batch_seconds):
    """Run `stage` on the third episode in batches of `batch_seconds`. Assert that no discarded audio is read."""
    samples, output_batches, input_batches = np.concatenate(list(decode_audio([make_jingle_episode(2)[0]]))), [], []
    for start in np.arange(0, DURATION_SECONDS, batch_seconds):
        end = min(start + batch_seconds, DURATION_SECONDS)
        input_batches.append(
            EvidenceBatch(
                until=end,
                sentences=[sentence for sentence in SENTENCES if start <= sentence.start < end],
                splice_points=[SplicePoint(9, 1)] if start <= 9 < end else [],
                matches=[FingerprintMatch(10, 20, 1, 10)] if start <= 10 < end else [],
                calibration=CALIBRATION,
                is_final=end == DURATION_SECONDS,
            )
        )

    def read_audio(span):
        assert not output_batches or span.start >= output_batches[-1].until
        return samples[round(span.start * SAMPLE_RATE) :][: round(span.duration * SAMPLE_RATE)]

    for batch in stage.add_detections(input_batches, read_audio):
        output_batches.append(batch)
    return output_batches


def test_buffered_batches_contain_all_evidence_in_order(training_directory, recogniser):
    stage = MultimodalStage(training_directory / "model", recogniser)
    [single_batch], batches = run_classifier(stage, DURATION_SECONDS), run_classifier(stage, 2)
    [detection] = single_batch.detections
    assert (detection.start, detection.end) == pytest.approx(make_jingle_episode(2)[1], abs=0.5)
    assert 0 < detection.mtbfp < 1
    assert (single_batch.sentences, single_batch.until, batches[-1].until) == (
        SENTENCES,
        DURATION_SECONDS,
        DURATION_SECONDS,
    )
    for field_name in ("sentences", "splice_points", "matches", "detections"):
        assert (
            [item for batch in batches for item in getattr(batch, field_name)]
            == getattr(single_batch, field_name)
            != []
        )
        for previous_until, batch in zip([0, *(batch.until for batch in batches)], batches, strict=False):
            assert all(previous_until <= item[0] < batch.until for item in getattr(batch, field_name))
    assert batches[-2].until >= detection.end


def test_inference_scores_match_training_scores(training_directory, recogniser, tmp_path):
    (tmp_path / "3.mp3").write_bytes(make_jingle_episode(2)[0])
    transcript, classifier = (
        Passage(DURATION_SECONDS, SENTENCES),
        MultimodalClassifier.from_directory(training_directory / "model"),
    )
    example = build_example(
        LabelledRecording(tmp_path / "3.mp3", tmp_path, []),
        transcript,
        WhisperMiniLMEmbedder(recogniser),
        "audio",
        tmp_path,
    )
    scored_segments = zip(example.segments, classifier.network.compute_log_odds(example.vectors).tolist(), strict=True)
    [output_batch] = run_classifier(MultimodalStage(training_directory / "model", recogniser), DURATION_SECONDS)
    assert output_batch.detections == list(
        DetectionBuilder(0, classifier.metadata.calibration).add_scores(scored_segments, is_final=True)
    )


def test_svm_baseline_detects_jingle(training_directory, recogniser, tmp_path):
    shutil.copytree(training_directory / "model", tmp_path, dirs_exist_ok=True)
    train_classifier([training_directory / "set"], tmp_path, SVM_CONFIG, Settings(device="cpu"))
    [output_batch] = run_classifier(MultimodalStage(tmp_path, recogniser), DURATION_SECONDS)
    assert [detection[:2] for detection in output_batch.detections] == [
        pytest.approx(make_jingle_episode(2)[1], abs=0.5)
    ]


def test_test_set_is_scored_but_not_trained_on(training_directory, tmp_path):
    shutil.copytree(training_directory / "model/cache", tmp_path / "cache")
    test_directory = shutil.copytree(training_directory / "set/show-0", tmp_path / "other")
    start, _ = make_jingle_episode(0)[1]
    (test_directory / "episode.txt").rename(test_directory / "episode.csv").write_text(
        f"Start;End;Label\n0;{start};Ad\n"
    )
    report = train_classifier(
        [training_directory / "set"], tmp_path, SVM_CONFIG, Settings(device="cpu"), test_directory
    )
    test_report = report.partition(f"Sentences of {test_directory}")[2]
    assert ("precision: 0.000" in test_report, "recall: 0.000" in test_report) == (True, True)
    with pytest.raises(TranscriptError, match="in both the test set and the training set"):
        train_classifier(
            [training_directory / "set"], tmp_path, SVM_CONFIG, Settings(), training_directory / "set/show-0"
        )
    (test_directory / "episode.csv").write_text("")
    with pytest.raises(TranscriptError, match="contains no labelled ad"):
        train_classifier([training_directory / "set"], tmp_path, SVM_CONFIG, Settings(), test_directory)


def test_converts_labels_to_targets(recogniser, tmp_path):
    embedder, transcript, path = WhisperMiniLMEmbedder(recogniser), Passage(12, []), tmp_path / "music.wav"
    path.write_bytes(encode_audio(make_modulated_tone(12, SAMPLE_RATE), SAMPLE_RATE, "wav", "pcm_s16le"))
    labels = [AudioLabel(0, 6, "ad"), AudioLabel(3, 6, "show"), AudioLabel(6, 9, "neither")]
    for modality, expected_targets in (("both", [1, 0, np.nan, 0]), ("text", [np.nan] * 4)):
        example = build_example(LabelledRecording(path, tmp_path, labels), transcript, embedder, modality, tmp_path)
        np.testing.assert_array_equal(example.targets, expected_targets)
    with pytest.raises(TranscriptError, match="a label ends at 9000 s"):
        build_example(
            LabelledRecording(path, tmp_path, [AudioLabel(3000, 9000, "ad")]), transcript, embedder, "both", tmp_path
        )
    path.write_text("<html>")
    with pytest.raises(AudioError, match=r"music\.wav: The file is a web page"):
        build_example(LabelledRecording(path, tmp_path, []), transcript, embedder, "both", tmp_path)


def test_second_run_reuses_cache(training_directory, recogniser, tmp_path):
    shutil.copytree(training_directory / "model", tmp_path, dirs_exist_ok=True)
    cache_mtimes = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").iterdir()}
    train_classifier(
        [training_directory / "set"],
        tmp_path,
        MultimodalConfig(modality="audio", ad_share=0.6, threshold_rule="roc"),
        Settings(device="cpu"),
    )
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").iterdir()} == cache_mtimes != {}
    assert MultimodalClassifier.from_directory(tmp_path).metadata.calibration is None
    assert (
        MultimodalStage(tmp_path, recogniser).version
        != MultimodalStage(training_directory / "model", recogniser).version
    )
    assert (tmp_path / "roc.csv").read_text().splitlines()[-1].endswith(",1,1")


def test_rejects_empty_directory_and_mismatched_speech_model(training_directory, recogniser, tmp_path):
    with pytest.raises(ModelError, match="is missing or unreadable"):
        MultimodalStage(tmp_path, recogniser)
    classifier = MultimodalClassifier.from_directory(training_directory / "model")
    replace(classifier, metadata=classifier.metadata.model_copy(update={"base": "small"})).save_weights(tmp_path)
    with pytest.raises(ModelError, match="SKIPCAST_WHISPER=small"):
        MultimodalStage(tmp_path, recogniser)
