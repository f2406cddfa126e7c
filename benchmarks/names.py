"""Accuracy and speed of advertiser identification and film mention detection.

python -m benchmarks.names advertisers dev.jsonl.gz
python -m benchmarks.names films train.jsonl.gz films.csv
python -m benchmarks.names speed dev.jsonl.gz films.csv
"""

import random
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from skipcast.core.result import Ad
from skipcast.entities import gazetteer
from skipcast.entities.mentions import find_mentions
from skipcast.entities.regression import load_bundled_regression
from skipcast.entities.sponsors import assign_sponsors
from skipcast.formats import csv_files
from skipcast.training.data import corpus
from skipcast.training.entities import advertisers, films

GAZETTEER_SIZE = 10_000
EPISODE_COUNT = 8

CorpusArgument = Annotated[Path, typer.Argument(metavar="TRANSCRIPTS")]
TitlesArgument = Annotated[Path, typer.Argument(metavar="TITLES")]

app = typer.Typer(add_completion=False)


@app.command("advertisers")
def evaluate_advertisers(corpus_path: CorpusArgument) -> None:
    print(
        *advertisers.evaluate_sponsor_model(corpus.read_episodes([corpus_path]), load_bundled_regression("sponsors")),
        sep="\n",
    )


@app.command("films")
def cross_validate_films(
    corpus_path: CorpusArgument,
    titles_path: TitlesArgument,
    labels_path: Annotated[Path, typer.Option("--labels")] = Path("training/films.jsonl"),
) -> None:
    labelled_segments = films.read_excerpts(
        corpus.read_episodes([corpus_path]), labels_path, gazetteer.load_index(titles_path)
    )
    print(*films.cross_validate_by_show(labelled_segments), sep="\n")


@app.command("speed")
def measure_speed(corpus_path: CorpusArgument, titles_path: TitlesArgument) -> None:
    """Measure the CPU time of entity detection, with the gazetteer padded to 10,000 entries by synthetic names."""
    rng, entries_by_name = random.Random(0), {entry.name: entry for entry in gazetteer.read_entries(titles_path)}
    real_entries = list(entries_by_name.values())
    while len(entries_by_name) < GAZETTEER_SIZE:
        prefix_words, suffix_words = (entry.name.split() for entry in rng.sample(real_entries, 2))
        entries_by_name.setdefault(
            " ".join(prefix_words[: len(prefix_words) // 2 + 1] + suffix_words[len(suffix_words) // 2 :]),
            rng.choice(real_entries),
        )
    rows = ((name, ";".join(entry.keywords), entry.budget) for name, entry in entries_by_name.items())
    episodes = rng.sample(corpus.read_episodes([corpus_path]), EPISODE_COUNT)
    audio_hours = sum(episode.duration for episode in episodes) / 3600
    with tempfile.TemporaryDirectory() as temp_directory:
        gazetteer_path = Path(temp_directory, "names.csv")
        gazetteer_path.write_text("".join(csv_files.iter_csv(["name", "keywords", "budget"], rows)), encoding="utf-8")
        start_time = time.process_time()
        gazetteer.load_index(gazetteer_path)
        load_end_time = time.process_time()
        mention_count = sum(len(find_mentions(episode.sentences, gazetteer_path)) for episode in episodes)
    search_end_time = time.process_time()
    for episode in episodes:
        ad_spans = episode.get_ad_spans(["host", "spot", "promo"])
        assign_sponsors(
            [Ad(start=span.start, end=span.end, kind="spot", confidence=1, cut=True) for span in ad_spans],
            episode.sentences,
        )
    print(f"Loading {len(entries_by_name):,} names: {load_end_time - start_time:.2f} s")
    print(
        f"Mentions: {(search_end_time - load_end_time) / audio_hours:.2f} s per audio hour "
        f"({mention_count} in {audio_hours:.1f} hours)"
    )
    print(f"Advertisers: {(time.process_time() - search_end_time) / audio_hours:.2f} s per audio hour")


if __name__ == "__main__":
    app()
