"""Gazetteers: lists of names, read from CSV files."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from skipcast.core.text import strip_unprintable
from skipcast.entities.matching import NameIndex
from skipcast.entities.words import compute_key
from skipcast.formats import csv_files
from skipcast.formats.csv_files import CsvError, CsvRow

MAX_FILE_BYTES = 20_000_000
MAX_NAMES = 100_000

# Cents are too small to affect prominence, and are dropped. A separator before three digits is a thousands separator.
_AMOUNT_PATTERN = re.compile(
    r"[$\u20ac\u00a3]?\s*(\d{1,3}(?:[\s,.'\u2019]\d{3})+|\d{1,15})(?:[.,]\d\d?)?\s*[$\u20ac\u00a3]?"
)
_SCIENTIFIC_NOTATION = re.compile(r"\d(?:[.,]\d+)?e\+?\d\d?", re.IGNORECASE)
_SEQUEL_MARKER = re.compile(r"[:,]? (?:Part|Chapter|Vol\.|Volume) (?=[IV\d]+$|One$|Two$|Three$)")
_NULL_VALUES = {"", "-", "na", "nan", "n/a", "#n/a", "null", "none"}


class GazetteerEntry(NamedTuple):
    name: str
    aliases: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    budget: float = 0
    year: str | None = None


def read_entries(path: Path) -> list[GazetteerEntry]:
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise CsvError(f"{path.name} exceeds the gazetteer size limit of {MAX_FILE_BYTES // 10**6} MB.")
    entries = []
    for row in csv_files.read_rows(path, ["name"]):
        if not compute_key(row.cells["name"]):
            continue
        name = strip_unprintable(" ".join(row.cells["name"].split()))
        year = re.sub(r"[.,]0+$", "", row.cells.get("year", "")) or None
        aliases, keywords = _parse_list_cell(row, "aliases"), _parse_list_cell(row, "keywords")
        entries.append(GazetteerEntry(name, aliases, keywords, _parse_budget(path, row), year))
        if len(entries) > MAX_NAMES:
            raise CsvError(f"{path.name} exceeds the gazetteer limit of {MAX_NAMES:,} names.")
    if not entries:
        raise CsvError(f"{path.name} has no values in its `name` column.")
    return entries


def load_index(*paths: Path) -> NameIndex[GazetteerEntry]:
    """Return an index of `paths`, cached until a file changes. Earlier files take precedence."""
    return _load_cached_index(paths, tuple(path.is_file() and path.stat().st_mtime_ns for path in paths))


def build_index(entries: list[GazetteerEntry]) -> NameIndex[GazetteerEntry]:
    """Index `entries`. A partial title maps to the entry with that exact name, or else to the oldest entry."""
    name_entry_pairs = [
        (variant, entry) for entry in entries for variant in (*list_name_variants(entry.name), *entry.aliases)
    ]
    indexed_keys = {compute_key(name) for name, _ in name_entry_pairs}
    for entry in sorted(entries, key=lambda entry: entry.year or ""):
        for name in (
            variant for title_part in re.split(r": | - ", entry.name) for variant in list_name_variants(title_part)
        ):
            if compute_key(name) not in indexed_keys and not _SEQUEL_MARKER.match(f" {name}"):
                name_entry_pairs.append((name, entry))
                indexed_keys.add(compute_key(name))
    return NameIndex(name_entry_pairs)


def list_name_variants(name: str) -> list[str]:
    """Return `name` with and without its article and sequel marker: "Godfather II" for "The Godfather: Part II"."""
    base_names = (name, _SEQUEL_MARKER.sub(" ", name))
    return list(
        dict.fromkeys(variant for base_name in base_names for variant in (base_name, base_name.removeprefix("The ")))
    )


@lru_cache(4)
def _load_cached_index(paths: tuple[Path, ...], modification_times: tuple[int, ...]) -> NameIndex[GazetteerEntry]:
    entries: list[GazetteerEntry] = []
    for path in paths:
        loaded_keys = {compute_key(name) for entry in entries for name in (entry.name, *entry.aliases)}
        entries += [entry for entry in read_entries(path) if compute_key(entry.name) not in loaded_keys]
    return build_index(entries)


def _parse_list_cell(row: CsvRow, column: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, re.split(r"[;|\n]", row.cells.get(column, "")))))


def _parse_budget(path: Path, row: CsvRow) -> float:
    cell = row.cells.get("budget", "")
    if cell.casefold() in _NULL_VALUES:
        return 0
    if _SCIENTIFIC_NOTATION.fullmatch(cell):
        return float(cell.replace(",", "."))
    if amount_match := _AMOUNT_PATTERN.fullmatch(cell):
        return float(re.sub(r"\D", "", amount_match[1]))
    raise CsvError(f"{path.name}, line {row.line_number}: cannot parse budget {cell[:40]!r} as a number.")
