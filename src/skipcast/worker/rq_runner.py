"""Takes jobs from RQ, in this process so that the models stay loaded."""

import logging
import time
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from redis import Redis, RedisError
from rq import SimpleWorker
from rq.exceptions import StopRequested
from rq.serializers import JSONSerializer

from skipcast.core.protocol import QUEUE_NAME
from skipcast.worker.job import Worker

WORKER_TTL_SECONDS = 20  # RQ's dequeue timeout is 15 s less than this TTL, and its socket timeout 5 s less.
REDIS_RETRY_SECONDS = 60

log = logging.getLogger(__name__)

# RQ calls a function by name with JSON arguments, so the loaded models are passed in a context variable.
_current_worker: ContextVar[Worker] = ContextVar("worker")


def run_queued_job() -> None:
    _current_worker.get().run_next_job(wait=False)


class _RqRunner(SimpleWorker):
    def _install_signal_handlers(self) -> None:
        """Install no handlers, because RQ's signal handlers defer shutdown until the current job ends."""

    def subscribe(self) -> None:
        """Skip the pub/sub subscription. RQ commands need a forked job, and the thread would leak on disconnect."""

    def heartbeat(self, *args: Any, **kwargs: Any) -> None:
        """Raise StopRequested on RedisError. RQ would otherwise retry indefinitely and process no jobs."""
        try:
            super().heartbeat(*args, **kwargs)
        except RedisError:
            raise StopRequested from None


def serve_queue(worker: Worker, redis_url: str) -> None:
    """Run jobs from RQ indefinitely. While Redis is unreachable, claim jobs directly from the app."""
    redis = Redis.from_url(redis_url, socket_connect_timeout=2)
    _current_worker.set(replace(worker, redis=redis))
    while True:
        with suppress(RedisError):
            runner = _RqRunner([QUEUE_NAME], connection=redis, serializer=JSONSerializer, worker_ttl=WORKER_TTL_SECONDS)
            runner.work(logging_level="CRITICAL")
        log.warning("Redis is unreachable; claiming jobs directly from the app for %d s", REDIS_RETRY_SECONDS)
        deadline = time.monotonic() + REDIS_RETRY_SECONDS
        while time.monotonic() < deadline:
            worker.run_next_job(wait=True)
