import pytest

from skipcast.core.sentences import TimedText
from skipcast.entities.mentions import find_mentions


@pytest.fixture
def gazetteer_path(tmp_path):
    path = tmp_path / "names.csv"
    path.write_text("name,year\nToy Story,1995\nToy Story 3,2010\nReservoir Dogs,1992\nGravity,2013\nUp,2009\n")
    return path


def make_sentences(*texts):
    return [TimedText(10 * i, 10 * i + 10, text) for i, text in enumerate(texts)]


def test_finds_misrecognised_title_with_timestamps(gazetteer_path):
    [mention] = find_mentions(
        make_sentences("Hello.", "Last night we watched the movie Reservoir Dog."), gazetteer_path
    )
    assert (mention.name, mention.year, mention.heard) == ("Reservoir Dogs", "1992", "Reservoir Dog")
    assert 16 < mention.start < mention.end <= 20


def test_prefers_longer_of_overlapping_titles(gazetteer_path):
    [mention] = find_mentions(make_sentences("My favourite film is Toy Story three."), gazetteer_path)
    assert mention.name == "Toy Story 3"


def test_common_word_matches_title_only_in_title_context(gazetteer_path):
    assert find_mentions(make_sentences("The film put up with gravity and heat."), gazetteer_path) == []
    [mention] = find_mentions(make_sentences("Have you seen the movie Gravity?"), gazetteer_path)
    assert mention.name == "Gravity"


def test_custom_context_words_raise_confidence(tmp_path):
    (books_path := tmp_path / "books.csv").write_text("name\nMiddlemarch\n")
    sentences = make_sentences("I read the novel Middlemarch last year.")
    [mention] = find_mentions(sentences, books_path, "read,novel")
    assert all(
        mention.confidence > baseline_mention.confidence for baseline_mention in find_mentions(sentences, books_path)
    )


def test_empty_transcript_has_no_mentions(gazetteer_path):
    assert find_mentions([], gazetteer_path) == find_mentions(make_sentences("", "..."), gazetteer_path) == []
