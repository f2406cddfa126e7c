from skipcast.app.editions.builder import EditionBuilder
from tests.audio_fixtures import make_episode_mp3
from tests.proxy import wait_until


def test_failing_episode_does_not_block_older_episodes(proxy, host, worker, monkeypatch):
    url = host.publish_feed(make_episode_mp3(), make_episode_mp3())
    newest_episode, older_episode = proxy.list_feed_episodes(proxy.subscribe_to_feed(url, prefetch=2))
    for _ in range(2):
        worker.complete_next_job(60, [(20, 30)])
    build_editions = EditionBuilder.build_subscriber_editions

    async def fail_for_newest_episode(builder, original):
        if original.episode_id == newest_episode["id"]:
            raise ValueError("The edition cannot be built.")
        await build_editions(builder, original)

    monkeypatch.setattr(EditionBuilder, "build_subscriber_editions", fail_for_newest_episode)
    proxy.subscribe_to_feed(url, listener="other")
    wait_until(lambda: proxy.reload_episode(older_episode, listener="other")["removed"] == 10, 10)
