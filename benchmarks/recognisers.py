"""Evaluate text models on RadIA's windows, for rendered episodes transcribed by each Whisper model size.

python -m benchmarks.recognisers CACHE RENDERED.mp3 [--tagger DIR...] [--whisper SIZE...]

The bundled tagger is always included. Transcripts are cached in CACHE, and reused by later runs.
"""

import argparse
import hashlib
import json
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from skipcast.audio.media import SAMPLE_RATE, decode_audio
from skipcast.core.sentences import TimedText
from skipcast.core.settings import Settings
from skipcast.models.evidence_stream import load_model
from skipcast.models.experimental.windowed.model import WindowedModel
from skipcast.models.experimental.windowed.windows import WindowLayout
from skipcast.models.speech import Recogniser, transcribe_stream
from skipcast.training.data.corpus import CorpusEpisode, CorpusLabel
from skipcast.training.evaluation.window_metrics import compute_confusions, compute_f1_macro

SENTENCES_ADAPTER = TypeAdapter(list[TimedText])


def load_script(path: Path) -> CorpusEpisode:
    script = json.loads(path.with_suffix(".json").read_bytes())
    sentences = [TimedText(segment["start"], segment["end"], segment["text"]) for segment in script["segments"]]
    ads = [CorpusLabel(ad["first"], ad["last"], ad["kind"]) for ad in script["ads"]]
    return CorpusEpisode(script["id"], script["show"], "en", script["duration"], sentences, ads, [])


def transcribe_file_cached(
    path: Path, whisper_size: str, window_layout: WindowLayout, cache_directory: Path
) -> list[TimedText]:
    """Return the sentences of `path`. Exact windows are split first and transcribed separately, as in RadIA."""
    is_exact = window_layout.segmentation == "exact"
    digest = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
    cache_path = (
        cache_directory / f"{path.stem} {digest}, {whisper_size}, {window_layout if is_exact else 'whole'}.json"
    )
    if not cache_path.exists():
        recogniser = Recogniser(whisper_size, Settings().cache, "cpu")
        samples = np.concatenate(list(decode_audio([path.read_bytes()])))
        chunk_sample_count = window_layout.seconds * SAMPLE_RATE if is_exact else len(samples)
        passage_streams = (
            transcribe_stream(recogniser, [samples[offset : offset + chunk_sample_count]], offset / SAMPLE_RATE)
            for offset in range(0, len(samples), chunk_sample_count)
        )
        cache_path.write_bytes(
            SENTENCES_ADAPTER.dump_json(
                [sentence for stream in passage_streams for passage in stream for sentence in passage.sentences]
            )
        )
    return SENTENCES_ADAPTER.validate_json(cache_path.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare text models across sizes of Whisper.")
    parser.add_argument("cache", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--tagger", type=Path, nargs="+", default=[], metavar="DIR")
    parser.add_argument("--whisper", nargs="+", default=["tiny", "base", "small"], metavar="SIZE")
    parser.add_argument("--window", type=int, choices=[10, 20, 40], default=40)
    parser.add_argument("--segmentation", choices=["exact", "non-exact"], default="exact")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    window_layout = WindowLayout(args.window, args.segmentation)
    models = {str(model_directory or "tagger"): load_model(model_directory) for model_directory in [None, *args.tagger]}
    episodes = list(map(load_script, args.files))
    for whisper_size in ["script", *args.whisper]:
        transcripts = [
            episode.sentences
            if whisper_size == "script"
            else transcribe_file_cached(path, whisper_size, window_layout, args.cache)
            for path, episode in zip(args.files, episodes, strict=True)
        ]
        for model_name, model in models.items():
            if isinstance(model, WindowedModel):
                model.window_layout = window_layout
            episode_confusions = [
                compute_confusions(episode, model.create_scorer().add_sentences(sentences))
                for episode, sentences in zip(episodes, transcripts, strict=True)
            ]
            f1, f1_ceiling = (
                compute_f1_macro([confusions[f"{metric}, {window_layout}"] for confusions in episode_confusions])
                for metric in ("F1-macro", "ceiling")
            )
            print(f"{whisper_size}, {model_name}: F1-macro {f1:.3f}, ceiling {f1_ceiling:.3f}", flush=True)


if __name__ == "__main__":
    main()
