"""Ablation of the evidence sources against a text-only baseline, on rendered episodes.

    python -m benchmarks.ablation RENDERED.mp3... [--skim] [--cache DIRECTORY] [--noise DB]

Sentences, splice points and matches are detected in the audio. The app's stored data is simulated from the true
ad times: every second paid ad is a stored spot, fingerprinted from a copy at another loudness, format and
offset, and the host has an exact marker for every spot and promo. The repeats and markers rows therefore measure the
benefit of stored data, not its availability in production. A rendered file contains no encoder changes.
"""

import argparse
import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from benchmarks.repeats import fingerprint_samples, reencode_randomly, split_blocks
from benchmarks.speed import score_result
from skipcast.audio.media.decoding import SAMPLE_RATE, Samples, decode_audio
from skipcast.core.evidence import PAID_KINDS, EvidenceBatch, FingerprintChunk
from skipcast.core.fingerprint import slice_fingerprint
from skipcast.core.result import Result
from skipcast.core.sentences import Passage
from skipcast.core.settings import Settings
from skipcast.core.spans import Span
from skipcast.detection.decoder import Decoder, Policy
from skipcast.detection.overrides import Override
from skipcast.detection.repeat_overrides import MIN_RECORDING_SECONDS, merge_matches, transfer_override
from skipcast.models.evidence_stream import iter_evidence_batches
from skipcast.models.fingerprints import FingerprintIndex, add_matches
from skipcast.models.pipeline import THOROUGH_LOOKAHEAD_SECONDS, AnalysisPipeline
from skipcast.models.speech import transcribe_stream
from skipcast.models.splices import SplicePointDetector
from skipcast.training.evaluation.metrics import EpisodeCounts, compute_metrics

METRIC_FORMATS = {"F1": ".3f", "show lost (s/h)": ".1f", "ads left (s/h)": ".1f", "median edge error (s)": ".2f"}
MARGIN_SECONDS = 1.013  # Padding around the stored copy of a spot; deliberately not a whole number of ticks.
TRANSCRIPT_ADAPTER = TypeAdapter(list[Passage])


def analyse_cached_transcript(mp3: bytes, pipeline: AnalysisPipeline, cache_directory: Path) -> list[EvidenceBatch]:
    """Return the text evidence for `mp3`. Only the transcript is cached, so the cache is tagger-independent."""
    cache_path = cache_directory / f"{hashlib.sha256(pipeline.recogniser.name.encode() + mp3).hexdigest()}.json"
    if not cache_path.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        cache_path.write_bytes(
            TRANSCRIPT_ADAPTER.dump_json(list(transcribe_stream(pipeline.recogniser, decode_audio([mp3]))))
        )
    passages = TRANSCRIPT_ADAPTER.validate_json(cache_path.read_bytes())
    return list(
        iter_evidence_batches(
            pipeline.tagger,
            passages,
            pipeline.tagger.load_calibration("thorough"),
            extra_lookahead_seconds=THOROUGH_LOOKAHEAD_SECONDS,
        )
    )


def analyse_skim_text(mp3: bytes, pipeline: AnalysisPipeline) -> list[EvidenceBatch]:
    return [
        batch.model_copy(update={"splice_points": [], "fingerprint": None})
        for batch in pipeline.analyse_audio([mp3], "skim")
    ]


def add_audio_evidence(text_batches: Sequence[EvidenceBatch], samples: Samples, noise_db: float) -> list[EvidenceBatch]:
    """Return `text_batches` plus the fingerprint and splice points of `samples`, with white noise at `noise_db`."""
    splice_detector, rng = SplicePointDetector(), np.random.default_rng(0)
    for block in split_blocks(samples, 2):
        splice_detector.add_samples(block + 10 ** (noise_db / 20) * rng.standard_normal(len(block), np.float32))
    batches = [
        batch.model_copy(
            update={"splice_points": splice_detector.pop_splice_points(math.inf if batch.is_final else batch.until)}
        )
        for batch in text_batches
    ]
    batches[0].fingerprint = FingerprintChunk(first_tick=0, words=fingerprint_samples(samples))
    return batches


def fingerprint_reencoded_ad(samples: Samples, ad: Span) -> bytes:
    """Return the fingerprint of span `ad` of `samples` after re-encoding, to simulate a copy in another episode."""
    start = max(0, ad.start - MARGIN_SECONDS)
    reencoded_samples, delay_seconds = reencode_randomly(
        samples[round(start * SAMPLE_RATE) : round((ad.end + MARGIN_SECONDS) * SAMPLE_RATE)]
    )
    return slice_fingerprint(fingerprint_samples(reencoded_samples), ad.add_offset(delay_seconds - start))


def iter_ablation_results(
    script_path: Path, batches: list[EvidenceBatch], samples: Samples, policy: Policy
) -> Iterator[tuple[str, Result]]:
    """Yield a label and a result for each evidence source, added cumulatively."""
    ads = json.loads(script_path.read_bytes())["ads"]
    paid_ads = [
        Override.from_ad(Span(ad["start"], ad["end"]), ad["kind"], "repeat") for ad in ads if ad["kind"] in PAID_KINDS
    ]
    yield "Text", Decoder(policy, (batch.model_copy(update={"splice_points": []}) for batch in batches)).get_result()
    yield "+ splice points", Decoder(policy, batches).get_result()

    spots, index = [spot for spot in paid_ads[1::2] if spot.span.duration >= MIN_RECORDING_SECONDS], FingerprintIndex()
    index.update_recordings(
        {spot_id: fingerprint_reencoded_ad(samples, spot.span) for spot_id, spot in enumerate(spots)}, keep_ids=()
    )
    decoder, repeat_overrides = Decoder(policy, add_matches(batches, index)), []
    for match in merge_matches(decoder.matches):
        repeat_overrides += transfer_override(spots[match.recording_id], spots[match.recording_id].span, match)
    decoder.set_overrides(repeat_overrides)
    yield "+ repeats", decoder.get_result()

    decoder.set_overrides(
        repeat_overrides + [Override.from_ad(ad.span, "spot", "marker") for ad in paid_ads if ad.kind != "host"]
    )
    yield "+ markers", decoder.get_result()


def main() -> None:
    settings = Settings(device="cpu")
    parser = argparse.ArgumentParser(description="Score rendered episodes with cumulative evidence sources.")
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--skim", action="store_true", help="use skim mode, which is never cached")
    parser.add_argument("--cache", type=Path, default=settings.cache / "ablation", help="transcript cache directory")
    parser.add_argument(
        "--noise", type=float, default=-math.inf, metavar="DB", help="white noise level; speech is at -23"
    )
    args, pipeline = parser.parse_args(), AnalysisPipeline(settings)
    episode_counts = defaultdict[str, list[EpisodeCounts]](list)
    for path in args.files:
        mp3, script_path = path.read_bytes(), path.with_suffix(".json")
        text_batches = (
            analyse_skim_text(mp3, pipeline) if args.skim else analyse_cached_transcript(mp3, pipeline, args.cache)
        )
        samples = np.concatenate(list(decode_audio([mp3])))
        batches = add_audio_evidence(text_batches, samples, args.noise)
        for variant, result in iter_ablation_results(script_path, batches, samples, Policy(settings.mtbfp)):
            episode_counts[variant].append(score_result(script_path, result))
    print("| Evidence", *METRIC_FORMATS, "edges within 0.5 s |", sep=" | ")
    for variant, variant_counts in episode_counts.items():
        edge_errors = [error for counts in variant_counts for error in counts.boundary_errors]
        cells = (
            format(compute_metrics(variant_counts)[metric_name], format_spec)
            for metric_name, format_spec in METRIC_FORMATS.items()
        )
        print(
            f"| {variant}", *cells, f"{sum(error <= 0.5 for error in edge_errors)} of {len(edge_errors)} |", sep=" | "
        )


if __name__ == "__main__":
    main()
