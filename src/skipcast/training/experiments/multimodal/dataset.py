"""Reads a labelled dataset: a directory of audio files and their labels, in which each subdirectory is a show."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from skipcast.core.errors import TranscriptError
from skipcast.formats.labels import AudioLabel, LabelStudioTask, read_audacity_labels, read_label_studio_tasks

log = logging.getLogger(__name__)

AUDIO_SUFFIXES = {
    *(".aac", ".aif", ".aiff", ".flac", ".m4a", ".m4b", ".mp3"),
    *(".mp4", ".oga", ".ogg", ".opus", ".wav", ".webm"),
}
LABEL_SUFFIXES = {".txt", ".csv", ".tsv"}  # Audacity label files, and their spreadsheet exports.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio adds this prefix to each uploaded file's name.


class LabelledRecording(NamedTuple):
    path: Path
    show: Path
    labels: list[AudioLabel]


def find_recordings(directories: Sequence[Path]) -> list[LabelledRecording]:
    """Return the labelled audio in `directories`. Unlabelled audio is skipped, because it may contain ads."""
    recordings = [recording for directory in directories for recording in _iter_recordings(directory)]
    if not recordings:
        raise TranscriptError(
            f"Found no labelled audio in {', '.join(map(str, directories))}. "
            "Add Audacity labels (episode.txt) for each episode.mp3, "
            "add a Label Studio JSON export, or run `skipcast export`."
        )
    return recordings


def list_audio_files(directory: Path) -> list[Path]:
    return [path for path in _list_files(directory) if path.suffix.lower() in AUDIO_SUFFIXES]


def read_labels(directory: Path) -> dict[Path, list[AudioLabel]]:
    """Return the labels by audio path, for each audio file that has labels."""
    audio_paths = list_audio_files(directory)
    audio_paths_by_stem = {path.with_suffix(""): path for path in audio_paths}
    labels_by_path: dict[Path, list[AudioLabel]] = {}
    for label_path in _list_files(directory):
        sibling_audio_path = audio_paths_by_stem.get(label_path.with_suffix(""))
        labelled_paths = []
        if label_path.suffix.lower() in LABEL_SUFFIXES and sibling_audio_path:
            labelled_paths = [(sibling_audio_path, read_audacity_labels(label_path))]
        elif label_path.suffix.lower() == ".json":
            tasks = list(read_label_studio_tasks(label_path))
            default_path = sibling_audio_path if len(tasks) == 1 else None
            labelled_paths = [
                (default_path or _resolve_audio_path(task, label_path, audio_paths), task.labels) for task in tasks
            ]
        for path, labels in labelled_paths:
            if path in labels_by_path:
                raise TranscriptError(f"{path} has duplicate labels in {label_path}. Remove one label set.")
            labels_by_path[path] = labels
    return labels_by_path


def _iter_recordings(directory: Path) -> Iterator[LabelledRecording]:
    labels_by_path = read_labels(directory)
    for path in list_audio_files(directory):
        if path in labels_by_path:
            yield LabelledRecording(
                path, directory.joinpath(*path.parent.relative_to(directory).parts[:1]), labels_by_path[path]
            )
        else:
            log.warning("%s has no labels and was skipped. An empty .txt file marks audio as ad-free.", path)


def _list_files(directory: Path) -> list[Path]:
    return sorted(path for path in directory.rglob("[!.]*") if path.is_file())


def _resolve_audio_path(task: LabelStudioTask, export_path: Path, audio_paths: Sequence[Path]) -> Path:
    """Return the audio file that `task` names. Prefer the task's directory, then `export_path.parent`."""
    ranks: dict[Path, tuple[bool, bool]] = {}
    for source in task.sources:
        # Local storage has URLs like /data/local-files/?d=show/episode.mp3.
        *directories, name = re.split(r"[/\\]", unquote(source.rpartition("?d=")[2].partition("?")[0]))
        normalised_names = {_normalise_name(name), _normalise_name(_UPLOAD_PREFIX.sub("", name))}
        for path in audio_paths:
            if _normalise_name(path.name) in normalised_names:
                ranks[path] = (directories[-1:] == [path.parent.name], path.is_relative_to(export_path.parent))
    best_paths = [path for path, rank in ranks.items() if rank == max(ranks.values())]
    if len(best_paths) != 1:
        match_description = "multiple files" if best_paths else "no file"
        raise TranscriptError(
            f"{export_path} has labels for {' '.join(task.sources)[:200]!r}, which matches {match_description}."
        )
    return best_paths[0]


def _normalise_name(name: str) -> str:
    """Remove spaces and punctuation from `name`, as Label Studio does on upload."""
    return re.sub(r"[\W_]", "", name)
