import pytest
from lxml import html

from skipcast.reporting.formats import format_report
from skipcast.reporting.records import AiredAd, Programme
from skipcast.reporting.statistics import compute_ad_statistics


def make_episode(duration, *ads, show="One"):
    return Programme("", show, "", duration, [AiredAd(*ad, None) for ad in ads])


EPISODES = [
    make_episode(1000, (0, 30, "spot"), (40, 70, "spot"), (500, 560, "self"), (970, 1000, "promo")),
    make_episode(600),
    make_episode(2000, (1000, 1400, "host"), show="Two"),
]


def get_nonempty_bins(distribution):
    return {distribution.low + i * distribution.step: count for i, count in enumerate(distribution.bins) if count}


def test_groups_breaks_per_episode_and_counts_self_promotion_only_by_kind():
    report = compute_ad_statistics(EPISODES)
    assert (report.episodes, report.shows, report.duration, report.ad_seconds) == (3, 2, 3600, 490)
    assert get_nonempty_bins(report.ads_per_episode) == {0: 1, 1: 1, 3: 1}
    assert get_nonempty_bins(report.breaks_per_episode) == {0: 1, 1: 1, 2: 1}
    assert get_nonempty_bins(report.ads_per_break) == {1: 2, 2: 1}
    assert get_nonempty_bins(report.minutes_between_breaks) == {15: 1}
    assert get_nonempty_bins(report.ad_position) == {0: 2, 50: 1, 95: 1}
    assert get_nonempty_bins(report.ad_length) == {30: 3, 180: 1}
    assert (report.break_length.quartiles, report.ad_percent.quartiles[1]) == ((50, 70, 235), 9)
    assert [statistics.seconds for statistics in report.kinds.values()] == [400, 60, 30, 60]
    assert report.correlation == pytest.approx(0.998, abs=0.001)


def test_bar_heights_are_proportional_to_counts():
    document = html.fromstring(format_report(compute_ad_statistics(EPISODES), ".html"))
    bars = document.xpath("//figure[.//b='Ad length']//rect")
    assert [(bar.text_content(), float(bar.get("height"))) for bar in bars] == [
        ("30 to 40: 3", 97.5),
        ("180+: 1", 32.5),
    ]
    assert not document.xpath("//*[@src or @href]")


@pytest.mark.parametrize("episodes", [[], [make_episode(0)], [make_episode(60)] * 3])
def test_renders_report_for_episodes_without_ads(episodes):
    report = compute_ad_statistics(episodes)
    assert (report.ad_length.mean, report.correlation) == (None, None)
    assert "<dd>0.0%</dd>" in format_report(report, ".html")
