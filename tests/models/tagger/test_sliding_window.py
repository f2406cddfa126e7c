import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skipcast.core.sentences import TimedText
from skipcast.models.tagger.sliding_window import MAX_LOOKAHEAD_SECONDS, WINDOW_TOKENS, SlidingWindow


class MeanTokenNetwork:
    """A network whose logits are each sentence's mean token, which exposes any misaligned token."""

    def __init__(self):
        self.window_sizes = []

    def tokenise_text(self, text):
        return [0] if text == "." else list(map(int, text.split()))

    def encode_tokens(self, tokens, force_deep):
        self.window_sizes.append(len(tokens))
        return np.array(tokens, np.float32)[:, None]

    def compute_logits(self, mean_states, token_counts):
        return np.repeat(mean_states, 6, axis=1)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 300), st.floats(0, 40)), max_size=25))
def test_scores_each_sentence_once_in_order_from_own_tokens_within_lookahead(sentence_specs):
    network, current_time, sentences, scored_sentences = MeanTokenNetwork(), 0.0, [], []
    scorer = SlidingWindow(network)
    for token, (token_count, duration) in enumerate(sentence_specs, 1):
        sentences.append(TimedText(current_time, current_time := current_time + duration, f"{token} " * token_count))
        scored_sentences += scorer.add_sentences(sentences[-1:], current_time)
        assert (
            scorer.first_pending_sentence is None
            or scorer.first_pending_sentence.end > current_time - MAX_LOOKAHEAD_SECONDS
        )
    scored_sentences += scorer.add_sentences([], math.inf)
    assert [sentence for sentence, _ in scored_sentences] == sentences
    expected_logits = [token if token_count else 0 for token, (token_count, _) in enumerate(sentence_specs, 1)]
    assert [logits[0] for _, logits in scored_sentences] == expected_logits
    assert max(network.window_sizes, default=0) <= WINDOW_TOKENS


def test_encodes_each_token_once():
    network = MeanTokenNetwork()
    SlidingWindow(network).add_sentences([TimedText(time, time + 1, "7 " * 18) for time in range(700)], math.inf)
    assert sum(network.window_sizes) == 700 * 18
