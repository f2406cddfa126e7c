import json
import shutil

import numpy as np
import pytest
from faster_whisper.feature_extractor import FeatureExtractor

from skipcast.audio.media import SAMPLE_RATE
from skipcast.core.errors import ModelError
from skipcast.models.speech import Recogniser
from skipcast.models.speech.features import compute_log_mel
from skipcast.models.speech.recogniser import ClipTranscript
from skipcast.models.speech.whisper import Whisper


def test_word_times_are_relative_to_clip(recogniser, speech_samples):
    transcript, silent_transcript = recogniser.transcribe_clips(
        [speech_samples[: 3 * SAMPLE_RATE], np.zeros(SAMPLE_RATE, np.float32)]
    )
    assert transcript.language == "en"
    assert [word.text for word in transcript.words[1:5]] == ["of", "paying", "too", "much"]
    assert all(0 <= word.start <= word.end <= 3 for word in transcript.words)
    assert silent_transcript == ClipTranscript("en", [])


def test_switches_to_detected_language(recogniser, speech_samples):
    assert recogniser.transcribe_clips([speech_samples[: 8 * SAMPLE_RATE]], language="de")[0].language == "en"


def test_misdetection_does_not_switch_language(recogniser, speech_samples, monkeypatch):
    monkeypatch.setattr(Whisper, "detect_languages", lambda *_: [("cy", 0.99)])
    assert recogniser.transcribe_clips([speech_samples[: 8 * SAMPLE_RATE]])[0].language == "en"


def test_rejects_clip_longer_than_30_seconds(recogniser, speech_samples):
    with pytest.raises(ValueError, match="30 s"):
        recogniser.transcribe_clips([speech_samples])


def test_directory_without_model_raises_model_error(tmp_path):
    with pytest.raises(ModelError, match="Could not run"):
        Recogniser(str(tmp_path), tmp_path, "cpu")


def test_features_match_faster_whisper(speech_samples):
    extractor = FeatureExtractor()
    clip = speech_samples[: 5 * SAMPLE_RATE]
    expected_features = extractor(np.pad(clip, (0, 25 * SAMPLE_RATE)), padding=0)
    assert np.allclose(compute_log_mel(clip, extractor.mel_filters)[:, 2:], expected_features[:, 2:], atol=1e-3)


def test_invalid_alignment_heads_fail_at_load_time(recogniser, cache_dir, tmp_path):
    model_directory = shutil.copytree(cache_dir / "whisper-tiny", tmp_path / "model")
    config_path = model_directory / "config.json"
    config_path.write_text(json.dumps(json.loads(config_path.read_text()) | {"alignment_heads": [[9, 2]]}))
    with pytest.raises(ModelError, match="alignment layer 9"):
        Recogniser(str(model_directory), tmp_path, "cpu")


def test_reads_mel_count_from_model(recogniser, cache_dir, speech_samples, tmp_path):
    model_directory = shutil.copytree(cache_dir / "whisper-tiny", tmp_path / "model")
    (model_directory / "preprocessor_config.json").write_text('{"feature_size": 128}')
    clips = [speech_samples[: 3 * SAMPLE_RATE]]
    assert Recogniser(str(model_directory), tmp_path, "cpu").transcribe_clips(clips) == recogniser.transcribe_clips(
        clips
    )


def test_halves_batch_on_out_of_memory(cache_dir, speech_samples, monkeypatch):
    recogniser, original_encode, batch_sizes = Recogniser("tiny", cache_dir, "cpu"), Whisper.encode_clips, []

    def encode_single_clip_or_raise(self, clips, *args, **kwargs):
        batch_sizes.append(len(clips))
        if len(clips) > 1:
            raise RuntimeError("CUDA failed with error out of memory")
        return original_encode(self, clips, *args, **kwargs)

    monkeypatch.setattr(Whisper, original_encode.__name__, encode_single_clip_or_raise)
    clips = [speech_samples[: 3 * SAMPLE_RATE]] * recogniser.batch_size
    assert [transcript.words[2].text for transcript in recogniser.transcribe_clips(clips)] == ["paying"] * len(clips)
    assert max(batch_sizes) > 1
    batch_sizes.clear()
    recogniser.transcribe_clips(clips)
    assert batch_sizes == [1] * len(clips)
