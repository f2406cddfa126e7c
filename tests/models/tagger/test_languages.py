"""Tests language identification through the scorer and the decoder, with the real models."""

import math
import os
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from skipcast.core.evidence import Calibration, CalibrationPoint, EvidenceBatch, Sentence
from skipcast.core.result import Ad
from skipcast.core.sentences import TimedText, group_sentences, interpolate_words
from skipcast.detection.decoder import Decoder, Policy
from skipcast.models.hub import fetch_model_file
from skipcast.models.tagger.model import Tagger
from skipcast.models.tagger.multilingual import BASE_MODEL_REPO, UnigramTokenizer
from skipcast.models.tagger.sliding_window import MAX_LOOKAHEAD_SECONDS
from tests.paths import ROOT

ENGLISH_SHOW = (
    "The river froze early that year, and the ferry stopped running in November. My grandmother had to walk "
    "to the next village for flour. She never talked about it much. We only found the letters after she "
    "died, in a tin under the stairs. "
)
ENGLISH_AD = (
    "This episode is brought to you by Dozewell. Their mattress keeps you cool all night and ships free to "
    "your door. Go to dozewell.com and use code RIVER for twenty percent off your first order. "
)
GERMAN_SHOW = (
    "Hallo und herzlich willkommen. Heute sprechen wir über den Winter, in dem der Fluss zufror. Ja, genau. "
    "Meine Großmutter musste damals zu Fuß ins nächste Dorf gehen, weil die Fähre nicht mehr fuhr. Okay. "
    "Sie hat nie viel darüber gesprochen, und die Briefe haben wir erst nach ihrem Tod gefunden. "
)
GERMAN_AD = (
    "Diese Folge wird präsentiert von Schlafgut. Die Matratze von Schlafgut hält dich die ganze Nacht kühl "
    "und wird kostenlos zu dir nach Hause geliefert. Du kannst sie hundert Nächte ohne Risiko testen. Geh "
    "jetzt auf schlafgut.de und spare mit dem Code FLUSS zwanzig Prozent auf deine erste Bestellung. "
)
SPANISH_SHOW = (
    "Mi abuela vivía en un pueblo muy pequeño cerca de la frontera. Cuando llegó el invierno, no teníamos "
    "nada para comer. Entonces mi padre decidió caminar hasta la ciudad para buscar trabajo. Nunca volvimos "
    "a saber de él, y todavía guardo su última carta. "
)
OTHER_SHOWS = {
    "de": GERMAN_SHOW,
    "es": SPANISH_SHOW,
    "fr": "Bonjour à tous. Cette année-là, la rivière a gelé très tôt et le bac ne traversait plus. ",
    "zh": "那年冬天河水很早就结冰了。我的祖母只好走路去邻村买面粉。她很少提起这件事。",
    "th": "ปีนั้นแม่น้ำแห้งเร็วมาก คุณยายของฉันต้องเดินไปซื้อข้าวที่หมู่บ้านข้างๆ. ",
    "am": "በዚያ ዓመት ወንዙ ቀድሞ ደረቀ። አያቴ ዱቄት ለመግዛት ወደ ጎረቤት መንደር ሄደች. ",
    "und": "ᎣᏏᏲ ᏂᎦᏓ ᎤᎵᎮᎵᏍᏗ ᎪᎯ ᎢᎦ ᎠᎹ ᎤᏴᏢ ᎨᏒᎢ ᎡᎵᏏ ᎤᏪᏅᏒ ᎦᏚᎲᎢ. ",
}


@pytest.fixture(scope="module")
def tagger() -> Tagger:
    return Tagger()


def make_sentences(text: str) -> list[TimedText]:
    return list(group_sentences(interpolate_words(TimedText(0, len(text.encode()) / 15, text))))


def group_text_by_language(scored_sentences: list[Sentence]) -> list[tuple[str, str]]:
    language_groups = groupby(scored_sentences, key=lambda sentence: sentence.language)
    return [
        (language, " ".join(sentence.text for sentence in language_run) + " ")
        for language, language_run in language_groups
    ]


def decode_ads(scored_sentences: list[Sentence], other_languages: bool) -> list[Ad]:
    calibration = Calibration(curve=[CalibrationPoint(0.8, 120)])
    batch = EvidenceBatch(
        until=scored_sentences[-1].end, sentences=scored_sentences, calibration=calibration, is_final=True
    )
    return Decoder(Policy(120, other_languages), [batch]).ads


def score_text(tagger: Tagger, text: str) -> list[Sentence]:
    return tagger.create_scorer().add_sentences(make_sentences(text))


def score_text_in_subprocess(text: str, statement: str, **environment: str) -> subprocess.CompletedProcess[str]:
    """Score `text` in a new process, where no model is cached, and then run `statement`."""
    script = f"""
from skipcast.models.tagger import languages
from tests.models.tagger.test_languages import Tagger, get_max_non_english_log_odds, score_text
scored_sentences = score_text(Tagger(), {text!a})
{statement}
"""
    command = [sys.executable, "-c", script]
    return subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, check=True)


def get_max_non_english_log_odds(scored_sentences: list[Sentence]) -> float:
    return max(max(sentence.log_odds) for sentence in scored_sentences if sentence.language != "en")


@pytest.mark.parametrize(
    "inserted_text",
    [
        "It had a certain charm. Je ne sais quoi. ",
        "And then he said it. Hasta la vista, baby. ",
        "Srinivasan Venkataraghavan, Wojciech Szczesny and Ngozi Adebayo. ",
        "so the furry stop ruining in no vember an my gran mutter hadda wok four flower. ",
        "The sign said 面粉, which means flour. ",
        "... ... 1947. ♪ ",
    ],
)
def test_short_insertion_does_not_switch_from_english(tagger: Tagger, inserted_text: str) -> None:
    scored_sentences = score_text(tagger, ENGLISH_SHOW + inserted_text + ENGLISH_SHOW)
    assert {sentence.language for sentence in scored_sentences} == {"en"}


def test_english_does_not_load_identifier() -> None:
    process = score_text_in_subprocess(
        ENGLISH_AD + ENGLISH_SHOW, "print(languages._load_identifier.cache_info().currsize)"
    )
    assert process.stdout.split() == ["0"]


def test_switches_to_german_at_first_german_sentence(tagger: Tagger) -> None:
    scored_sentences = score_text(tagger, ENGLISH_AD + GERMAN_SHOW)
    assert group_text_by_language(scored_sentences) == [("en", ENGLISH_AD), ("de", GERMAN_SHOW)]


def test_spanish_segment_has_exact_boundaries(tagger: Tagger) -> None:
    scored_sentences = score_text(tagger, ENGLISH_SHOW + SPANISH_SHOW + ENGLISH_SHOW)
    assert group_text_by_language(scored_sentences) == [
        ("en", ENGLISH_SHOW),
        ("es", SPANISH_SHOW),
        ("en", ENGLISH_SHOW),
    ]


@pytest.mark.parametrize("language", OTHER_SHOWS)
def test_non_english_show_is_not_detected_as_ad(tagger: Tagger, language: str) -> None:
    scored_sentences = score_text(tagger, OTHER_SHOWS[language] * 4 + " " + ENGLISH_SHOW)
    assert [detected_language for detected_language, _ in group_text_by_language(scored_sentences)] == [language, "en"]
    assert decode_ads(scored_sentences, other_languages=True) == []


@pytest.mark.parametrize("other_languages", [False, True])
def test_german_spot_is_cut_only_with_other_languages_enabled(tagger: Tagger, other_languages: bool) -> None:
    scored_sentences = score_text(tagger, ENGLISH_SHOW + GERMAN_AD + ENGLISH_SHOW)
    (ad,) = decode_ads(scored_sentences, other_languages)
    ad_sentences = [
        sentence for sentence in scored_sentences if ad.start < (sentence.start + sentence.end) / 2 < ad.end
    ]
    assert group_text_by_language(ad_sentences) == [("de", GERMAN_AD)]
    assert ad.cut == other_languages


def test_detects_long_ad_within_german_show(tagger: Tagger) -> None:
    scored_sentences = score_text(tagger, GERMAN_SHOW * 2 + GERMAN_AD * 3 + GERMAN_SHOW * 2)
    ads = decode_ads(scored_sentences, other_languages=True)
    ad_sentences = [sentence for sentence in scored_sentences if sentence.text in GERMAN_AD]
    assert (ads[0].start, ads[-1].end) == pytest.approx((ad_sentences[0].start, ad_sentences[-1].end), abs=15)


def test_streams_sentences_in_order_within_lookahead(tagger: Tagger) -> None:
    input_sentences = make_sentences(ENGLISH_AD + GERMAN_SHOW + SPANISH_SHOW + ENGLISH_SHOW + "Wojciech Szczesny.")
    scorer, scored_sentences = tagger.create_scorer(), []
    for added_count, sentence in enumerate(input_sentences, 1):
        scored_sentences += scorer.add_sentences([sentence], until=sentence.end)
        assert scorer.first_pending_sentence == (
            input_sentences[len(scored_sentences)] if len(scored_sentences) < added_count else None
        )
        assert (
            scorer.first_pending_sentence is None
            or scorer.first_pending_sentence.end > sentence.end - MAX_LOOKAHEAD_SECONDS
        )
    scored_sentences += scorer.add_sentences([], until=input_sentences[-1].end + MAX_LOOKAHEAD_SECONDS)
    assert [TimedText(*sentence[:3]) for sentence in scored_sentences] == input_sentences
    assert group_text_by_language(scored_sentences) == group_text_by_language(
        tagger.create_scorer().add_sentences(input_sentences, until=math.inf)
    )


def test_other_languages_score_as_show_if_download_fails(tmp_path: Path) -> None:
    statement = "print(len(scored_sentences), get_max_non_english_log_odds(scored_sentences) < -5)"
    text = GERMAN_AD + ENGLISH_SHOW + SPANISH_SHOW
    process = score_text_in_subprocess(text, statement, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    assert process.stdout.split() == [str(len(make_sentences(text))), "True"]
    assert process.stderr.count("Could not download") == 1


def test_unigram_tokenizer_matches_reference() -> None:
    reference_tokenizer, tokenizer = (
        Tokenizer.from_file(str(fetch_model_file(BASE_MODEL_REPO, "tokenizer.json"))),
        UnigramTokenizer(),
    )
    for text in (ENGLISH_AD, GERMAN_AD, *(OTHER_SHOWS[language] for language in ("es", "fr", "zh", "th"))):
        assert tokenizer.tokenise_text(text) == reference_tokenizer.encode(text.lower(), add_special_tokens=False).ids
