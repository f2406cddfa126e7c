"""Spreadsheet-compatible CSV reading and writing."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import batched, chain, islice
from pathlib import Path
from typing import NamedTuple

from skipcast.core.errors import SkipcastError

DELIMITERS = "\t,;|"  # Tab first: in a single-column file, a comma or a semicolon is part of the cell.
MAX_HEADER_LINE_NUMBER = 20
FORMULA_PREFIXES = ("=", "+", "-", "@")


class CsvError(SkipcastError):
    """A CSV file cannot be read."""


class CsvRow(NamedTuple):
    line_number: int
    cells: dict[str, str]  # Stripped values by lower-case column name. Every column is present.


def read_rows(path: Path, required_columns: Collection[str]) -> Iterator[CsvRow]:
    """Yield the non-empty rows below the first line that has all the lower-case `required_columns`."""
    line_number = 0
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            line_number, delimiter, columns = _find_header(path, file, required_columns)
            header_line_number = line_number
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
            for row in reader:
                line_number, cells = header_line_number + reader.line_num, [cell.strip() for cell in row]
                if any(cells[len(columns) :]):
                    raise CsvError(
                        f"{path.name}, line {line_number} has {len(cells)} cells, but the header has {len(columns)}. "
                        f"Quote any cell that contains {delimiter!r}."
                    )
                if any(cells) and [cell.casefold() for cell in cells] != columns:
                    yield CsvRow(line_number, dict(zip(columns, cells + [""] * len(columns), strict=False)))
    except UnicodeDecodeError as error:
        raise CsvError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except csv.Error as error:
        raise CsvError(f"{path.name}, line {line_number + 1}: {error}. Check for unbalanced quotes.") from error
    except OSError as error:
        raise CsvError(f"{path} cannot be read: {error.strerror}.") from error


def iter_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Yield chunks of CSV with formulas escaped, after a BOM so that Excel decodes the file as UTF-8."""
    yield "\ufeff"
    for batch in batched(chain([header], rows), 1000, strict=False):
        buffer = io.StringIO()
        csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_escape_formula, row) for row in batch)
        yield buffer.getvalue()


def _find_header(path: Path, lines: Iterable[str], required_columns: Collection[str]) -> tuple[int, str, list[str]]:
    for line_number, line in enumerate(islice(lines, MAX_HEADER_LINE_NUMBER), 1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            columns = [cell.strip().casefold() for cell in cells]
            if duplicate_columns := [column for column in required_columns if columns.count(column) > 1]:
                raise CsvError(f"{path.name} has a duplicate column: {duplicate_columns[0]}.")
            if set(required_columns) <= set(columns):
                return line_number, delimiter, columns
    raise CsvError(f"{path.name} needs a header row with these columns: {', '.join(required_columns)}.")


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_PREFIXES) else cell
