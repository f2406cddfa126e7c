import pytest

from skipcast.core.sentences import TimedText
from skipcast.models.speech.tokens import join_words, truncate_repetition

PREFIX_TOKENS = [101, 102, 103]


@pytest.mark.parametrize(("phrase_length", "repeat_count"), [(1, 20), (2, 8), (9, 3), (30, 2)])
def test_truncates_loop_after_first_occurrence(phrase_length, repeat_count):
    phrase_tokens = list(range(phrase_length))
    assert truncate_repetition(PREFIX_TOKENS + phrase_tokens * repeat_count) == PREFIX_TOKENS + phrase_tokens


@pytest.mark.parametrize(("phrase_length", "repeat_count"), [(0, 0), (2, 5), (14, 2)])
def test_keeps_natural_repetition(phrase_length, repeat_count):
    tokens = PREFIX_TOKENS + list(range(phrase_length)) * repeat_count
    assert truncate_repetition(tokens) == tokens


def make_subwords(*texts):
    return [TimedText(index / 4, (index + 1) / 4, text) for index, text in enumerate(texts)]


def test_splits_words_at_spaces_and_excludes_punctuation_from_duration():
    words = join_words(make_subwords(" Visit", " acme", ".", "com", ".", " "))
    assert words == [TimedText(0, 0.25, "Visit"), TimedText(0.25, 1, "acme.com.")]


def test_splits_words_in_unspaced_scripts():
    assert [word.text for word in join_words(make_subwords("你好", "世界", "。"))] == ["你好", "世界。"]


def test_caps_word_duration():
    first_word, second_word, _ = join_words(
        [TimedText(0, 9, " Stop."), TimedText(9, 20, " And"), TimedText(20, 21, " go")]
    )
    assert first_word.end < 2
    assert second_word.start > 18
