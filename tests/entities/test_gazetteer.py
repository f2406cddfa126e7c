import os

import pytest

from skipcast.entities import gazetteer
from skipcast.entities.gazetteer import GazetteerEntry
from skipcast.entities.words import compute_key, split_words
from skipcast.formats.csv_files import CsvError


def write_gazetteer(tmp_path, csv_text):
    (path := tmp_path / "names.csv").write_text(csv_text, encoding="utf-8")
    return path


def find_matching_names(text, entries, min_ratios=(1,) * 6):
    return [match.entry.name for match in gazetteer.build_index(entries).find_matches(split_words([text]), min_ratios)]


@pytest.mark.parametrize("budget", ["63000000", "$63,000,000.00", "63.000.000 €", "6,3E+07", "63 000 000"])
def test_parses_spreadsheet_budget_formats(tmp_path, budget):
    path = write_gazetteer(tmp_path, f'\ufeffBudget;Name;Keywords\n\n{budget};The  Matrix;"hacker; dream"\n')
    assert gazetteer.read_entries(path) == [GazetteerEntry("The Matrix", (), ("hacker", "dream"), 63_000_000)]


@pytest.mark.parametrize(
    ("csv_text", "expected_message"),
    [
        ("name,budget\nUp,175 million\n", "line 2: cannot parse budget '175 million'"),
        ("name,year\n,2009\n", "no values"),
        ("name\n" + "Up\n" * (gazetteer.MAX_NAMES + 1), "limit of 100,000 names"),
        ("name\n" + " " * gazetteer.MAX_FILE_BYTES, "limit of 20 MB"),
    ],
    ids=["budget", "empty", "names", "bytes"],
)
def test_invalid_gazetteer_error_states_cause(tmp_path, csv_text, expected_message):
    with pytest.raises(CsvError, match=expected_message):
        gazetteer.read_entries(write_gazetteer(tmp_path, csv_text))


def test_parses_nan_budget_and_decimal_year(tmp_path):
    assert gazetteer.read_entries(write_gazetteer(tmp_path, "name,year,budget\nUp,2009.0,NaN\n")) == [
        GazetteerEntry("Up", year="2009")
    ]


def test_reloads_index_when_file_changes(tmp_path):
    path = write_gazetteer(tmp_path, "name\nUp\n")
    assert gazetteer.load_index(path) is gazetteer.load_index(path)
    os.utime(write_gazetteer(tmp_path, "name\nJaws\n"), (0, 0))
    assert gazetteer.load_index(path).entries == {GazetteerEntry("Jaws")}


@pytest.mark.parametrize(
    ("name", "transcribed_name"),
    [("Rocky II", "rocky two"), ("1984", "nineteen eighty-four"), ("Füm", "FUM"), ("AT&T", "A T and T")],
)
def test_key_is_equal_across_spellings(name, transcribed_name):
    assert compute_key(name) == compute_key(transcribed_name)


def test_applies_minimum_ratio_per_ngram_length():
    entries = [GazetteerEntry("Coco"), GazetteerEntry("Point Break")]
    assert find_matching_names("cocoa and point brake", entries, [0.8, 0.9]) == ["Coco"]
    assert find_matching_names("cocoa and point brake", entries, [0.9, 0.8]) == ["Point Break"]


def test_partial_title_matches_earliest_entry_of_series():
    entries = [
        GazetteerEntry("Ace Ventura: When Nature Calls", year="1995"),
        GazetteerEntry("Ace Ventura: Pet Detective", year="1994"),
    ]
    assert find_matching_names("Ace Ventura", entries) == ["Ace Ventura: Pet Detective"]
    assert find_matching_names("part two", [GazetteerEntry("The Godfather: Part II")]) == []
