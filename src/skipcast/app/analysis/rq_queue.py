"""Keeps one RQ job queued for each original that needs analysis.

A job has no arguments: its worker claims the most urgent original from the app. So priorities can change while
jobs are queued, and Redis holds no persistent state.
"""

import asyncio
import logging

from redis import Redis, RedisError
from rq import Queue
from rq.serializers import JSONSerializer

from skipcast.app.analysis.scheduler import Scheduler
from skipcast.core.protocol import JOB_FUNCTION_NAME, QUEUE_NAME

MAX_QUEUED_JOBS = 32

log = logging.getLogger(__name__)


class JobQueue:
    def __init__(self, redis_url: str, scheduler: Scheduler) -> None:
        redis = Redis.from_url(redis_url, socket_timeout=5, socket_connect_timeout=5)
        self._queue = Queue(QUEUE_NAME, connection=redis, serializer=JSONSerializer)
        self._scheduler = scheduler
        self.is_reachable = True

    async def enqueue_jobs(self) -> None:
        try:
            await asyncio.to_thread(self._fill_queue, len(self._scheduler.list_queued_jobs(MAX_QUEUED_JOBS)))
        except RedisError as error:
            if self.is_reachable:
                log.warning("Redis is unreachable, so workers poll the app for jobs: %s", error)
            self.is_reachable = False
        else:
            self.is_reachable = True

    def _fill_queue(self, job_count: int) -> None:
        for _ in range(job_count - self._queue.count):
            self._queue.enqueue(JOB_FUNCTION_NAME, job_timeout=-1, result_ttl=0, failure_ttl=3600)
