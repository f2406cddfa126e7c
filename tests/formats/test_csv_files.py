import csv

import pytest

from skipcast.formats import csv_files
from skipcast.formats.csv_files import CsvError


def read_cells(tmp_path, content):
    (path := tmp_path / "list.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [row.cells for row in csv_files.read_rows(path, ["name"])]


@pytest.mark.parametrize(
    "content",
    [
        'name,year\n"Amélie, again",2001\n',
        "\ufeffName;YEAR\r\n\r\nAmélie, again;2001\r\n;\r\n",
        "My films\n\n name \tyear\nAmélie, again\t 2001\nname\tyear\n",
        'sep=,\nname,year\r"Amélie, again",2001,,\r',
    ],
)
def test_reads_any_spreadsheet_dialect(tmp_path, content):
    assert read_cells(tmp_path, content) == [{"name": "Amélie, again", "year": "2001"}]


def test_keeps_comma_in_single_column_file(tmp_path):
    assert read_cells(tmp_path, "name\nMonsters, Inc.\n") == [{"name": "Monsters, Inc."}]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("title,year\nUp,2009\n", "header row with these columns: name"),
        ("name,Name\nUp,Down\n", "duplicate column: name"),
        ("name,year\nMonsters, Inc.,2001\n", "line 2 has 3 cells"),
        ('name,year\n"Up,2009\n', "line 2.*quotes"),
        ("name\nAmélie\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_malformed_csv_error_names_cause(tmp_path, content, expected_message):
    with pytest.raises(CsvError, match=expected_message):
        read_cells(tmp_path, content)


def test_escapes_formula_prefixes():
    text = "".join(csv_files.iter_csv(["name", "seconds"], [["=1+1", -5], [" @home", 2]]))
    assert list(csv.reader(text.splitlines()))[1:] == [["'=1+1", "-5"], ["' @home", "2"]]
