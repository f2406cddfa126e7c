"""Compare input modalities for the local and superlocal networks and the SVM, on rendered episodes.

python -m benchmarks.modalities CACHE RENDERED.mp3...

Each show is held out in turn. Sentences come from the scripts, so the text has no transcription errors.
"""

import argparse
import json
import time
from pathlib import Path
from typing import get_args

from skipcast.cli.training.train import DEFAULT_CONTEXT_SENTENCES
from skipcast.core.sentences import Passage, TimedText
from skipcast.core.settings import Settings
from skipcast.formats.labels import AudioLabel
from skipcast.models.experimental.multimodal.embedding import Modality, WhisperMiniLMEmbedder
from skipcast.models.experimental.multimodal.spectral import SpectralEmbedder
from skipcast.models.speech import Recogniser
from skipcast.training.evaluation.metrics import compute_metrics
from skipcast.training.experiments.multimodal.dataset import LabelledRecording
from skipcast.training.experiments.multimodal.examples import build_example
from skipcast.training.experiments.multimodal.training import MultimodalConfig, cross_validate
from skipcast.training.experiments.multimodal.validation import assign_folds


def load_script(path: Path) -> tuple[LabelledRecording, Passage]:
    script = json.loads(path.with_suffix(".json").read_bytes())
    labels = [AudioLabel(ad["start"], ad["end"], "neither" if ad["kind"] == "self" else "ad") for ad in script["ads"]]
    sentences = [TimedText(segment["start"], segment["end"], segment["text"]) for segment in script["segments"]]
    return LabelledRecording(path, Path(script["show"]), labels), Passage(script["duration"], sentences)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare the multimodal classifiers on rendered episodes.")
    parser.add_argument("cache", type=Path, help="embedding cache directory; use an empty one to measure speed")
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--svm", action="store_true", help="measure the SVM instead of the networks")
    args = parser.parse_args()
    embedder = SpectralEmbedder() if args.svm else WhisperMiniLMEmbedder(Recogniser("tiny", Settings().cache, "cpu"))
    episodes = list(map(load_script, args.files))
    fold_split = assign_folds([recording for recording, _ in episodes])
    for modality in ["audio"] if args.svm else get_args(Modality):
        start_time = time.process_time()
        examples = [build_example(*episode, embedder, modality, args.cache) for episode in episodes]
        realtime_factor = sum(example.duration for example in examples) / (time.process_time() - start_time)
        ad_segment_count, show_segment_count = (
            sum((example.targets == target).sum() for example in examples) for target in (1, 0)
        )
        speed_suffix = "" if modality == "both" else f"; {realtime_factor:.0f} s embedded per CPU second"
        print(f"{modality}: {ad_segment_count} ad segments, {show_segment_count} show segments{speed_suffix}")
        network_configs = {
            "local": MultimodalConfig(modality=modality),
            "superlocal": MultimodalConfig(modality=modality, context_size=DEFAULT_CONTEXT_SENTENCES),
        }
        for network_name, config in (
            {"svm": MultimodalConfig("spectral", modality=modality)} if args.svm else network_configs
        ).items():
            validation = cross_validate(examples, fold_split, config)
            cut_metrics = compute_metrics(validation.evaluate_cuts(0.0))
            metrics = validation.compute_metrics(0.0) | {
                f"cuts' {metric}": cut_metrics[metric] for metric in ("recall", "show lost (s/h)")
            }
            print(f"  {network_name}:", ", ".join(f"{name} {value:.3f}" for name, value in metrics.items()))
            print("    calibration:", *(tuple(point) for point in validation.estimate_calibration().curve))


if __name__ == "__main__":
    main()
