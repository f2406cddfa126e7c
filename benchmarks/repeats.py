"""Repeat detection: spot recall, boundary error, false matches, speed, and index update time and memory.

python -m benchmarks.repeats RENDERED.mp3... [--real AUDIO...] [--beds MUSIC...]

The input audio is far shorter than the index capacity, so it is augmented. The rendered speech, excluding
ads and music, is split by the minute into a stored half and a query half, which share voices but no audio.
Each half is fingerprinted at `--speeds` playback speeds 5% apart. The fingerprints are also reversed, which
simulates reversed audio, and bit-rotated, which approximates a pitch shift.
The augmented data therefore has only a few synthetic voices, and is less diverse than real podcasts.

Target spots are cut from the rendered ads, the query half, `--real` and `--beds`. Each is inserted into other
speech at any sample offset and at -20 to +3 dB, and encoded as MP3 in a format drawn at random.
"""

import argparse
import json
import time
import tracemalloc
from collections.abc import Iterable, Iterator
from itertools import count, islice, permutations, product
from pathlib import Path

import av
import numpy as np

from skipcast.audio.media.decoding import SAMPLE_RATE, Samples, decode_audio
from skipcast.core.evidence import Calibration, EvidenceBatch, FingerprintChunk, FingerprintMatch
from skipcast.core.fingerprint import TICK_SECONDS, WORD_BYTES, slice_fingerprint
from skipcast.core.spans import Span, merge_spans, subtract_spans
from skipcast.detection.overrides import Override
from skipcast.detection.repeat_overrides import MIN_COVERAGE_RATIO, merge_matches, transfer_override
from skipcast.models.fingerprints import FingerprintExtractor, FingerprintIndex, add_matches
from skipcast.models.fingerprints.extractor import Words, unpack_words
from tests.audio_fixtures import make_mp3

SPOT_TICKS, HOUR_TICKS = round(30 / TICK_SECONDS), round(3600 / TICK_SECONDS)
MP3_FORMATS = [(16000, 32), (22050, 32), (24000, 48), (32000, 64), (44100, 32), (44100, 96), (48000, 96)]
ENCODER_DELAY_SAMPLES = 1105
FIRST_TARGET_ID = 10**6  # Recordings with this ID or higher are expected to match.

rng = np.random.default_rng(0)


def resample_frames(frames: Iterable[av.AudioFrame], sample_rate: int) -> Samples:
    resampler = av.AudioResampler("fltp", "mono", sample_rate)
    return np.concatenate(
        [resampled.to_ndarray()[0] for frame in [*frames, None] for resampled in resampler.resample(frame)]
    )


def load_audio(path: Path) -> Samples:
    with av.open(path) as container:
        return resample_frames(container.decode(audio=0), SAMPLE_RATE)


def resample_samples(samples: Samples, sample_rate: int) -> Samples:
    # Use small frames: a resampler retains frame-sized buffers until it is garbage-collected.
    frames = [av.AudioFrame.from_ndarray(block[np.newaxis], "fltp", "mono") for block in split_blocks(samples, 10)]
    for frame in frames:
        frame.sample_rate = SAMPLE_RATE
    return resample_frames(frames, sample_rate)


def split_blocks(samples: Samples, seconds: float) -> list[Samples]:
    block_sample_count = round(seconds * SAMPLE_RATE)
    return [samples[offset : offset + block_sample_count] for offset in range(0, len(samples), block_sample_count)]


def fingerprint_samples(samples: Samples) -> bytes:
    extractor = FingerprintExtractor()
    for block in split_blocks(samples, 2):
        extractor.add_samples(block)
    return extractor.pop_chunk(is_final=True).words


def find_matches(words: bytes, index: FingerprintIndex) -> list[FingerprintMatch]:
    """Return the matches of `words` in `index`, searched in batches of 30 s as in a job."""
    batches = (
        EvidenceBatch(
            until=first_tick * TICK_SECONDS,
            sentences=[],
            calibration=Calibration(curve=[]),
            is_final=(first_tick + SPOT_TICKS) * WORD_BYTES >= len(words),
            fingerprint=FingerprintChunk(
                first_tick=first_tick, words=words[first_tick * WORD_BYTES : (first_tick + SPOT_TICKS) * WORD_BYTES]
            ),
        )
        for first_tick in range(0, len(words) // WORD_BYTES, SPOT_TICKS)
    )
    return [match for batch in add_matches(batches, index) for match in batch.matches]


def generate_fingerprint_hours(samples: Samples, speed_count: int) -> Iterator[Words]:
    """Yield distinct one-hour fingerprints derived from `samples`."""
    sample_rates = [
        100 * round(SAMPLE_RATE / 100 * 1.05 ** (speed_index - speed_count // 2)) for speed_index in range(speed_count)
    ]
    words = unpack_words(
        b"".join(fingerprint_samples(resample_samples(samples, sample_rate)) for sample_rate in sample_rates)
    )
    words = np.concatenate([words, np.where(words, ~words, 0)[::-1]])
    for rotation_bits in range(8 * WORD_BYTES):
        for offset in range(0, len(words) - HOUR_TICKS, HOUR_TICKS):
            fingerprint = words[offset : offset + HOUR_TICKS]
            yield fingerprint << rotation_bits | fingerprint >> (32 - rotation_bits)
    raise SystemExit(
        f"Insufficient audio for --spots, --episodes and --hours at --speeds={speed_count}. "
        "Pass more input files or increase --speeds."
    )


def measure_index_updates(
    index: FingerprintIndex, hour_fingerprints: Iterator[Words], spot_count: int, episode_count: int
) -> None:
    """Measure time and memory to load `index` in batches, then to replace the oldest episode and random spots."""
    id_counter, first_fingerprint = count(), next(hour_fingerprints)
    excerpts = (
        fingerprint[offset : offset + SPOT_TICKS].tobytes()
        for fingerprint in hour_fingerprints
        for offset in range(0, HOUR_TICKS - SPOT_TICKS + 1, SPOT_TICKS)
    )
    spot_fingerprints = {next(id_counter): words for words in islice(excerpts, spot_count)}
    episode_fingerprints = {
        next(id_counter): words.tobytes()
        for words in [first_fingerprint, *islice(hour_fingerprints, episode_count - 1)]
    }
    tracemalloc.start()
    start_time = time.process_time()
    for fingerprints, batch_size in ((list(spot_fingerprints.items()), 1000), (list(episode_fingerprints.items()), 10)):
        for offset in range(0, len(fingerprints), batch_size):
            index.update_recordings(dict(fingerprints[offset : offset + batch_size]), index.recording_ids)
    print(f"first load: {time.process_time() - start_time:.1f} s")

    def time_update(replaced_count: int) -> float:
        added_fingerprints = {}
        for fingerprints, removed_ids in (
            (spot_fingerprints, rng.choice(list(spot_fingerprints), replaced_count, replace=False)),
            (episode_fingerprints, [min(episode_fingerprints)]),
        ):
            for old_id in removed_ids:
                new_id = next(id_counter)
                added_fingerprints[new_id] = fingerprints[new_id] = fingerprints.pop(old_id)
        retained_ids = {*spot_fingerprints, *episode_fingerprints}
        start_time = time.process_time()
        index.update_recordings(added_fingerprints, retained_ids)
        return time.process_time() - start_time

    for _ in range(60):
        time_update(spot_count // 200)
    current_mb, peak_mb = (byte_count / 1e6 for byte_count in tracemalloc.get_traced_memory())
    tracemalloc.stop()
    print(f"memory after replacing a third of the index: {current_mb:.0f} MB, peak {peak_mb:.0f} MB")
    median_ms, p95_ms, max_ms = 1000 * np.percentile(
        [time_update(min(spot_count, 5)) for _ in range(100)], [50, 95, 100]
    )
    print(f"update of 1 episode and 5 spots: median {median_ms:.0f} ms, p95 {p95_ms:.0f} ms, max {max_ms:.0f} ms")


def reencode_randomly(samples: Samples) -> tuple[Samples, float]:
    """Return `samples` after an MP3 round trip at a random format and gain, and the encoder delay in seconds."""
    sample_rate, kbps = MP3_FORMATS[rng.integers(len(MP3_FORMATS))]
    channel_count = int(rng.integers(1, 3))
    samples = (resample_samples(samples, sample_rate) * 10 ** (rng.uniform(-20, 3) / 20)).clip(-1, 1)
    mp3 = make_mp3(rate=sample_rate, channels=channel_count, bitrate=1000 * kbps, samples=samples)
    return np.concatenate(list(decode_audio([mp3]))), ENCODER_DELAY_SAMPLES / sample_rate


def sample_random_excerpt(samples: Samples, seconds: float) -> Samples:
    sample_count = round(seconds * SAMPLE_RATE)
    return samples[rng.integers(len(samples) - sample_count) :][:sample_count]


def measure_spot_recall(
    index: FingerprintIndex,
    source_clips: list[Samples],
    padding_samples: Samples,
    spot_durations: Iterable[float],
    label: str,
) -> None:
    edge_errors, retained_ids, trial_number = [], index.recording_ids, 0
    for trial_number, seconds in enumerate(spot_durations, 1):
        source_samples = sample_random_excerpt(source_clips[trial_number % len(source_clips)], seconds + 2)
        margin_seconds = rng.uniform(0.5, 1)
        spot_samples = source_samples[round(margin_seconds * SAMPLE_RATE) :][: round(seconds * SAMPLE_RATE)]
        index.update_recordings(
            {
                FIRST_TARGET_ID + trial_number: slice_fingerprint(
                    fingerprint_samples(source_samples), Span(margin_seconds, margin_seconds + seconds)
                )
            },
            retained_ids,
        )
        prefix_samples = sample_random_excerpt(padding_samples, rng.uniform(1, 2))
        query_samples, delay_seconds = reencode_randomly(
            np.concatenate([prefix_samples, spot_samples, sample_random_excerpt(padding_samples, 1.5)])
        )
        start = len(prefix_samples) / SAMPLE_RATE + delay_seconds
        edge_errors += [
            max(abs(match.start - start), abs(match.end - start - seconds))
            for match in find_matches(fingerprint_samples(query_samples), index)
            if match.recording_id == FIRST_TARGET_ID + trial_number
            and match.end - match.start >= MIN_COVERAGE_RATIO * seconds
        ]
    index.update_recordings({}, retained_ids)
    print(
        f"spots of {label}: {len(edge_errors)} of {trial_number} found, "
        f"{sum(error <= 0.2 for error in edge_errors)} with both edges within 0.2 s; "
        f"larger edge error: median {np.median(edge_errors):.3f} s, max {max(edge_errors):.3f} s"
    )


def measure_shared_music_cuts(
    music_clips: list[Samples], speech_clips: list[Samples], music_db: int, speech_fraction: float
) -> None:
    """Count false cuts between clips that share 30 s of music at `music_db` but have different speech or none.

    Each voice is audible for `speech_fraction` of every 6 s.
    """
    speech_mask, spot_span = np.arange(30 * SAMPLE_RATE) / SAMPLE_RATE % 6 < 6 * speech_fraction, Span(0, 30)
    is_cut_by_trial = []
    for music_clip, speech_clip, _ in product(music_clips, speech_clips, range(2)):
        music_samples = sample_random_excerpt(music_clip, 30)
        music_samples = music_samples * (speech_clip.std() / music_samples.std() * 10 ** (music_db / 20))
        mix_fingerprints = [
            fingerprint_samples(music_samples + speech_mask * speech_samples)
            for speech_samples in [*split_blocks(sample_random_excerpt(speech_clip, 60), 30), 0 * music_samples]
        ]
        for stored_fingerprint, query_fingerprint in permutations(mix_fingerprints, 2):
            index = FingerprintIndex()
            index.update_recordings({0: stored_fingerprint}, [])
            matches = merge_matches(find_matches(query_fingerprint, index))
            is_cut_by_trial.append(
                any(
                    transfer_override(Override.from_ad(spot_span, "spot", "repeat"), spot_span, match)
                    for match in matches
                )
            )
    print(
        f"same music at {music_db} dB, voice {speech_fraction:.0%} of the time: "
        f"{sum(is_cut_by_trial)} of {len(is_cut_by_trial)} cut"
    )


def measure_degenerate_audio(speech_samples: Samples) -> None:
    """Time the search for one hour each of silence, a tone and a loop, against 20 full copies and 20 excerpts."""
    tone = np.sin(2 * np.pi * 440 / SAMPLE_RATE * np.arange(SAMPLE_RATE), dtype=np.float32) / 4
    for signal_name, period_samples in {
        "silence": 0 * tone,
        "tone": tone,
        "1 s loop": sample_random_excerpt(speech_samples, 1),
    }.items():
        words, index = fingerprint_samples(np.tile(period_samples, 3600)), FingerprintIndex()
        index.update_recordings(
            {
                recording_id: words
                if recording_id < 20
                else slice_fingerprint(words, Span(recording_id, recording_id + 30))
                for recording_id in range(40)
            },
            [],
        )
        start_time = time.process_time()
        match_count = len(find_matches(words, index))
        print(
            f"{signal_name}: {match_count} matches, at {3600 / (time.process_time() - start_time):.0f} times real time"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the search for repeated audio.")
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--real", type=Path, nargs="+", default=[], help="recorded speech, over a minute")
    parser.add_argument("--beds", type=Path, nargs="+", default=[], help="music, over 32 s")
    parser.add_argument("--spots", type=int, default=10_000, help="number of stored 30 s spots")
    parser.add_argument("--episodes", type=int, default=100, help="number of stored one-hour episodes")
    parser.add_argument("--hours", type=int, default=100, help="hours to search for false matches")
    parser.add_argument("--trials", type=int, default=300, help="target spots of 10 to 30 s")
    parser.add_argument("--speeds", type=int, default=16)
    args = parser.parse_args()
    speech_blocks, ad_clips = [], []
    for path in args.files:
        samples = np.concatenate(list(decode_audio([path.read_bytes()])))
        script = json.loads(path.with_suffix(".json").read_bytes())
        ad_spans, speech_spans = (
            [Span(entry["start"], entry["end"]) for entry in script[key]] for key in ("ads", "segments")
        )
        ad_clips += [samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)] for start, end in ad_spans]
        # Gaps over 1.5 s may contain transition music, which would be a true match.
        for start, end in (
            span for merged_span in merge_spans(speech_spans, gap=1.5) for span in subtract_spans(merged_span, ad_spans)
        ):
            speech_blocks += split_blocks(samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)], 60)
    stored_samples, query_samples = np.concatenate(speech_blocks[::2]), np.concatenate(speech_blocks[1::2])
    recorded_clips, music_clips = list(map(load_audio, args.real)), list(map(load_audio, args.beds))
    print(
        f"speech: {len(stored_samples) / SAMPLE_RATE / 60:.0f} minutes stored, "
        f"{len(query_samples) / SAMPLE_RATE / 60:.0f} queried"
    )

    index = FingerprintIndex()
    measure_index_updates(index, generate_fingerprint_hours(stored_samples, args.speeds), args.spots, args.episodes)
    start_time = time.process_time()
    words = fingerprint_samples(query_samples)
    extraction_seconds = time.process_time() - start_time
    find_matches(words, index)
    extraction_speed, total_speed = (
        len(query_samples) / SAMPLE_RATE / seconds for seconds in (extraction_seconds, time.process_time() - start_time)
    )
    print(f"times real time, in CPU seconds: extraction {extraction_speed:.0f}, with search {total_speed:.0f}")
    source_clips = [np.concatenate(ad_clips), query_samples, *recorded_clips, *music_clips]
    measure_spot_recall(index, source_clips, query_samples[::-1], rng.uniform(10, 30, args.trials), "10 to 30 s")
    measure_spot_recall(index, source_clips, query_samples[::-1], [3.0] * (args.trials // 3), "3 s")
    for music_db, speech_fraction in product((-6, 0, 6), (1, 0.3)) if music_clips else ():
        measure_shared_music_cuts(music_clips, [query_samples, *recorded_clips], music_db, speech_fraction)
    measure_degenerate_audio(query_samples)
    hour_fingerprints = islice(generate_fingerprint_hours(query_samples, args.speeds), args.hours)
    false_matches = [match for fingerprint in hour_fingerprints for match in find_matches(fingerprint.tobytes(), index)]
    print(f"false matches in {args.hours} hours: {len(false_matches)}", *false_matches[:10], sep="\n")


if __name__ == "__main__":
    main()
