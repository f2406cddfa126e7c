"""Reads and writes Audacity label tracks, and reads Label Studio JSON exports."""

import csv
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError

from skipcast.core.errors import TranscriptError, format_first_error
from skipcast.core.result import Ad

LabelCategory = Literal["ad", "show", "neither"]

# An empty row, a header, or Audacity's frequency range for the preceding label.
_IGNORED_LINE = re.compile(r'[\s,;"]*$|[\s"]*start\b[^\t,;]*[\t,;][\s"]*end\b|\\', re.IGNORECASE)
_THOUSANDS_SEPARATED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NEGATED_AD = re.compile(r"\b(no|not|non) ?(an )?ad(s|vert\w*)?\b|\bad ?free\b")
_IGNORED_CATEGORY = re.compile(r"\b(self|unsure|maybe|ignore)\b")
_CATEGORY_PATTERNS: dict[LabelCategory, re.Pattern[str]] = {
    "ad": re.compile(r"\b(ads?|advert\w*|break|commercials?|sponsor\w*|host|spots?|promo\w*|(pre|mid|post) ?roll)\b"),
    "show": re.compile(r"\b(show|content|keep|intro|outro|theme|interview)\b"),
}


class AudioLabel(NamedTuple):
    start: float
    end: float
    category: LabelCategory


class LabelStudioTask(NamedTuple):
    sources: list[str]  # The task's string data, one value of which is the audio's path or URL.
    labels: list[AudioLabel]


class _LabelStudioRegion(BaseModel):
    start: float
    end: float
    labels: list[str]


class _LabelStudioResult(BaseModel):
    value: dict[str, Any] = {}


class _LabelStudioAnnotation(BaseModel):
    result: list[_LabelStudioResult]
    was_cancelled: bool = False
    ground_truth: bool = False


class _LabelStudioEntry(BaseModel):
    data: dict[str, Any]
    annotations: list[_LabelStudioAnnotation] = []


def format_audacity_labels(ads: Sequence[Ad]) -> str:
    """Format `ads` as a label track. An uncut ad gets a question mark, and a restored ad is labelled `show`."""
    return "".join(f"{ad.start:.6f}\t{ad.end:.6f}\t{_format_label_text(ad)}\n" for ad in ads)


def read_audacity_labels(path: Path) -> list[AudioLabel]:
    """Read a label track saved by Audacity or a spreadsheet."""
    numbered_lines = enumerate(_read_utf8(path).splitlines(), 1)
    return [
        _parse_row(line, f"{path}, line {line_number}")
        for line_number, line in numbered_lines
        if not _IGNORED_LINE.match(line)
    ]


def read_label_studio_tasks(path: Path) -> Iterator[LabelStudioTask]:
    """Yield the annotated tasks of a JSON or JSON-MIN export, or nothing for other JSON."""
    try:
        document = json.loads(_read_utf8(path))
        entries = document if isinstance(document, list) else [document]
        for task_number, entry in enumerate(TypeAdapter(list[dict[str, Any]]).validate_python(entries), 1):
            if annotation := _select_annotation(entry):
                task_data, result_values = annotation
                regions = [_LabelStudioRegion(**value) for value in result_values if "labels" in value]
                location = f"{path}, task {entry.get('id', task_number)}"
                labels = [
                    _parse_label(region.start, region.end, " ".join(region.labels), location) for region in regions
                ]
                yield LabelStudioTask([value for value in task_data.values() if isinstance(value, str)], labels)
    except ValidationError as error:
        raise TranscriptError(f"{path} is not a Label Studio export ({format_first_error(error.errors())}).") from error
    except json.JSONDecodeError as error:
        raise TranscriptError(f"{path} is not valid JSON: {error}.") from error


def _parse_row(line: str, location: str) -> AudioLabel:
    for delimiter in "\t;, ":
        with suppress(ValueError, csv.Error):
            start_text, end_text, *text_cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            start, end = float(start_text.replace(",", ".")), float(end_text.replace(",", "."))
            if end - start < 1 and _THOUSANDS_SEPARATED.fullmatch(end_text.strip()):
                raise TranscriptError(f"{location}: remove the thousands separator from the end time {end_text}.")
            return _parse_label(start, end, " ".join(text_cells if delimiter == " " else text_cells[:1]), location)
    raise TranscriptError(f"{location}: {line[:60]!r} is invalid. Expected start and end in seconds, then text.")


def _select_annotation(entry: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]] | None:
    """Return the task data of `entry` and the result values of its ground-truth or, failing that, last annotation."""
    if "annotations" in entry:
        task = _LabelStudioEntry(**entry)
        completed_annotations = (
            annotation for annotation in reversed(task.annotations) if not annotation.was_cancelled
        )
        selected_annotation = max(completed_annotations, key=lambda annotation: annotation.ground_truth, default=None)
        return (task.data, [result.value for result in selected_annotation.result]) if selected_annotation else None
    if entry.get("annotation_id"):
        list_values = [value for value in entry.values() if isinstance(value, list)]
        return entry, [value for values in list_values for value in values if isinstance(value, dict)]
    return None


def _format_label_text(ad: Ad) -> str:
    is_definite = ad.cut or ad.kind == "self"
    if not is_definite and "correction" in ad.evidence:
        return "show"
    category_text = ad.kind if is_definite else f"{ad.kind}?"
    return f"{category_text}: {' '.join(ad.sponsor.split())}" if ad.sponsor else category_text


def _parse_label(start: float, end: float, text: str, location: str) -> AudioLabel:
    if not 0 <= start < end < math.inf:
        raise TranscriptError(f"{location}: invalid interval start={start:g}, end={end:g}. Expected 0 <= start < end.")
    category_text = text.partition(":")[0].strip()
    normalised_text = _NEGATED_AD.sub("show", " ".join(re.findall(r"[^\W\d_]+", category_text.lower())))
    if "?" in category_text or _IGNORED_CATEGORY.search(normalised_text):
        return AudioLabel(start, end, "neither")
    match [category for category, pattern in _CATEGORY_PATTERNS.items() if pattern.search(normalised_text or "ad")]:
        case [category]:
            return AudioLabel(start, end, category)
    raise TranscriptError(
        f"{location}: label {text[:60]!r} has an ambiguous category. Prefix it with `ad:`, `show:` or `ignore:`."
    )


def _read_utf8(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise TranscriptError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
