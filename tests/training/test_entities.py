import json

import pytest

from skipcast.core.errors import TranscriptError
from skipcast.core.sentences import TimedText
from skipcast.entities import gazetteer
from skipcast.entities.gazetteer import GazetteerEntry
from skipcast.training.data.corpus import CorpusEpisode, CorpusLabel
from skipcast.training.entities import advertisers, films, fitting

TITLES = ["Heat", "Speed", "Crash"]


def make_episode(show, texts, ads=()):
    return CorpusEpisode(
        show, show, "en", 60, [TimedText(i, i + 1, text) for i, text in enumerate(texts)], list(ads), []
    )


def test_mention_model_generalises_to_unseen_show_and_title(tmp_path):
    episodes = [
        make_episode(title, [f"We saw the movie {title}.", f"There was {title.lower()} on the road."] * 5)
        for title in TITLES
    ]
    label_records = (
        {"id": title, "first": 0, "last": 9, "mentions": [[i, title] for i in range(0, 10, 2)]} for title in TITLES
    )
    (labels_path := tmp_path / "films.jsonl").write_text("\n".join(map(json.dumps, label_records)))
    name_index = gazetteer.build_index(list(map(GazetteerEntry, TITLES)))
    scores_by_method = {
        row[:30].strip(): row[30:].split()
        for row in films.cross_validate_by_show(films.read_excerpts(episodes, labels_path, name_index))
    }
    assert scores_by_method["Baseline 1: every candidate"][:3] == ["0.50", "1.00", "0.67"]
    assert scores_by_method["All features"][2] == "1.00"
    with pytest.raises(TranscriptError, match="episode Heat, which is not in the corpus"):
        films.read_excerpts(episodes[1:], labels_path, name_index)


def test_sponsor_model_generalises_to_unseen_brand():
    template = "Sponsored by {0}. Even in London, {0} delivers."
    brands = ["Zorvex", "Quillo", "Brampt", "Yendle"]
    *training_episodes, test_episode = (
        make_episode(brand, [template.format(brand)], [CorpusLabel(0, 0, "host", brand)]) for brand in brands
    )
    model = advertisers.train_sponsor_model(training_episodes)
    report_rows = list(advertisers.evaluate_sponsor_model([test_episode], model))
    assert report_rows[1].split()[3:5] == ["1", "100.0%"]


@pytest.mark.parametrize(
    ("name", "label", "expected"),
    [
        ("Helix", "Helix Sleep", True),
        ("Home Depot", "The Home Depot", True),
        ("House", "House of Nuts", False),
        ("Roca", "ROKA", False),
        (None, "ROKA", False),
    ],
)
def test_correct_name_requires_equal_key_or_distinctive_prefix(name, label, expected):
    assert advertisers.is_correct_name(name, [label]) == expected


def test_lexicon_contains_only_words_used_by_several_shows():
    episodes = [make_episode(f"{n}", [f"We like Paris and {word}."]) for n, word in enumerate(["tea", "jam", "figs"])]
    assert json.loads(fitting.build_lexicon(episodes)) == {
        "lower case": {"10": "and like"},
        "capitalised": {"10": "paris"},
    }
