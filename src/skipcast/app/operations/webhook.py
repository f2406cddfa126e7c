"""Posts persistent alerts to the operator's webhook."""

import logging
from collections.abc import Callable, Iterable
from time import monotonic

import httpx2

from skipcast.app.operations.alerts import Alert, AlertKind
from skipcast.core.text import strip_unprintable

MIN_BACKOFF_SECONDS = 60  # The delay after a 4xx response, which doubles with each consecutive one.
MAX_BACKOFF_SECONDS = 3600
# Discord rejects a message of more than 2,000 characters.
MAX_LINE_COUNT = 5
MAX_LINE_CHARACTERS = 300
MAX_TITLE_CHARACTERS = 80

# A backtick would end the code span. A zero-width space after "@" disables a mention.
_MARKUP_ESCAPES = str.maketrans({"`": "'", "@": "@\u200b"})

AlertKey = tuple[AlertKind, str | None]

log = logging.getLogger(__name__)


class WebhookNotifier:
    def __init__(self, url: str, delay_seconds: float, iter_alerts: Callable[[], Iterable[Alert]]) -> None:
        self._url, self._delay_seconds, self._iter_alerts = url, delay_seconds, iter_alerts
        self._first_seen_times: dict[AlertKey, float] = {}
        self._sent_alerts: dict[AlertKey, Alert] = {}
        self._backoff_seconds, self._retry_time = 0, 0.0

    async def send_alerts(self) -> None:
        """Post alerts active for `delay_seconds`, and resolved alerts. A later call retries a failed request."""
        now, active_alerts = monotonic(), {(alert.kind, alert.id): alert for alert in self._iter_alerts()}
        self._first_seen_times = {key: self._first_seen_times.get(key, now) for key in active_alerts}
        persistent_alerts = {
            key: alert
            for key, alert in active_alerts.items()
            if now - self._first_seen_times[key] >= self._delay_seconds
        }
        if persistent_alerts.keys() == self._sent_alerts.keys() or now < self._retry_time:
            return
        payload = _build_payload(persistent_alerts, self._sent_alerts)
        try:  # The address policy does not apply, because the operator configured this URL.
            async with httpx2.AsyncClient(timeout=10, trust_env=False, verify=httpx2.create_ssl_context()) as client:
                response = await client.post(self._url, json=payload)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            log.warning("Webhook delivery failed (%s)", type(error).__name__)
            return
        if response.is_success:
            self._sent_alerts, self._backoff_seconds = persistent_alerts, 0
            return
        log.warning("Webhook delivery failed (HTTP %d)", response.status_code)
        if response.is_client_error:
            self._backoff_seconds = min(2 * self._backoff_seconds or MIN_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS)
            self._retry_time = now + self._backoff_seconds


def _build_payload(persistent_alerts: dict[AlertKey, Alert], sent_alerts: dict[AlertKey, Alert]) -> dict[str, object]:
    new_alerts = [alert for key, alert in persistent_alerts.items() if key not in sent_alerts]
    resolved_alerts = [alert for key, alert in sent_alerts.items() if key not in persistent_alerts]
    alert_kinds = ", ".join(dict.fromkeys(alert.kind for alert in persistent_alerts.values())) or "none"
    summary = (
        f"Skipcast: {len(new_alerts)} new and {len(resolved_alerts)} resolved. Persistent failures: {alert_kinds}."
    )
    lines = [f"Failing: {_format_alert(alert)}" for alert in new_alerts]
    lines += [f"Resolved: {_format_alert(alert)}" for alert in resolved_alerts]
    message = "\n".join([summary, *lines[:MAX_LINE_COUNT]])
    return {
        "text": summary,  # Slack. It excludes publishers' strings, because Slack's markup is not Markdown.
        "content": message,  # Discord.
        "allowed_mentions": {"parse": []},  # Discord.
        "message": message,  # Gotify.
        "failures": [alert.model_dump() for alert in new_alerts],
        "resolved": [alert.model_dump() for alert in resolved_alerts],
    }


def _format_alert(alert: Alert) -> str:
    """Return `alert` as a Markdown code span, in which a publisher's markup and links are plain text."""
    line = f"{alert.title[:MAX_TITLE_CHARACTERS]}: {alert.message}" if alert.title else alert.message
    return f"`{strip_unprintable(line).translate(_MARKUP_ESCAPES)[:MAX_LINE_CHARACTERS]}`"
