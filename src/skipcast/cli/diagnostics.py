"""The checks that `skipcast doctor` runs."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from typing import Literal

import httpx2
from redis import Redis, RedisError

from skipcast.app.originals.retention import RESERVED_DISK_BYTES
from skipcast.app.store import DATABASE_NAME
from skipcast.app.store.migrations import check_version
from skipcast.cli.client import call_api, create_client
from skipcast.core.errors import SkipcastError
from skipcast.core.settings import Settings

CheckResults = Iterator[tuple[str, Literal["ok", "note", "FAIL"], str]]  # Name, status and message.

_HINT_BY_REACHABILITY = {
    "machine": "It is a loopback address. To serve other devices, pass --lan or --base-url.",
    "network": "Apps that fetch from their own servers, such as Pocket Casts, cannot reach a private address.",
}


def run_checks(settings: Settings) -> CheckResults:
    checks = (_check_disk, _check_database, _check_redis, _check_server, _check_models)
    for check_name, check in zip(("disk", "database", "redis", "server", "models"), checks, strict=True):
        try:
            yield from check(settings)
        except (SkipcastError, OSError, sqlite3.DatabaseError, RedisError) as error:
            yield check_name, "FAIL", str(error)


def _check_disk(settings: Settings) -> CheckResults:
    existing_directory = next(path for path in (settings.data, *settings.data.absolute().parents) if path.exists())
    tempfile.TemporaryFile(dir=existing_directory).close()
    free_bytes = shutil.disk_usage(existing_directory).free
    message = f"{free_bytes / 10**9:.1f} GB free for {settings.data}, with an audio quota of {settings.disk_gb:g} GB"
    yield "disk", "ok" if free_bytes > RESERVED_DISK_BYTES else "FAIL", message


def _check_database(settings: Settings) -> CheckResults:
    if not (path := settings.data / DATABASE_NAME).exists():
        yield "database", "note", f"No database exists in {settings.data}."
        return
    with closing(sqlite3.connect(path)) as connection:
        schema_version = check_version(connection, path)
        if (integrity_result := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise SkipcastError(f"{path} is corrupt; restore a backup. {integrity_result}")
    size_bytes = sum(file.stat().st_size for file in settings.data.glob(f"{DATABASE_NAME}*"))
    yield "database", "ok", f"Schema {schema_version}, {size_bytes / 10**6:.1f} MB"


def _check_redis(settings: Settings) -> CheckResults:
    if settings.redis_url:
        with Redis.from_url(settings.redis_url, socket_timeout=5, socket_connect_timeout=5) as redis:
            redis.ping()
    yield "redis", "ok", "PING succeeded" if settings.redis_url else "Not used"


def _check_server(settings: Settings) -> CheckResults:
    overview = call_api(settings, "GET", "/overview")
    yield "server", "ok", f"At {settings.get_server_url()}, workers ready: {overview['workers']}"
    for alert in call_api(settings, "GET", "/troubles")["troubles"]:
        is_publisher_fault = alert["kind"] in ("feed", "episode")
        message = ": ".join(filter(None, [alert["title"], alert["message"]]))
        yield alert["kind"], "note" if is_publisher_fault else "FAIL", message
    base_url = overview["base_url"]
    try:
        with create_client(base_url) as client:
            client.get("/health", timeout=10).raise_for_status().json()["workers"]
    except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
        yield "base URL", "FAIL", f"{base_url}/health did not return a Skipcast response ({type(error).__name__})."
    else:
        reachability_hint = _HINT_BY_REACHABILITY.get(overview["reach"], "")
        yield "base URL", "note" if reachability_hint else "ok", f"{base_url} is reachable. {reachability_hint}"


def _check_models(settings: Settings) -> CheckResults:
    """Load the models as a worker does, downloading any that are missing."""
    from skipcast.models.pipeline import AnalysisPipeline

    pipeline = AnalysisPipeline(settings)
    pipeline.tagger.load_calibration("thorough")
    yield "models", "ok", f"Whisper {pipeline.recogniser.name} and the tagger loaded"
    if pipeline.recogniser.on_gpu:
        yield "GPU", "ok", "Whisper runs on the GPU"
    elif pipeline.recogniser.gpu_error:
        yield "GPU", "FAIL", pipeline.recogniser.gpu_error
    else:
        yield "GPU", "ok", "Not used"
