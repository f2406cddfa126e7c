"""Routes for workers, which read audio and post evidence batches over HTTP and so need no shared disk."""

import time
from collections.abc import AsyncGenerator
from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from pydantic import BaseModel

from skipcast.app.analysis.scheduler import Lease
from skipcast.app.api import Services
from skipcast.app.http.ranges import CHUNK_BYTES, StreamResponse, read_edition_bytes
from skipcast.audio.edition import Edition
from skipcast.core import protocol
from skipcast.core.evidence import EvidenceBatch

router = APIRouter()


class Health(BaseModel):
    status: str = "ok"
    version: str = version("skipcast")
    workers: int


async def _get_lease(lease: str, services: Services) -> Lease:
    if lease not in services.scheduler.leases or services.scheduler.leases[lease].original.download.discard_reason:
        raise HTTPException(410, "The lease has expired or was released, or its download was discarded.")
    return services.scheduler.leases[lease]


ActiveLease = Annotated[Lease, Depends(_get_lease)]


@router.get("/health", name="health")
async def get_health(services: Services) -> Health:
    """Return the health status without authentication. `workers` counts the workers with models loaded."""
    return Health(workers=services.workers.ready_count)


@router.post("/work/heartbeat", include_in_schema=False)
async def record_heartbeat(heartbeat: protocol.Heartbeat, services: Services) -> None:
    services.workers.record_heartbeat(heartbeat)


@router.delete("/work/workers/{worker}", include_in_schema=False)
async def remove_worker(worker: str, services: Services, failure: str | None = None) -> None:
    services.workers.remove_worker(worker, failure)
    services.scheduler.release_worker(worker)


@router.post("/work/claim", include_in_schema=False)
async def claim_job(claim: protocol.Claim, services: Services, request: Request) -> protocol.Job | None:
    services.workers.record_heartbeat(protocol.Heartbeat(worker=claim.worker, loaded=True))
    deadline = time.monotonic() + protocol.CLAIM_TIMEOUT_SECONDS * claim.wait
    while not await request.is_disconnected():
        if (job := await services.scheduler.claim_job(claim)) or time.monotonic() >= deadline:
            return job
        await services.work_signal.wait_for_notification(0.5)
    return None


@router.get("/work/recordings", include_in_schema=False)
async def list_recording_ids(services: Services) -> list[int]:
    return services.fingerprints.list_recording_ids()


@router.post("/work/recordings", include_in_schema=False)
async def read_fingerprints(recording_ids: list[int], services: Services) -> protocol.FingerprintBatch:
    return protocol.FingerprintBatch(words=services.fingerprints.read_fingerprints(recording_ids))


@router.get("/work/{lease}/audio", include_in_schema=False)
async def stream_audio(lease: ActiveLease, services: Services) -> StreamResponse:
    """Stream the original as it downloads. The stream ends early if the lease ends."""
    original = lease.original

    async def iter_chunks() -> AsyncGenerator[bytes]:
        offset = 0
        while lease.id in services.scheduler.leases and not original.download.discard_reason:
            if offset < original.download.stored_bytes:
                edition = Edition.from_original(original.download.stored_bytes)
                chunk = await read_edition_bytes(original.path, edition, offset, offset + CHUNK_BYTES)
                offset += len(chunk)
                yield chunk
            elif original.state == "downloading":
                services.scheduler.record_idle_job(lease)
                await original.change_signal.wait_for_notification(0.5)
            else:
                return

    return StreamResponse(iter_chunks(), 200, {"Content-Type": "audio/mpeg"})


@router.post("/work/{lease}/reports", include_in_schema=False)
async def accept_batch(batch: EvidenceBatch, lease: ActiveLease, services: Services) -> protocol.BatchReply:
    should_continue = await services.scheduler.accept_batch(lease, batch)
    return protocol.BatchReply(should_continue=should_continue, inserted_spans=lease.original.download.inserted_spans)


@router.post("/work/{lease}/failure", include_in_schema=False)
async def fail_job(failure: protocol.JobFailure, lease: ActiveLease, services: Services) -> None:
    services.scheduler.fail_job(lease, failure.error)
