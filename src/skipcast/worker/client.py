"""The worker's HTTP client for the app's /work routes."""

import logging
import secrets
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx2
from pydantic import BaseModel

from skipcast.core.evidence import EvidenceBatch
from skipcast.core.protocol import HEARTBEAT_SECONDS, BatchReply, Claim, FingerprintBatch, Heartbeat, Job, JobFailure

log = logging.getLogger(__name__)


class AppClient:
    def __init__(self, app_url: str, worker_token: str, heartbeat_file: Path | None = None) -> None:
        self.are_models_loaded = False
        self._heartbeat_file = heartbeat_file
        self._unregistered_event = threading.Event()
        self._worker_id = secrets.token_hex(8)
        self._create_client = partial(
            httpx2.Client,
            base_url=f"{app_url}/work",
            headers={"Authorization": f"Bearer {worker_token}", "Content-Type": "application/json"},
            timeout=httpx2.Timeout(120, connect=5),
            # Proxy variables are ignored, but SSL_CERT_FILE and SSL_CERT_DIR are not.
            trust_env=False,
            verify=httpx2.create_ssl_context(),
        )
        self._http_client = self._create_client()

    def start_heartbeats(self) -> None:
        threading.Thread(target=self._send_heartbeats, daemon=True).start()

    def unregister_worker(self, failure_message: str = "") -> None:
        """Unregister from the app. Uses a separate connection, so a signal handler can call this method."""
        self._unregistered_event.set()
        with suppress(httpx2.HTTPError), self._create_client() as http_client:
            http_client.delete(f"/workers/{self._worker_id}", params={"failure": failure_message}, timeout=2)

    def close(self) -> None:
        self._http_client.close()

    def claim_job(self, thorough: bool, wait: bool) -> Job | None:
        body = self._post_json("/claim", Claim(worker=self._worker_id, thorough=thorough, wait=wait)).json()
        return Job.model_validate(body) if body else None

    @contextmanager
    def stream_audio(self, job: Job) -> Iterator[Iterator[bytes]]:
        with self._http_client.stream("GET", f"/{job.lease}/audio") as response:
            yield response.raise_for_status().iter_bytes()

    def send_batch(self, job: Job, batch: EvidenceBatch) -> BatchReply:
        return BatchReply.model_validate_json(self._post_json(f"/{job.lease}/reports", batch).content)

    def list_recording_ids(self) -> list[int]:
        return list(self._http_client.get("/recordings").raise_for_status().json())

    def fetch_fingerprints(self, recording_ids: Collection[int]) -> dict[int, bytes]:
        """Return fingerprints by id. The app limits the response size, so some `recording_ids` may be omitted."""
        response = self._http_client.post("/recordings", json=list(recording_ids)).raise_for_status()
        return FingerprintBatch.model_validate_json(response.content).words

    def fail_job(self, job: Job, error_message: str) -> None:
        self._post_json(f"/{job.lease}/failure", JobFailure(error=error_message))

    def _post_json(self, path: str, body: BaseModel) -> httpx2.Response:
        return self._http_client.post(path, content=body.model_dump_json()).raise_for_status()

    def _send_heartbeats(self) -> None:
        last_warning = None
        while not self._unregistered_event.is_set():
            try:
                self._post_json("/heartbeat", Heartbeat(worker=self._worker_id, loaded=self.are_models_loaded))
                last_warning = None
                if self.are_models_loaded and self._heartbeat_file:
                    self._heartbeat_file.touch()
            except OSError as error:
                log.warning("Cannot update SKIPCAST_HEARTBEAT_FILE: %s", error)
                self._heartbeat_file = None
            except httpx2.HTTPError as error:
                if (warning := _format_error_message(error)) != last_warning:
                    log.warning("The app at %s %s", self._http_client.base_url.host, warning)
                    last_warning = warning
            self._unregistered_event.wait(HEARTBEAT_SECONDS)


def _format_error_message(error: httpx2.HTTPError) -> str:
    if isinstance(error, httpx2.HTTPStatusError) and error.response.status_code in (401, 429):
        return "rejected the worker token. Set the same SKIPCAST_WORKER_TOKEN for the app and the worker."
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "has an untrusted TLS certificate. Set SSL_CERT_FILE to the CA certificate."
    return "is unreachable. Check SKIPCAST_APP_URL."
