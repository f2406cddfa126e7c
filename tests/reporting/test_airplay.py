import csv
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from skipcast.core.spans import Span
from skipcast.detection.decoder import Decoder, Policy
from skipcast.detection.overrides import Override
from skipcast.reporting.airplay import build_airplay_report
from skipcast.reporting.formats import format_report
from skipcast.reporting.records import AiredAd, Programme, select_aired_ads
from tests.scripted_worker import make_evidence_batch

NOON_TIMESTAMP = datetime(2025, 3, 1, 12, tzinfo=UTC).timestamp()
PROGRAMMES = [
    Programme(
        "a", "One", "A", 600, [AiredAd(0, 30, "spot", "Acme Co"), AiredAd(30, 200, "host", None)], NOON_TIMESTAMP
    ),
    Programme(
        "b", "Two", "B", 600, [AiredAd(5, 25, "spot", "ACMECO"), AiredAd(90, 150, "host", "Bolt")], NOON_TIMESTAMP - 60
    ),
    Programme("c", "Two", "C", 600, [AiredAd(5, 25, "spot", "Acme Co")]),
    Programme("d", "Two", "D", 200, []),
]


def test_groups_name_variants_and_sorts_unnamed_last():
    report = build_airplay_report(PROGRAMMES)
    rows = [(row.name, row.airings, row.seconds, row.shows) for row in report.advertisers]
    assert rows == [("Acme Co", 3, 70, 2), ("Bolt", 1, 60, 1), (None, 1, 170, 1)]
    assert (report.advertisers[0].first.timestamp(), report.advertisers[0].last.timestamp()) == (
        NOON_TIMESTAMP - 60,
        NOON_TIMESTAMP,
    )
    assert tuple(vars(report.totals).values()) == (4, 2000, 2, 5, 300)


def test_limit_truncates_airings_but_not_totals():
    report = build_airplay_report(PROGRAMMES, advertiser="acme co", limit=2)
    assert ([airing.id for airing in report.airings], report.totals.airings) == (["a", "b"], 3)


def test_broadcast_times_follow_daylight_saving_transition():
    time_zone = ZoneInfo("Europe/Paris")
    ads = [AiredAd(1800, 1830, "spot", None), AiredAd(5400, 5430, "spot", None)]
    recording = Programme(
        "", "", "", 7200, ads, datetime(2025, 3, 30, 1, tzinfo=time_zone).timestamp(), is_broadcast=True
    )
    air_times = [airing.time.isoformat() for airing in build_airplay_report([recording], time_zone).airings]
    assert air_times == ["2025-03-30T01:30:00+01:00", "2025-03-30T03:30:00+02:00"]


def test_uncut_ads_count_as_aired_unless_restored():
    decoder = Decoder(Policy(120, kinds=()), [make_evidence_batch(0, 1500, [(100, 1200), (1300, 1330)], is_final=True)])
    decoder.set_overrides([Override(Span(1300, 1330), None, None, ("correction",))])
    assert [ad.cut for ad in decoder.ads] == [False, False]
    assert select_aired_ads(decoder.ads) == [AiredAd(100, 1200, "host", None)]


def test_escapes_untrusted_text_in_csv_and_html():
    report = build_airplay_report([Programme("a", "<script>", "=1+1", 60, [AiredAd(0, 30.5, "spot", '@"x",\ny')])])
    [row] = csv.DictReader(format_report(report, ".csv").removeprefix("\ufeff").splitlines(keepends=True))
    assert (row["title"], row["advertiser"], row["seconds"], row["time"]) == ("'=1+1", '\'@"x",\ny', "30.5", "")
    report_html = format_report(report, ".html")
    assert ("<script>" in report_html, "&lt;script&gt;" in report_html, "0:30" in report_html) == (False, True, True)
