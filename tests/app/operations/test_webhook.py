import asyncio

from skipcast.app.operations import webhook
from skipcast.app.operations.alerts import Alert
from skipcast.app.operations.webhook import WebhookNotifier
from tests.audio_fixtures import make_episode_mp3
from tests.proxy import run_app_in_thread, wait_until
from tests.scripted_worker import ScriptedWorker


def test_webhook_retries_persistent_failure_and_reports_resolution_once(tmp_path, host):
    def get_posted_alerts(payload_key):
        return [alert for payload in host.posted_json for alert in payload[payload_key] if alert["kind"] == "episode"]

    webhook_url = host.set_response("/hook", status=500)
    with (
        run_app_in_thread(tmp_path, webhook_url=webhook_url, webhook_minutes=0.005) as proxy,
        ScriptedWorker(proxy) as worker,
    ):
        episode = proxy.subscribe_and_get_newest(host.publish_show("Hens", b"", path="/secret.mp3", status=404))
        wait_until(lambda: len(get_posted_alerts("failures")) > 1)
        host.set_response("/hook")
        host.set_response("/secret.mp3", make_episode_mp3())
        worker.complete_next_job(60)
        [resolved_alert] = wait_until(lambda: get_posted_alerts("resolved"))
    assert (resolved_alert["id"], "returned HTTP 404" in resolved_alert["message"]) == (episode["id"], True)
    assert "secret" not in str(host.posted_json)


def test_webhook_ignores_failure_shorter_than_delay(tmp_path, host):
    with run_app_in_thread(tmp_path, webhook_url=host.set_response("/hook")) as proxy:
        assert proxy.get("/troubles").json()["troubles"][0]["kind"] == "workers"
    assert host.posted_json == []


def test_chat_message_quotes_title_without_markup_or_mentions(host):
    alert = Alert(kind="feed", id="1", title="`@everyone\n [Hens](https://hens.example) <@42>", message="HTTP 404.")
    asyncio.run(WebhookNotifier(host.set_response("/hook"), 0, lambda: [alert]).send_alerts())
    [payload] = host.posted_json
    assert payload["text"] == "Skipcast: 1 new and 0 resolved. Persistent failures: feed."
    expected_line = "Failing: `'@\u200beveryone [Hens](https://hens.example) <@\u200b42>: HTTP 404.`"
    assert payload["content"] == payload["message"] == f"{payload['text']}\n{expected_line}"
    assert (payload["allowed_mentions"], payload["failures"]) == ({"parse": []}, [alert.model_dump()])


def test_chat_message_fits_discord_limit(host):
    alerts = [Alert(kind="feed", id=str(index), title="@" * 999, message="@" * 999) for index in range(50)]
    asyncio.run(WebhookNotifier(host.set_response("/hook"), 0, lambda: alerts).send_alerts())
    [payload] = host.posted_json
    assert len(payload["content"]) <= 2000
    assert len(payload["failures"]) == 50


def test_retry_delay_doubles_after_each_4xx(host, monkeypatch):
    notifier = WebhookNotifier(host.set_response("/hook", status=400), 0, lambda: [Alert(kind="disk", message="Full.")])

    def count_posts_at(clock_seconds):
        monkeypatch.setattr(webhook, "monotonic", lambda: clock_seconds)
        asyncio.run(notifier.send_alerts())
        return len(host.posted_json)

    assert list(map(count_posts_at, [0, 59, 60, 179, 180, 419])) == [1, 1, 2, 2, 3, 3]
    host.set_response("/hook")
    assert list(map(count_posts_at, [420, 9999])) == [4, 4]
