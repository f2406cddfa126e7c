import pytest

from skipcast.core.result import Ad
from skipcast.core.sentences import TimedText
from skipcast.entities.sponsors import assign_sponsors


def identify_sponsor(ad_text, gazetteer_path=None, kind="host", **ad_fields):
    sentences = [TimedText(0, 9, "We were talking about Netflix."), TimedText(10, 40, ad_text)]
    ad = Ad(start=10, end=40, kind=kind, confidence=1, cut=True, **ad_fields)
    return assign_sponsors([ad], sentences, gazetteer_path)[0].sponsor


@pytest.mark.parametrize(
    ("ad_text", "expected_sponsor"),
    [
        ("This show is sponsored by Better Help. Visit better help dot com slash show.", "BetterHelp"),
        ("Protect your home with Simply Safe. Go to simplysafe.com today.", "SimpliSafe"),
        ("Unlike Verizon, Mint Mobile is cheap. Switch at mintmobile.com slash show.", "Mint Mobile"),
        ("Brought to you by Bright Harbor. Bright Harbor insures boats. See brightharbor.com.", "Bright Harbor"),
        ("our socks last for years so go to zorvex.com and get a pair", "Zorvex"),
        ("Sponsored by Kwilo. Try Kwilo today. That's K-W-Y-L-O dot com.", "Kwylo"),
        ("Who took the cat? Listen to Nine Lost Lives wherever you get your podcasts.", "Nine Lost Lives"),
        ("It is good for you and it will not cost you much.", None),
        ("", None),
    ],
)
def test_identifies_sponsor_from_gazetteer_or_ad_text(ad_text, expected_sponsor):
    assert identify_sponsor(ad_text) == expected_sponsor


def test_operator_gazetteer_overrides_bundled_spelling(tmp_path):
    (gazetteer_path := tmp_path / "custom.csv").write_text("name,aliases\nSQUARESPACE,\nKwyllo Tea,Quillo\n")
    assert identify_sponsor("Brought to you by Squarespace. Go to squarespace.com.", gazetteer_path) == "SQUARESPACE"
    assert identify_sponsor("Brought to you by Quillo. Go to quillo.com.", gazetteer_path) == "Kwyllo Tea"


def test_preserves_existing_sponsor():
    assert identify_sponsor("Brought to you by Squarespace.", sponsor="Acme") == "Acme"


def test_self_promotion_has_no_sponsor():
    assert identify_sponsor("We are coming to Denver in March, so come and see the show.", kind="self") is None
