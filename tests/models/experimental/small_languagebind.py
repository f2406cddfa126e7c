"""Trains and serves with the real LanguageBind library and small random weights. Prints the results as JSON."""

import copy
import json
import string
import sys
from pathlib import Path
from types import SimpleNamespace

import torch

from skipcast.audio.media import SAMPLE_RATE, decode_audio
from skipcast.core.evidence import EvidenceBatch
from skipcast.core.sentences import Passage
from skipcast.models.experimental.multimodal import MultimodalStage
from skipcast.models.experimental.multimodal.classifier import MultimodalClassifier, MultimodalMetadata
from skipcast.models.experimental.multimodal.languagebind import LanguageBindEmbedder, import_audio_modules
from skipcast.models.speech.audio_buffer import AudioBuffer
from skipcast.training.experiments.multimodal import dataset
from skipcast.training.experiments.multimodal.examples import build_example
from skipcast.training.experiments.multimodal.training import MultimodalConfig
from tests.audio_fixtures import make_modulated_tone
from tests.jingles import make_jingle_episode, write_labelled_dataset
from tests.scripted_worker import CALIBRATION

EMPTY_TRANSCRIPT = Passage(30, [])  # Other tests cover transcription.


def save_random_model(output_directory):
    model_module, tokenizer_module, _ = import_audio_modules()
    output_directory.mkdir()
    letter_tokens = [letter + suffix for letter in string.ascii_lowercase for suffix in ("", "</w>")]
    tokens = [*letter_tokens, "<|startoftext|>", "<|endoftext|>"]
    (output_directory / "vocab.json").write_text(json.dumps({token: token_id for token_id, token in enumerate(tokens)}))
    (output_directory / "merges.txt").write_text("#version: 0.2\n")
    tokenizer_module.LanguageBindAudioTokenizer(
        output_directory / "vocab.json", output_directory / "merges.txt"
    ).save_pretrained(output_directory)
    size_options = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    audio_options = {"patch_size": 14, "num_mel_bins": 56, "target_length": 140, "audio_mean": -4.3, "audio_std": 4.6}
    torch.manual_seed(0)
    config = model_module.LanguageBindAudioConfig(
        size_options | {"vocab_size": len(tokens)}, size_options | audio_options, 24
    )
    model_module.LanguageBindAudio(copy.deepcopy(config)).save_pretrained(output_directory)
    config.save_pretrained(output_directory)  # A model saves a modified configuration that fails to load.
    return str(output_directory)


def train_and_detect_ads(embedder, output_directory):
    recordings = dataset.find_recordings([write_labelled_dataset(output_directory / "set")])
    network = MultimodalConfig().fit_network(
        [build_example(recording, EMPTY_TRANSCRIPT, embedder, "both", output_directory) for recording in recordings]
    )
    metadata = MultimodalMetadata(
        embedding="languagebind", base=embedder.name, modality="both", threshold=0, calibration=None
    )
    MultimodalClassifier(metadata, network).save_weights(output_directory)
    buffer = AudioBuffer(decode_audio([make_jingle_episode(2)[0]]))
    batch = EvidenceBatch(until=30, sentences=[], calibration=CALIBRATION, is_final=True)
    stage = MultimodalStage(output_directory, SimpleNamespace(on_gpu=False))
    [output_batch] = stage.add_detections([batch], lambda span: buffer.read_samples(span.start, span.duration))
    return [detection[:2] for detection in output_batch.detections]


if __name__ == "__main__":
    output_directory = Path(sys.argv[1])
    base_model = save_random_model(output_directory / "base")
    embedder, long_clip = LanguageBindEmbedder(base_model, on_gpu=False), make_modulated_tone(9, SAMPLE_RATE)
    short_clip = long_clip[:SAMPLE_RATE]
    expected_features = embedder._model.get_image_features(
        embedder._processor.transform((torch.tensor(short_clip[None]), SAMPLE_RATE))[None]
    )
    results = {
        "long": [
            embedder.embed_audio(long_clip).tolist(),
            LanguageBindEmbedder(base_model, on_gpu=False).embed_audio(long_clip).tolist(),
        ],
        "short": [
            embedder.embed_audio(short_clip).tolist(),
            (expected_features[0] / expected_features.norm()).tolist(),
        ],
        "texts": [embedder.embed_text(text).tolist() for text in ("buy now", "hello " * 200)],
        "detections": train_and_detect_ads(embedder, output_directory),
    }
    print(json.dumps(results))
