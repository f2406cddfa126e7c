"""Samples training examples: real, synthetic and spliced ad breaks, and hard negatives."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skipcast.core.evidence import KINDS
from skipcast.core.sentences import TimedText, group_sentences, interpolate_words
from skipcast.models.skim import SAMPLE_SUFFIX
from skipcast.training.data.asr_noise import AsrNoise
from skipcast.training.data.corpus import CorpusEpisode, SyntheticPassage

SHOW_CLASS, UNKNOWN_CLASS = 0, -100  # The classes are show, then KINDS. The loss ignores UNKNOWN_CLASS.
SKIM_SHARE = 0.1  # The fraction of examples that are skim samples instead of continuous speech.
EXAMPLE_WORDS = 480  # Exceeds the number of words that fit in one encoded example.
POSSIBLE_AD_LOG_ODDS = -1.5  # Above this n-gram score, an unreviewed sentence may be an unlabelled ad.


class LabelledText(NamedTuple):
    text: str
    label: int
    starts_ad: bool = False


LabelledTranscript = list[LabelledText]


class ExampleSampler:
    def __init__(
        self,
        episodes: Sequence[CorpusEpisode],
        synthetic_transcripts: Sequence[Sequence[SyntheticPassage]],
        ngram_scores: Mapping[str, NDArray[np.float32]],
        seed: int,
    ) -> None:
        self.rng = Random(seed)
        self.asr_noise = AsrNoise(s.text for episode in episodes for s in episode.sentences)
        transcripts = [_build_transcript(episode, ngram_scores[episode.id]) for episode in episodes]
        episode_counts = Counter(episode.show for episode in episodes)
        ads = [(transcript, ad) for transcript, e in zip(transcripts, episodes, strict=True) for ad in e.ads]
        ad_weights = _compute_novelty_weights([transcript[ad.first : ad.last + 1] for transcript, ad in ads])
        self._sample_ad = self._make_sampler(ads, ad_weights)
        positions, uniform_weights, hard_negative_weights = [], [], []
        for transcript, episode in zip(transcripts, episodes, strict=True):
            episode_count = episode_counts[episode.show]
            for i, log_odds in enumerate(ngram_scores[episode.id].tolist()):
                if transcript[i].label == SHOW_CLASS:
                    positions.append((transcript, i))
                    uniform_weights.append(1 / (len(transcript) * episode_count**0.5))
                    hard_negative_weights.append(2.5 ** min(log_odds, 1) * len(transcript[i].text) / episode_count**0.3)
        self._sample_uniform_position = self._make_sampler(positions, uniform_weights)
        self._sample_hard_negative_position = self._make_sampler(positions, hard_negative_weights)
        self.disputed_positions = [
            (transcript, i) for transcript, e in zip(transcripts, episodes, strict=True) for i in e.disputed_indices
        ]
        self.synthetic_transcripts = [
            [sentence for passage in passages for sentence in _split_passage(passage)]
            for passages in synthetic_transcripts
            if passages[1:]
        ]
        synthetic_passages = [passage for passages in synthetic_transcripts for passage in passages]
        self.synthetic_ads = [_split_passage(passage) for passage in synthetic_passages if passage.kind != "show"]
        self.synthetic_negatives = [_split_passage(passage) for passage in synthetic_passages if passage.kind == "show"]
        self._negative_weights = [len(passage.text) ** 2 for passage in synthetic_passages if passage.kind == "show"]

    def sample_example(self) -> LabelledTranscript:
        if self.rng.random() < SKIM_SHARE:
            return self._simulate_skim([sentence for _ in range(4) for sentence in self._sample_segment()])
        return self._add_asr_noise(self._sample_segment())

    def _sample_segment(self) -> LabelledTranscript:
        sampler_weights = {
            self._sample_real_break: 32,
            self._sample_spliced_transcript: 27,
            self._sample_synthetic_transcript: 17 * bool(self.synthetic_transcripts),
            self._sample_disputed_sentence: 14 * bool(self.disputed_positions),
            self._sample_hard_negative: 10,
        }
        return self.rng.choices(list(sampler_weights), list(sampler_weights.values()))[0]()

    def _sample_synthetic_transcript(self) -> LabelledTranscript:
        sentences = self.rng.choice(self.synthetic_transcripts)
        return sentences[self.rng.randrange(1 + len(sentences) // 5) :]

    def _sample_disputed_sentence(self) -> LabelledTranscript:
        return self._sample_context(*self.rng.choice(self.disputed_positions))

    def _sample_real_break(self) -> LabelledTranscript:
        transcript, ad = self._sample_ad()
        return self._sample_context(transcript, self.rng.randint(ad.first, ad.last))

    def _sample_hard_negative(self) -> LabelledTranscript:
        return self._sample_context(*self._sample_hard_negative_position())

    def _sample_context(self, transcript: LabelledTranscript, index: int) -> LabelledTranscript:
        max_start_index = _seek_backward(transcript, len(transcript), 400)
        start_index = min(_seek_backward(transcript, index, self.rng.randint(60, 320)), max_start_index)
        return transcript[start_index : _seek_forward(transcript, start_index, EXAMPLE_WORDS)]

    def _sample_spliced_transcript(self) -> LabelledTranscript:
        """Return show text with inserted ads and off-topic passages, so that a topic change does not imply an ad."""
        transcript, sentence_index = self._sample_show_position()
        sentences: LabelledTranscript = []
        for iteration in range(4):
            stop_index = _seek_forward(transcript, sentence_index, self.rng.randint(0 if iteration == 0 else 25, 120))
            sentences += transcript[sentence_index:stop_index]
            sentence_index = stop_index
            if self.rng.random() < 0.35:
                sentences += self._sample_off_topic_passage()
            if self.rng.random() < 0.65:
                sentences += [
                    sentence for _ in range(self.rng.choice([1, 1, 2, 3])) for sentence in self._sample_ad_text()
                ]
        return sentences[: _seek_forward(sentences, 0, EXAMPLE_WORDS)]

    def _sample_show_position(self) -> tuple[LabelledTranscript, int]:
        """Return a real or synthetic show transcript and a start index, so synthetic style does not predict an ad."""
        if self.synthetic_negatives and self.rng.random() < 0.35:
            passages = self.rng.choices(self.synthetic_negatives, self._negative_weights, k=3)
            return [sentence for sentences in passages for sentence in sentences], 0
        return self.rng.choice([self._sample_uniform_position, self._sample_hard_negative_position])()

    def _sample_off_topic_passage(self) -> LabelledTranscript:
        if self.synthetic_negatives and self.rng.random() < 0.7:
            return self.rng.choice(self.synthetic_negatives)
        transcript, sentence_index = self._sample_hard_negative_position()
        return transcript[
            _seek_backward(transcript, sentence_index, 30) : _seek_forward(transcript, sentence_index, 50)
        ]

    def _sample_ad_text(self) -> LabelledTranscript:
        if self.synthetic_ads and self.rng.random() < 0.6:
            return self.rng.choice(self.synthetic_ads)
        transcript, ad = self._sample_ad()
        return transcript[ad.first : ad.last + 1]

    def _simulate_skim(self, sentences: LabelledTranscript) -> LabelledTranscript:
        """Return skim samples of `sentences`: a third of the words, regardless of sentence boundaries."""
        words = [LabelledText(word, sentence.label) for sentence in sentences for word in sentence.text.split()]
        samples = []
        for start_index in range(self.rng.randrange(40), len(words), 42):
            sample = words[start_index : start_index + self.rng.randint(10, 17)]
            text = " ".join(self.asr_noise.corrupt_word(word.text, 0.08, self.rng) for word in sample)
            samples.append(LabelledText(text + SAMPLE_SUFFIX, _get_majority_label(sample)))
        return samples

    def _add_asr_noise(self, sentences: LabelledTranscript) -> LabelledTranscript:
        """Add ASR errors to `sentences`, then split the words into sentences again, as at inference."""
        error_rate = self.rng.choice([0, 0, 0.03, 0.06, 0.1])
        strip_punctuation = self.rng.random() < 0.12
        words: LabelledTranscript = []
        for sentence in sentences:
            for i, word in enumerate(sentence.text.split()):
                text = self.asr_noise.corrupt_word(word, error_rate, self.rng)
                text = re.sub(r"[,.?!]+$", "", text) if strip_punctuation else text
                words.append(LabelledText(text, sentence.label, sentence.starts_ad and i == 0))
        # A word's start time encodes its index, and its random end time simulates the pause after it.
        timed_words = (TimedText(i, i + 1 - self.rng.random() / 2, word.text) for i, word in enumerate(words))
        noisy_sentences = []
        for start, end, text in group_sentences(timed_words):
            sentence_words = words[int(start) : int(end - 0.25) + 1]
            noisy_sentences.append(
                LabelledText(text, _get_majority_label(sentence_words), any(word.starts_ad for word in sentence_words))
            )
        return noisy_sentences

    def _make_sampler[T](self, population: Sequence[T], weights: Sequence[float]) -> Callable[[], T]:
        cumulative_weights = list(accumulate(weights))
        return lambda: self.rng.choices(population, cum_weights=cumulative_weights)[0]


def _build_transcript(episode: CorpusEpisode, ngram_scores: NDArray[np.float32]) -> LabelledTranscript:
    labels = np.where(ngram_scores > POSSIBLE_AD_LOG_ODDS, UNKNOWN_CLASS, SHOW_CLASS)
    for first_index, last_index in episode.reviewed_ranges:
        labels[first_index : last_index + 1] = SHOW_CLASS
    for ad in episode.ads:
        labels[ad.first : ad.last + 1] = 1 + KINDS.index(ad.kind)
    ad_start_indices = {ad.first for ad in episode.ads}
    return [LabelledText(s.text, int(labels[i]), i in ad_start_indices) for i, s in enumerate(episode.sentences)]


def _split_passage(passage: SyntheticPassage) -> LabelledTranscript:
    label = SHOW_CLASS if passage.kind == "show" else 1 + KINDS.index(passage.kind)
    sentences = group_sentences(interpolate_words(TimedText(0, 0, passage.text)))
    return [LabelledText(sentence.text, label, i == 0 and label != SHOW_CLASS) for i, sentence in enumerate(sentences)]


def _compute_novelty_weights(ads: Sequence[LabelledTranscript]) -> list[float]:
    """Weight each ad by its distinct 4-grams, so that duplicate ads share one weight and longer ads weigh more."""
    words_by_ad = [re.findall(r"\w+", " ".join(sentence.text for sentence in ad).lower()) for ad in ads]
    ngrams_by_ad = [
        set(zip(words, words[1:], words[2:], words[3:], strict=False)) or {tuple(words)} for words in words_by_ad
    ]
    ngram_counts = Counter(ngram for ngrams in ngrams_by_ad for ngram in ngrams)
    return [sum(1 / ngram_counts[ngram] for ngram in ngrams) / len(ngrams) ** 0.5 for ngrams in ngrams_by_ad]


def _get_majority_label(words: LabelledTranscript) -> int:
    return Counter(word.label for word in words).most_common(1)[0][0]


def _seek_backward(transcript: LabelledTranscript, index: int, word_count: int) -> int:
    while index > 0 and word_count > 0:
        index -= 1
        word_count -= len(transcript[index].text.split())
    return index


def _seek_forward(transcript: LabelledTranscript, index: int, word_count: int) -> int:
    while index < len(transcript) and word_count > 0:
        word_count -= len(transcript[index].text.split())
        index += 1
    return index
