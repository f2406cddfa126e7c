import sqlite3
from contextlib import closing

import pytest

from tests.app.feeds.test_feeds import fetch_feed_episodes, refresh_feed


def shift_last_poll_time(data_directory, offset_seconds):
    with closing(sqlite3.connect(data_directory / "skipcast.sqlite")) as db, db:
        db.execute("UPDATE feeds SET checked_at = checked_at + ?", (offset_seconds,))


def test_polls_feed_that_was_last_polled_in_the_future(proxy, host, tmp_path):
    feed = proxy.subscribe_to_feed(host.publish_feed(b"one"), prefetch=0)
    host.publish_feed(b"one", b"two")
    shift_last_poll_time(tmp_path / "data", 365 * 86_400)
    assert len(fetch_feed_episodes(proxy, feed)) == 2


@pytest.mark.parametrize(("retry_after", "delay_seconds"), [("7200", 7200), ("99999999", 86_400)])
def test_poll_waits_for_retry_after_up_to_a_day(proxy, host, tmp_path, retry_after, delay_seconds):
    feed = proxy.subscribe_to_feed(host.publish_feed(b"one"), prefetch=0)
    host.set_response("/feed.xml", status=429, headers={"Retry-After": retry_after})
    refresh_feed(proxy, feed)
    host.publish_feed(b"one", b"two")
    shift_last_poll_time(tmp_path / "data", 600 - delay_seconds)
    assert len(fetch_feed_episodes(proxy, feed)) == 1
    shift_last_poll_time(tmp_path / "data", -600)
    assert len(fetch_feed_episodes(proxy, feed)) == 2
