"""Builds the data files of `skipcast.entities`: the lexicon and both regressions."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from skipcast.core.files import replace_atomically
from skipcast.entities import gazetteer, lexicon
from skipcast.training.data import corpus
from skipcast.training.entities import advertisers, films, fitting


def train_name_models(
    corpus_paths: Sequence[Path], extras_directory: Path, gazetteer_path: Path, output_directory: Path
) -> None:
    """Write lexicon.json, mentions.json and sponsors.json to `output_directory`, or no file if training fails."""
    with tempfile.TemporaryDirectory() as temporary_directory, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(
            _write_data_files, corpus_paths, extras_directory, gazetteer_path, Path(temporary_directory)
        ).result()
        output_directory.mkdir(parents=True, exist_ok=True)
        for path in Path(temporary_directory).iterdir():
            with replace_atomically(output_directory / path.name) as temporary_path:
                path.copy(temporary_path)


def _write_data_files(
    corpus_paths: Sequence[Path], extras_directory: Path, gazetteer_path: Path, output_directory: Path
) -> None:
    """Write the lexicon and both models. Run in a subprocess, because this overwrites `lexicon.DATA_DIRECTORY`."""
    episodes = corpus.read_episodes(corpus_paths, extras_directory)
    lexicon.DATA_DIRECTORY = output_directory
    (output_directory / lexicon.LEXICON_FILENAME).write_text(fitting.build_lexicon(episodes), encoding="utf-8")
    excerpts = films.read_excerpts(episodes, extras_directory / "films.jsonl", gazetteer.load_index(gazetteer_path))
    models = {"mentions": films.train_mention_model(excerpts), "sponsors": advertisers.train_sponsor_model(episodes)}
    for name, model in models.items():
        (output_directory / f"{name}.json").write_text(model.model_dump_json(indent=0), encoding="utf-8")
