"""End-to-end detection speed and accuracy against a transcription-only baseline, on rendered episodes.

python -m benchmarks.speed RENDERED.mp3...
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from faster_whisper import BatchedInferencePipeline, WhisperModel

from skipcast.audio.media import decode_audio
from skipcast.cli.detector import Detector
from skipcast.core.cpus import get_cpu_count
from skipcast.core.result import Result
from skipcast.core.sentences import TimedText
from skipcast.core.settings import Settings
from skipcast.models.speech.weights import ensure_model_directory
from skipcast.training.data.corpus import CorpusEpisode, CorpusLabel
from skipcast.training.evaluation.metrics import EpisodeCounts, compute_metrics, evaluate_episode

WARM_UP_MP3 = Path(__file__).parents[1] / "tests/fixtures/episode.mp3"
METRIC_NAMES = ("F1", "precision", "recall", "show lost (s/h)", "median edge error (s)")


def time_baseline(path: Path, settings: Settings) -> float:
    """Return the seconds to transcribe `path`: faster-whisper tiny, int8, batched, beam 5, word timestamps, VAD."""
    model_directory = ensure_model_directory("tiny", settings.cache)
    model = BatchedInferencePipeline(
        WhisperModel(str(model_directory), "cpu", compute_type="int8", cpu_threads=get_cpu_count())
    )
    samples = np.concatenate(list(decode_audio([path.read_bytes()])))
    start_time = time.perf_counter()
    segments, _ = model.transcribe(samples, beam_size=5, word_timestamps=True, vad_filter=True)
    list(segments)
    return time.perf_counter() - start_time


def score_result(script_path: Path, result: Result) -> EpisodeCounts:
    """Score `result` against the ground-truth ad spans in `script_path`, including background music."""
    script = json.loads(script_path.read_bytes())
    ad_segments = [TimedText(ad["start"], ad["end"], "") for ad in script["ads"]]
    labels = [CorpusLabel(index, index, ad["kind"]) for index, ad in enumerate(script["ads"])]
    return evaluate_episode(
        CorpusEpisode(script["id"], script["show"], "en", script["duration"], ad_segments, labels, []), result.ads
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time and score end-to-end detection on rendered episodes.")
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--only", nargs="+", default=["baseline", "skim", "thorough"], metavar="VARIANT")
    args, settings = parser.parse_args(), Settings(device="cpu")
    episode_counts = defaultdict[str, list[EpisodeCounts]](list)
    for path in args.files:
        script_path = path.with_suffix(".json")
        duration = json.loads(script_path.read_bytes())["duration"]
        episode_counts["script"].append(
            score_result(script_path, Detector(settings, True, False).detect_ads(script_path))
        )
        elapsed_seconds = {"baseline": time_baseline(path, settings)} if "baseline" in args.only else {}
        for mode in [mode for mode in ("skim", "thorough") if mode in args.only]:
            detector = Detector(settings, thorough=mode == "thorough", other_languages=False)
            detector.detect_ads(WARM_UP_MP3)
            start_time = time.perf_counter()
            result = detector.detect_ads(path)
            elapsed_seconds[mode] = time.perf_counter() - start_time
            episode_counts[mode].append(score_result(script_path, result))
        for variant, seconds in elapsed_seconds.items():
            ratio_suffix = (
                f", {elapsed_seconds['baseline'] / seconds:.2f} times the baseline"
                if "baseline" in elapsed_seconds
                else ""
            )
            print(f"{path.stem}, {variant}: {seconds:.1f} s, {duration / seconds:.0f} times real time{ratio_suffix}")
    for variant, variant_counts in episode_counts.items():
        print(
            f"{variant}:",
            ", ".join(
                f"{metric_name} {compute_metrics(variant_counts)[metric_name]:.3f}" for metric_name in METRIC_NAMES
            ),
        )


if __name__ == "__main__":
    main()
