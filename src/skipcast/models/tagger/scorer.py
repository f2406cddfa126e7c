"""Scores a stream of sentences, routing each to the network for its language."""

import logging
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby

from skipcast.core.errors import ModelError
from skipcast.core.evidence import ENGLISH, Sentence
from skipcast.core.sentences import TimedText
from skipcast.detection.viterbi import combine_log_odds
from skipcast.models.onnx_runtime import Array
from skipcast.models.tagger.languages import LanguageTracker
from skipcast.models.tagger.sliding_window import SlidingWindow, TaggerNetwork

SHOW_LOG_ODDS = (-10.0, -10.0, -10.0, -10.0)

# The multilingual head is underconfident, so its higher log odds are rescaled to match the English tagger's.
BOOST_FROM_LOG_ODDS, MAX_BOOST = -1.25, 3.0

log = logging.getLogger(__name__)


class TaggerScorer:
    def __init__(self, english_network: TaggerNetwork, load_multilingual_network: Callable[[], TaggerNetwork]) -> None:
        self._english_network, self._load_multilingual_network = english_network, load_multilingual_network
        self._language_tracker = LanguageTracker(english_network.tokenise_text)
        self._language = ENGLISH
        self._window: SlidingWindow | None = SlidingWindow(english_network)

    @property
    def first_pending_sentence(self) -> TimedText | None:
        return (self._window and self._window.first_pending_sentence) or self._language_tracker.first_pending_sentence

    def add_sentences(self, sentences: Sequence[TimedText], until: float = math.inf) -> list[Sentence]:
        scored_sentences = []
        for language, language_run in groupby(
            self._language_tracker.add_sentences(sentences, until), key=lambda pair: pair[1]
        ):
            if language != self._language:
                scored_sentences += self._score_sentences([], until=math.inf)
                network = self._english_network if language == ENGLISH else self._multilingual_network
                self._language, self._window = language, SlidingWindow(network) if network else None
            scored_sentences += self._score_sentences([sentence for sentence, _ in language_run], until=-math.inf)
        return scored_sentences + self._score_sentences([], until)

    @cached_property
    def _multilingual_network(self) -> TaggerNetwork | None:
        """The network, or None if loading fails. The cache is per scorer, so the next episode retries the download."""
        try:
            return self._load_multilingual_network()
        except ModelError as error:
            log.warning("Speech in other languages is classified as show in this episode. %s", error)
            return None

    def _score_sentences(self, sentences: Sequence[TimedText], until: float) -> list[Sentence]:
        if self._window is None:
            return [Sentence(*sentence, SHOW_LOG_ODDS, 0.0, self._language) for sentence in sentences]
        return [
            _build_sentence(*sentence_logits, self._language)
            for sentence_logits in self._window.add_sentences(sentences, until)
        ]


def _build_sentence(sentence: TimedText, logits: Array, language: str) -> Sentence:
    log_odds = (logits[1:-1] - logits[0]).tolist()
    log_odds_offset = (
        0 if language == ENGLISH else min(MAX_BOOST, max(0, 2 * (combine_log_odds(log_odds) - BOOST_FROM_LOG_ODDS)))
    )
    host, spot, promo, self_promo = (round(value + log_odds_offset, 2) for value in log_odds)
    opening_probability = round(1 / (1 + math.exp(-logits[-1])), 2)
    return Sentence(*sentence, (host, spot, promo, self_promo), opening_probability, language)
