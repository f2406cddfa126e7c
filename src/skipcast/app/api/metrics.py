"""Prometheus metrics. No label holds a feed or listener name, so cardinality is fixed."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from skipcast.app.container import Container
from skipcast.app.operations.alerts import AlertKind


def render_metrics(services: Container) -> bytes:
    registry = CollectorRegistry()
    registry.register(_ServerCollector(services))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class _ServerCollector(Collector):
    def __init__(self, services: Container) -> None:
        self._services = services

    def collect(self) -> Iterator[Metric]:
        services = self._services
        overview, originals = services.overview.build_overview(""), services.originals.list_active_originals()
        reader_count = sum(original.demand.reader_count for original in originals)
        for name, help_text, value in (
            ("workers", "Workers with their models loaded", overview.workers),
            ("jobs", "Running analysis jobs", len(services.scheduler.leases)),
            ("queue_length", "Requested episodes that are not ready", services.overview.count_requested_episodes()),
            ("downloads", "Active downloads", sum(original.is_downloading for original in originals)),
            ("live_listeners", "Connections streaming a live edition", reader_count),
            ("feeds", "Stored feeds", len(services.subscriptions.list_feeds())),
            ("editions", "Editions served to listeners", overview.episodes_served),
            ("removed_seconds", "Seconds cut from served editions", overview.seconds_saved),
            ("audio_bytes", "Size of stored audio", overview.audio_bytes),
            ("quota_bytes", "Size limit for stored audio", overview.quota_bytes),
            ("free_bytes", "Free disk space in the data directory", overview.free_bytes),
        ):
            yield GaugeMetricFamily(f"skipcast_{name}", help_text, value)
        yield CounterMetricFamily(
            "skipcast_analysed_seconds", "Analysed audio duration", services.scheduler.analysed_seconds
        )
        yield CounterMetricFamily("skipcast_failed_jobs", "Failed analysis jobs", services.scheduler.failed_job_count)
        alert_gauge = GaugeMetricFamily("skipcast_troubles", "Active alerts by kind", labels=["kind"])
        alert_counts = Counter(alert.kind for alert in services.alerts.iter_alerts())
        for kind in get_args(AlertKind):
            alert_gauge.add_metric([kind], alert_counts[kind])
        yield alert_gauge
