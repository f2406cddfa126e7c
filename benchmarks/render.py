"""Render corpus episodes to MP3 with known ad times.

    python -m benchmarks.render CORPUS.jsonl.gz OUT_DIR --episodes ID... [--minutes N]

Each MP3 gets a JSON file with the episode in the corpus format and the actual time of each sentence and ad.
"""

import argparse
import gzip
import json
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from piper_tts import PiperConfig, PiperVoice, SynthesisConfig

from skipcast.core.cpus import get_cpu_count
from skipcast.models.hub import fetch_model_file

EpisodeJson = dict[str, Any]
Samples = NDArray[np.float32]

SAMPLE_RATE = 22050
DEFAULT_VOICES = ("en_US-john-medium", "en_US-ljspeech-medium")
MUSIC_DIRECTORY = Path(__file__).resolve().parents[2] / "shared/audio/music"
SPEECH_DB = -23


def render_episode(
    episode: EpisodeJson,
    output_path: Path,
    *,
    max_minutes: float = float("inf"),
    voice_names: Sequence[str] = DEFAULT_VOICES,
    music_paths: Sequence[Path] = (),
    kbps: int = 64,
    seed: int = 0,
) -> EpisodeJson:
    """Render `episode` to `output_path` and a JSON sidecar. One of `voice_names` is the host; the rest read ads."""
    synthesiser = EpisodeSynthesiser(voice_names, music_paths, random.Random(f"{seed} {episode['id']}"))
    _encode_mp3(synthesiser.synthesise_episode(episode, max_minutes * 60), output_path, kbps)
    rendered_episode = episode | {
        "timed": True,
        "duration": synthesiser.elapsed_seconds,
        "segments": synthesiser.segments,
        "ads": synthesiser.ads,
        "reviewed": [
            [first_index, min(last_index, len(synthesiser.segments) - 1)]
            for first_index, last_index in episode["reviewed"]
            if first_index < len(synthesiser.segments)
        ],
    }
    output_path.with_suffix(".json").write_text(json.dumps(rendered_episode, indent=1) + "\n")
    return rendered_episode


class EpisodeSynthesiser:
    """Synthesises one episode sentence by sentence, and records the times of its sentences and ads."""

    def __init__(self, voice_names: Sequence[str], music_paths: Sequence[Path], rng: random.Random) -> None:
        onnxruntime.set_seed(rng.getrandbits(31))
        self._host_voice, *self._announcer_voices = map(_load_voice, rng.sample(voice_names, len(voice_names)))
        self._music_paths = music_paths
        self._rng = rng
        self._sample_count = 0
        self.segments: list[dict[str, Any]] = []
        self.ads: list[dict[str, Any]] = []

    @property
    def elapsed_seconds(self) -> float:
        return round(self._sample_count / SAMPLE_RATE, 3)

    def synthesise_episode(self, episode: EpisodeJson, max_seconds: float) -> Iterator[Samples]:
        ad_by_segment = {index: ad for ad in episode["ads"] for index in range(ad["first"], ad["last"] + 1)}
        previous_is_show = False
        for ad, section in groupby(enumerate(episode["segments"]), key=lambda item: ad_by_segment.get(item[0])):
            if self.elapsed_seconds >= max_seconds:
                break
            if self._music_paths and self.segments and (previous_is_show or not ad) and self._rng.random() < 0.4:
                yield self._emit_samples(
                    _apply_fade_out(self._load_random_music(SPEECH_DB)[: int(self._rng.uniform(2, 10) * SAMPLE_RATE)])
                )
            yield self._emit_samples(_make_silence(self._rng.uniform(0.1, 0.5)))
            yield from self._synthesise_section(
                (segment["text"] for _, segment in section if self.elapsed_seconds < max_seconds), ad
            )
            previous_is_show = not ad
        yield self._emit_samples(_make_silence(0.5))

    def _synthesise_section(self, texts: Iterable[str], ad: dict[str, Any] | None) -> Iterator[Samples]:
        """Yield the audio of one show section or one ad, with a constant voice and loudness."""
        rng = self._rng
        is_prerecorded = ad is not None and ad["kind"] in ("spot", "promo")
        voice = rng.choice(self._announcer_voices) if is_prerecorded and self._announcer_voices else self._host_voice
        level_db = SPEECH_DB + (rng.uniform(0, 5) if is_prerecorded else rng.uniform(-1.5, 1.5))
        has_music = ad and self._music_paths and rng.random() < (0.75 if is_prerecorded else 0.25)
        background_music = self._load_random_music(level_db - rng.uniform(9, 18)) if has_music else None
        section_start, first_index = self.elapsed_seconds, len(self.segments)
        if background_music is not None:
            yield self._emit_samples(_make_silence(rng.uniform(0.2, 2)), background_music)
        for index, text in enumerate(texts):
            if index:
                yield self._emit_samples(
                    _make_silence(min(2, rng.lognormvariate(-1.2 if is_prerecorded else -0.9, 0.5))), background_music
                )
            speech_samples = _normalise_level(_synthesise_speech(voice, text, rng.uniform(0.85, 1.0)), level_db)
            sentence_start = self.elapsed_seconds
            yield self._emit_samples(speech_samples, background_music)
            self.segments.append({"start": sentence_start, "end": self.elapsed_seconds, "text": text})
        if background_music is not None:
            yield self._emit_samples(_make_silence(rng.uniform(0.2, 2)), background_music)
        if ad and len(self.segments) > first_index:
            self.ads.append(ad | {"start": section_start, "end": self.elapsed_seconds, "last": len(self.segments) - 1})
        yield self._emit_samples(_make_silence(rng.uniform(0.1, 0.5)))

    def _emit_samples(self, samples: Samples, background_music: Samples | None = None) -> Samples:
        """Return `samples` mixed with looped `background_music`, and advance `elapsed_seconds`."""
        if background_music is not None:
            samples = samples + background_music.take(
                np.arange(self._sample_count, self._sample_count + len(samples)), mode="wrap"
            )
        self._sample_count += len(samples)
        return samples

    def _load_random_music(self, level_db: float) -> Samples:
        resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
        with av.open(self._rng.choice(self._music_paths)) as container:
            frames = (
                frame for decoded_frame in container.decode(audio=0) for frame in resampler.resample(decoded_frame)
            )
            samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
        return _normalise_level(np.roll(samples, self._rng.randrange(len(samples))), level_db)


def _load_voice(voice_name: str) -> PiperVoice:
    locale, speaker, quality = voice_name.split("-")
    model_filename = f"{locale.split('_')[0]}/{locale}/{speaker}/{quality}/{voice_name}.onnx"
    config = PiperConfig.from_dict(
        json.loads(fetch_model_file("rhasspy/piper-voices", f"{model_filename}.json").read_bytes())
    )
    if config.sample_rate != SAMPLE_RATE:
        raise ValueError(
            f"Voice {voice_name} has sample_rate={config.sample_rate}, expected {SAMPLE_RATE}. "
            "Use a medium-quality or high-quality voice."
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = get_cpu_count()
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(fetch_model_file("rhasspy/piper-voices", model_filename), options)
    return PiperVoice(session=session, config=config)


def _synthesise_speech(voice: PiperVoice, text: str, length_scale: float) -> Samples:
    """Return `text` as speech, without Piper's leading and trailing silence."""
    chunks = voice.synthesize(text, SynthesisConfig(length_scale=length_scale))
    speech_samples = np.concatenate([_make_silence(0.01), *(chunk.audio_float_array for chunk in chunks)])
    audible_indices = np.flatnonzero(np.abs(speech_samples) > 0.02)
    return speech_samples[audible_indices[0] : audible_indices[-1] + 1] if len(audible_indices) else speech_samples


def _make_silence(seconds: float) -> Samples:
    return np.zeros(int(seconds * SAMPLE_RATE), np.float32)


def _normalise_level(samples: Samples, level_db: float) -> Samples:
    return samples * np.float32(10 ** (level_db / 20) / max(1e-6, np.sqrt(np.mean(samples**2))))


def _apply_fade_out(samples: Samples) -> Samples:
    return samples * np.minimum(1, np.arange(len(samples), 0, -1, dtype=np.float32) / SAMPLE_RATE)


def _encode_mp3(blocks: Iterable[Samples], output_path: Path, kbps: int) -> None:
    with av.open(output_path, "w", format="mp3") as container:
        stream = container.add_stream("mp3", rate=44100, layout="mono", bit_rate=kbps * 1000)
        # Flushing overruns the encoder's buffer at high bit rates, so pad with silence to emit the last frames.
        for samples in chain(blocks, [np.zeros(2 * SAMPLE_RATE, np.float32)]):
            frame = av.AudioFrame.from_ndarray(np.clip(samples, -1, 1)[None], format="fltp", layout="mono")
            frame.sample_rate = SAMPLE_RATE
            container.mux(stream.encode(frame))


def read_episodes(corpus_path: Path) -> Iterator[EpisodeJson]:
    """Yield the episodes in `corpus_path`, which is a gzipped JSONL corpus or a single-episode JSON file."""
    if corpus_path.suffix == ".json":
        yield json.loads(corpus_path.read_bytes())
    else:
        with gzip.open(corpus_path) as corpus_file:
            yield from map(json.loads, corpus_file)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Render corpus episodes to MP3 with known ad times.")
    parser.add_argument("corpus", type=Path, help="a .jsonl.gz corpus, or one episode as .json")
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--episodes", nargs="+", required=True, metavar="ID")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="maximum duration of each episode")
    parser.add_argument("--voices", nargs="+", default=DEFAULT_VOICES, help="Piper voices, by name")
    parser.add_argument(
        "--music", type=Path, default=MUSIC_DIRECTORY, help="directory of background and transition music"
    )
    parser.add_argument("--no-music", action="store_true")
    parser.add_argument("--kbps", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(arguments)
    music_paths = [] if args.no_music else sorted(args.music.glob("*.*"))
    if not music_paths and not args.no_music:
        parser.error(f"no music files in {args.music}; pass --music or --no-music")
    episodes = {episode["id"]: episode for episode in read_episodes(args.corpus) if episode["id"] in args.episodes}
    if missing_ids := set(args.episodes) - set(episodes):
        parser.error(f"episode IDs not found in {args.corpus}: {', '.join(sorted(missing_ids))}")
    args.out_dir.mkdir(parents=True, exist_ok=True)
    for episode_id, episode in episodes.items():
        output_path = args.out_dir / f"{episode_id}.mp3"
        options = {"voice_names": args.voices, "kbps": args.kbps, "seed": args.seed}
        rendered_episode = render_episode(
            episode, output_path, max_minutes=args.minutes, music_paths=music_paths, **options
        )
        print(f"{output_path}: {rendered_episode['duration'] / 60:.1f} minutes, {len(rendered_episode['ads'])} ads")


if __name__ == "__main__":
    main()
