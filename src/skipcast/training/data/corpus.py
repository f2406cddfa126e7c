"""Reads the labelled corpus, and the extras directory: corrections, the holdout list and synthetic passages."""

import gzip
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, FiniteFloat, JsonValue, RootModel, ValidationError

from skipcast.core.errors import TranscriptError, format_first_error
from skipcast.core.evidence import ENGLISH, Kind
from skipcast.core.sentences import TimedText
from skipcast.core.spans import Span


class CorpusLabel(NamedTuple):
    """An ad label. `first` and `last` are inclusive sentence indices."""

    first: int
    last: int
    kind: Kind
    sponsor: str | None = None


@dataclass(frozen=True)
class CorpusEpisode:
    id: str
    show: str
    language: str
    duration: float
    sentences: list[TimedText]
    ads: list[CorpusLabel]
    reviewed_ranges: list[tuple[int, int]]  # Inclusive ranges of sentence indices.
    disputed_indices: tuple[int, ...] = ()  # Reviewed sentences that an earlier tagger misclassified.

    @property
    def is_fully_reviewed(self) -> bool:
        reviewed_indices = {
            i for first_index, last_index in self.reviewed_ranges for i in range(first_index, last_index + 1)
        }
        return len(reviewed_indices) >= len(self.sentences)

    @property
    def ad_sentence_indices(self) -> set[int]:
        return {i for ad in self.ads for i in range(ad.first, ad.last + 1)}

    def get_ad_spans(self, kinds: Collection[Kind]) -> list[Span]:
        ads = [ad for ad in self.ads if ad.kind in kinds]
        return [Span(self.sentences[ad.first].start, self.sentences[ad.last].end) for ad in ads]


class SyntheticPassage(BaseModel):
    """A model-written ad, or a show passage that resembles an ad."""

    kind: Kind | Literal["show"]
    text: str


class _LabelCorrection(BaseModel):
    """A correction whose `ads` replace the corpus's labels within the `reviewed` sentence ranges."""

    id: str
    reviewed: list[tuple[int, int]]
    ads: list[CorpusLabel]
    disputed: tuple[int, ...] = ()


class _SentenceRecord(BaseModel):
    start: FiniteFloat
    end: FiniteFloat
    text: str


class _AdRecord(BaseModel):
    first: int
    last: int
    kind: Kind
    sponsor: str | None = None


class _EpisodeRecord(BaseModel):
    id: str
    show: str
    language: str = ENGLISH
    source: JsonValue = None  # The source name, or an object with the source name in `repo`.
    duration: FiniteFloat
    segments: list[_SentenceRecord]
    ads: list[_AdRecord] = []
    reviewed: list[tuple[int, int]] = []


def read_episodes(paths: Iterable[Path], extras_directory: Path | None = None) -> list[CorpusEpisode]:
    """Return the episodes in `paths`, with the corrections in `extras_directory/labels` applied in filename order."""
    episodes = {record.id: _build_episode(record) for path in paths for record in iter_records(path, _EpisodeRecord)}
    for correction in _iter_extra_records(extras_directory, "labels", _LabelCorrection):
        if correction.id in episodes:
            episodes[correction.id] = _apply_correction(episodes[correction.id], correction)
    return list(episodes.values())


def read_training_episodes(paths: Iterable[Path], extras_directory: Path | None) -> list[CorpusEpisode]:
    holdout_shows = read_holdout_shows(extras_directory)
    return [
        episode
        for episode in read_episodes(paths, extras_directory)
        if episode.reviewed_ranges and episode.show not in holdout_shows
    ]


@contextmanager
def filter_corpus_by_source(paths: Sequence[Path], sources: Collection[str]) -> Iterator[Sequence[Path]]:
    """Yield the paths of a corpus that has only the episodes from `sources`, or `paths` if `sources` is empty."""
    if not sources:
        yield paths
        return
    with tempfile.TemporaryDirectory() as temporary_directory:
        known_sources, filtered_path = set(), Path(temporary_directory, "corpus.jsonl")
        with filtered_path.open("w", encoding="utf-8") as file:
            for record in (record for path in paths for record in iter_records(path, _EpisodeRecord)):
                source = record.source.get("repo") if isinstance(record.source, dict) else record.source
                known_sources |= {str(source)} if source else set()
                if str(source) in sources:
                    print(record.model_dump_json(), file=file)
        if unknown_sources := sorted(set(sources) - known_sources):
            source_list = ", ".join(sorted(known_sources)) or "none"
            raise TranscriptError(f"No episode has the source {unknown_sources[0]}. Known sources: {source_list}.")
        yield [filtered_path]


def read_synthetic_transcripts(extras_directory: Path | None) -> list[list[SyntheticPassage]]:
    """Return the transcripts in `extras_directory/written`. Each line is one passage or a list of passages."""
    transcripts = (
        transcript.root
        for transcript in _iter_extra_records(
            extras_directory, "written", RootModel[list[SyntheticPassage] | SyntheticPassage]
        )
    )
    return [transcript if isinstance(transcript, list) else [transcript] for transcript in transcripts]


def read_holdout_shows(extras_directory: Path | None) -> set[str]:
    """Return the shows that are excluded from training and reserved for calibration."""
    if extras_directory is None or not (extras_directory / "holdout.txt").exists():
        return set()
    return set((extras_directory / "holdout.txt").read_text(encoding="utf-8-sig").split())


def iter_records[Record: BaseModel](path: Path, record_type: type[Record]) -> Iterator[Record]:
    """Yield each line of a JSON Lines file, gzipped or not, validated as `record_type`."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            for line_number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        yield record_type.model_validate_json(line)
                except ValidationError as error:
                    raise TranscriptError(
                        f"{path}, line {line_number}: {format_first_error(error.errors())}"
                    ) from error
    except (OSError, EOFError, UnicodeDecodeError) as error:
        raise TranscriptError(f"{path} cannot be read: {error}") from error


def _build_episode(record: _EpisodeRecord) -> CorpusEpisode:
    for ad in record.ads:
        if not 0 <= ad.first <= ad.last < len(record.segments):
            raise TranscriptError(
                f"Episode {record.id} has an ad label with the invalid range {ad.first} to {ad.last}."
            )
    sentences = [TimedText(segment.start, segment.end, segment.text) for segment in record.segments]
    ads = [CorpusLabel(ad.first, ad.last, ad.kind, ad.sponsor) for ad in record.ads]
    language = record.language.strip().lower().partition("-")[0]
    return CorpusEpisode(record.id, record.show, language, record.duration, sentences, ads, record.reviewed)


def _apply_correction(episode: CorpusEpisode, correction: _LabelCorrection) -> CorpusEpisode:
    reviewed_ranges = correction.reviewed + [(ad.first, ad.last) for ad in correction.ads]
    retained_ads = [
        ad
        for ad in episode.ads
        if not any(ad.first <= last_index and first_index <= ad.last for first_index, last_index in reviewed_ranges)
    ]
    return replace(
        episode,
        ads=sorted(retained_ads + correction.ads),
        reviewed_ranges=episode.reviewed_ranges + reviewed_ranges,
        disputed_indices=episode.disputed_indices + correction.disputed,
    )


def _iter_extra_records[Record: BaseModel](
    extras_directory: Path | None, subdirectory: str, record_type: type[Record]
) -> Iterator[Record]:
    for path in sorted((extras_directory / subdirectory).glob("*.jsonl")) if extras_directory else []:
        yield from iter_records(path, record_type)
