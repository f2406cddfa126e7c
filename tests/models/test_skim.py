from itertools import pairwise

import pytest

from skipcast.core.sentences import TimedText
from skipcast.core.settings import Settings
from skipcast.detection.decoder import Decoder, Policy
from skipcast.models.pipeline import AnalysisPipeline
from skipcast.models.skim import LOOKBACK_CELLS, MAX_CELL_SECONDS, Skim
from skipcast.training.evaluation.runner import TranscriptSkimSource
from tests.scripted_worker import make_scored_sentence
from tests.speech import EPISODE_PATH, verify_detected_cuts

EPISODE_SECONDS = 3600


def score_sentences_by_keyword(sentences):
    """Score `Buy` as an ad in any text, and `Intro` only in fully transcribed text."""
    keywords_by_is_sample = {True: ["Buy"], False: ["Buy", "Intro"]}
    return [
        make_scored_sentence(
            start, end, 8 if any(keyword in text for keyword in keywords_by_is_sample[text.endswith("|")]) else -8
        )
        for start, end, text in sentences
    ]


class SpySkimSource(TranscriptSkimSource):
    def __init__(self, word_by_second):
        words = [TimedText(time, time + 1, f"{word_by_second.get(time, 'Show')}.") for time in range(EPISODE_SECONDS)]
        super().__init__(words, EPISODE_SECONDS)
        self.discarded_until = self.transcribed_seconds = 0

    def transcribe_spans(self, spans):
        assert all(span.start >= self.discarded_until and span.duration <= 2 * MAX_CELL_SECONDS for span in spans)
        self.transcribed_seconds += sum(span.duration for span in spans)
        return super().transcribe_spans(spans)

    def discard_samples_before(self, time_seconds):
        self.discarded_until = time_seconds


def run_skim(source, encoder_change_times=()):
    passages = list(Skim(source, score_sentences_by_keyword, encoder_change_times=encoder_change_times).iter_passages())
    for previous_passage, next_passage in pairwise(passages):
        assert previous_passage.until <= min(
            [next_passage.until, *(sentence.start for sentence in next_passage.sentences)]
        )
    assert passages[-1].until == EPISODE_SECONDS
    start_times = [sentence.start for passage in passages for sentence in passage.sentences]
    assert start_times == sorted(set(start_times))
    return set(start_times)


def test_transcribes_only_opening_and_closing_cells_without_ads():
    transcribed_times = run_skim(SpySkimSource({}))
    assert transcribed_times >= {*range(60), *range(EPISODE_SECONDS - 40, EPISODE_SECONDS)}
    assert not transcribed_times & set(range(120, EPISODE_SECONDS - 90))


@pytest.mark.parametrize("start", [*range(70, 700, 37), EPISODE_SECONDS - 200])
def test_ad_sample_selects_whole_ad_and_few_other_cells(start):
    lead_in, ad_body = range(start, start + (LOOKBACK_CELLS - 2) * 14), range(start + 56, start + 75)
    ad_tail = range(ad_body.stop, ad_body.stop + 100)
    source = SpySkimSource(dict.fromkeys([*lead_in, *ad_tail], "Intro") | dict.fromkeys(ad_body, "Buy"))
    assert run_skim(source) >= set(range(start - 5, ad_tail.stop + 5))
    assert source.transcribed_seconds < 450


def test_transcribes_unsampled_ad_after_encoder_change():
    ad_words = dict.fromkeys(range(1000, 1060), "Intro")
    assert not run_skim(SpySkimSource(ad_words)) & set(ad_words)
    assert run_skim(SpySkimSource(ad_words), encoder_change_times=[1000]) >= set(ad_words)


@pytest.fixture(scope="module")
def pipeline():
    return AnalysisPipeline(Settings())


@pytest.mark.parametrize("modes", [("skim", "skim"), ("thorough", "skim")], ids="-".join)
def test_resumed_analysis_detects_same_ads(pipeline, modes):
    batches = []
    for batch in pipeline.analyse_audio([EPISODE_PATH.read_bytes()], modes[0]):
        batches.append(batch)
        if batch.until > 45:
            break
    context = [TimedText(*sentence[:3]) for batch in batches for sentence in batch.sentences]
    batches += pipeline.analyse_audio([EPISODE_PATH.read_bytes()], modes[1], batches[-1].until, context)
    sentences = [sentence for batch in batches for sentence in batch.sentences]
    assert all(previous_sentence.end <= next_sentence.start for previous_sentence, next_sentence in pairwise(sentences))
    assert verify_detected_cuts(Decoder(Policy(Settings().mtbfp), batches).get_result().model_dump())
