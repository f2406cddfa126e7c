import pytest

from tests.app.feeds.test_feeds import refresh_feed
from tests.app.web.test_add_feed import wait_for_import_outcomes
from tests.audio_fixtures import make_episode_mp3


@pytest.mark.parametrize(
    ("query", "expected_prefetch", "expected_statuses"),
    [("", 1, ["new", "queued"]), ("?prefetch=0", 0, ["new", "new"]), ("?prefetch=2", 2, ["queued", "queued"])],
)
def test_import_prefetches_existing_episodes_only_on_request(proxy, host, query, expected_prefetch, expected_statuses):
    document = f'<opml><outline xmlUrl="{host.publish_feed(make_episode_mp3())}"/></opml>'
    wait_for_import_outcomes(proxy, proxy.post(f"/imports{query}", content=document))
    [feed] = proxy.get("/feeds").json()["feeds"]
    assert feed["prefetch"] == expected_prefetch
    assert proxy.list_feed_episodes(feed)[0]["status"] == expected_statuses[0]
    host.publish_feed(make_episode_mp3(), make_episode_mp3())
    refresh_feed(proxy, feed)
    assert [episode["status"] for episode in reversed(proxy.list_feed_episodes(feed))] == expected_statuses
