from skipcast.core.sentences import MAX_WORDS, TimedText, group_sentences, interpolate_words


def split_text(text, seconds=10):
    return list(group_sentences(interpolate_words(TimedText(0, seconds, text))))


def test_splits_at_full_stops_but_not_abbreviations():
    sentences = split_text('Ask Dr. Who at acme.com in the U.S. today. "Really?" Yes.')
    assert [sentence.text for sentence in sentences] == [
        "Ask Dr. Who at acme.com in the U.S. today.",
        '"Really?"',
        "Yes.",
    ]
    assert (sentences[0].start, round(sentences[-1].end, 6)) == (0, 10)


def test_splits_cjk_text_without_spaces():
    assert len(split_text("\u4f60\u597d\u3002\u518d\u89c1\u3002")) == 2


def test_splits_unpunctuated_speech_at_longest_pause():
    words = [TimedText(i, i + (0.2 if i == 24 else 0.9), f"w{i}") for i in range(60)]
    first_sentence, second_sentence = group_sentences(words)
    assert (first_sentence.text.split()[-1], second_sentence.text.split()[0]) == ("w24", "w25")
    assert all(len(sentence.text.split()) <= MAX_WORDS for sentence in split_text("word " * 1000))


def test_splits_unpunctuated_speech_at_segment_boundaries():
    segments = [TimedText(0, 9, "one " * 27), TimedText(9, 18, "two " * 27)]
    sentences = group_sentences(word for segment in segments for word in interpolate_words(segment))
    assert [set(sentence.text.split()) for sentence in sentences] == [{"one"}, {"two"}]


def test_splits_at_long_pause():
    assert len(list(group_sentences([TimedText(0, 1, "before"), TimedText(20, 21, "after")]))) == 2
