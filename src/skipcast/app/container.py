"""Builds the app's services, and starts their background tasks."""

from skipcast.app.analysis.ad_index import AdIndex
from skipcast.app.analysis.corrections import CorrectionService
from skipcast.app.analysis.episodes import EpisodeService
from skipcast.app.analysis.ingestion import EvidenceIngestor
from skipcast.app.analysis.scheduler import Scheduler
from skipcast.app.analysis.worker_registry import WorkerRegistry
from skipcast.app.editions.attachments import AttachmentService
from skipcast.app.editions.builder import EditionBuilder
from skipcast.app.editions.delivery import DeliveryService
from skipcast.app.editions.pins import PinRegistry
from skipcast.app.editions.prebuild import EditionPrebuilder
from skipcast.app.editions.resolver import EditionResolver
from skipcast.app.feeds.covers import CoverCache
from skipcast.app.feeds.listeners import ListenerService
from skipcast.app.feeds.opml_import import OpmlImporter
from skipcast.app.feeds.poller import FeedPoller
from skipcast.app.feeds.renderer import FeedRenderer
from skipcast.app.feeds.search import PodcastDirectory
from skipcast.app.feeds.subscriptions import SubscriptionService
from skipcast.app.http.sessions import SessionManager
from skipcast.app.net.address_policy import AddressPolicy
from skipcast.app.net.fetch import Fetcher
from skipcast.app.operations.alerts import AlertService
from skipcast.app.operations.overview import OverviewService
from skipcast.app.operations.webhook import WebhookNotifier
from skipcast.app.originals.download import DownloadContext
from skipcast.app.originals.fingerprints import FingerprintService
from skipcast.app.originals.manager import DownloadManager
from skipcast.app.originals.replacement import ReplacementDetector
from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.originals.retention import RetentionService
from skipcast.app.runtime.tasks import BackgroundTasks, Signal
from skipcast.app.store import DATABASE_NAME, Store
from skipcast.core.settings import Settings
from skipcast.entities import gazetteer

PREFETCH_DOWNLOADS = 2


class Container:
    """Routes reach the database only through these services."""

    def __init__(self, settings: Settings, policy: AddressPolicy) -> None:
        if settings.advertisers:
            gazetteer.read_entries(settings.advertisers)  # An invalid file fails at startup, not on each request.
        self.settings = settings
        self.fetcher = fetcher = Fetcher(policy, settings.proxy_url)
        self.work_signal = work_signal = Signal()  # Notified when a download or analysis may be pending.
        self._outdated_signal = Signal()  # Notified when editions or airings are invalidated.
        self._tasks = tasks = BackgroundTasks()
        self._store = store = Store.open_database(settings.data / DATABASE_NAME)
        self.wal = store.wal
        self.sessions = SessionManager(store, settings.get_secret("token"))
        self.workers = workers = WorkerRegistry()

        self.fingerprints = FingerprintService(store)
        self.originals = originals = OriginalRepository(settings, store, self.fingerprints, work_signal)
        builder = EditionBuilder(store, originals)
        ingestor = EvidenceIngestor(store, originals, self.fingerprints, builder, self._outdated_signal)
        self._retention = RetentionService(settings, store, originals)
        download_context = DownloadContext(store, originals, fetcher, work_signal, ingestor.invalidate_episode)
        self._downloads = downloads = DownloadManager(
            download_context, self._retention, tasks, lambda feed: self.poller.start_poll(feed)
        )

        self._prebuilder = EditionPrebuilder(store, originals, builder, self._outdated_signal)
        pins = PinRegistry(store, settings.data / "unsaved-pins")
        self.editions = EditionResolver(
            store, originals, downloads, builder, pins, workers.is_worker_expected, work_signal
        )
        self.delivery = DeliveryService(self.editions, pins, fetcher)
        self.attachments = AttachmentService(store, originals, self.editions, fetcher)

        self.scheduler = Scheduler(store, originals, ingestor, workers, work_signal)
        self.episodes = EpisodeService(settings, store, originals, downloads, ingestor, self.scheduler)
        self.corrections = CorrectionService(store, originals, ingestor)
        self.ad_index = AdIndex(settings, store, originals)
        self._job_queue = None
        if settings.redis_url:
            from skipcast.app.analysis.rq_queue import JobQueue

            self._job_queue = JobQueue(settings.redis_url, self.scheduler)

        replacements = ReplacementDetector(store, originals)
        self.poller = FeedPoller(store, fetcher, tasks, work_signal, settings.poll_minutes * 60, replacements)
        self.renderer = FeedRenderer(store, workers.is_worker_expected)
        self.covers = CoverCache(settings.data / "covers", store, fetcher)
        self.directory = PodcastDirectory(settings.directory_url, fetcher)
        self.subscriptions = SubscriptionService(
            store, self.poller, originals, self._prebuilder, self.directory, work_signal
        )
        self.listeners = ListenerService(store, self.subscriptions)
        self.imports = OpmlImporter(self.subscriptions, tasks)

        self.alerts = AlertService(store, workers, self._retention, self._job_queue)
        self.overview = OverviewService(settings, store, originals, self.scheduler, self.episodes)

    def start_services(self) -> None:
        start_periodic_task = self._tasks.start_periodic_task
        start_periodic_task(self.poller.poll_stale_feeds, min(60, self.settings.poll_minutes * 60))
        start_periodic_task(self.scheduler.expire_leases, 1)
        start_periodic_task(self._retention.evict_expired_originals, 30)
        start_periodic_task(self._prebuilder.build_missing_editions, 60, self._outdated_signal)
        start_periodic_task(self.ad_index.update_outdated_episodes, 60, self._outdated_signal)
        for _ in range(PREFETCH_DOWNLOADS):
            start_periodic_task(self._downloads.download_queued_episodes, 1, self.work_signal)
        if self._job_queue:
            start_periodic_task(self._job_queue.enqueue_jobs, 0.5, self.work_signal)
        if self.settings.webhook_url:
            delay_seconds = self.settings.webhook_minutes * 60
            notifier = WebhookNotifier(self.settings.webhook_url, delay_seconds, self.alerts.iter_alerts)
            start_periodic_task(notifier.send_alerts, min(30, delay_seconds))

    async def stop_services(self) -> None:
        await self._tasks.cancel_tasks()
        await self.fetcher.client.aclose()
        self._store.close()
