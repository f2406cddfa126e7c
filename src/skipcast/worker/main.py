"""The worker's entry point: load the models, then take jobs from RQ or directly from the app."""

import logging
import os
import signal
from contextlib import suppress

import httpx2

from skipcast.core.errors import SkipcastError
from skipcast.core.settings import Settings
from skipcast.worker.client import AppClient

log = logging.getLogger(__name__)


def run_worker(settings: Settings) -> None:
    client = AppClient(settings.get_server_url(), _get_worker_token(settings), settings.heartbeat_file)

    def handle_signal(*_: object) -> None:
        # Exit immediately: no batches are buffered, and RQ would suppress SystemExit.
        client.unregister_worker()
        os._exit(0)

    signal.signal(signal.SIGTERM, handle_signal)
    signal.signal(signal.SIGINT, handle_signal)
    client.start_heartbeats()
    try:
        _serve_jobs(settings, client)
    except Exception as error:
        failure_message = (
            str(error) if isinstance(error, SkipcastError) else "Unexpected exception; see the worker's log."
        )
        client.unregister_worker(failure_message)
        raise


def _get_worker_token(settings: Settings) -> str:
    if settings.worker_token_file and not settings.worker_token:
        return settings.worker_token_file.read_text().strip()
    return settings.worker_token or settings.token or settings.get_secret("worker_token")


def _serve_jobs(settings: Settings, client: AppClient) -> None:
    # Imported late, so that heartbeats reach the app while the libraries load.
    from skipcast.models.pipeline import AnalysisPipeline
    from skipcast.worker.fingerprint_cache import FingerprintCache
    from skipcast.worker.job import Worker

    worker = Worker(client, AnalysisPipeline(settings), FingerprintCache(client))
    # Prefetch the fingerprints, to reduce the first job's latency. Each job calls sync_index again.
    with suppress(httpx2.HTTPError):
        worker.fingerprint_cache.sync_index(None)
    client.are_models_loaded = True
    recogniser = worker.pipeline.recogniser
    log.info("Worker ready: Whisper %s on the %s", recogniser.name, "GPU" if recogniser.on_gpu else "CPU")
    if settings.redis_url:
        from skipcast.worker.rq_runner import serve_queue

        serve_queue(worker, settings.redis_url)
    while True:
        worker.run_next_job(wait=True)
