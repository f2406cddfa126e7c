"""Each released schema has a database dump from a real run, and a snapshot of that run's responses."""

import hashlib
import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from skipcast.app.store import DATABASE_NAME, Store, migrations
from skipcast.core.errors import SkipcastError
from tests.paths import FIXTURES
from tests.proxy import run_app_in_thread
from tests.speech import EPISODE_PATH

SCHEMA_DIRECTORY = FIXTURES / "schemas"
VERSIONS = [int(path.stem) for path in sorted(SCHEMA_DIRECTORY.glob("*.sql"))]
AUDIO = EPISODE_PATH.read_bytes()[:400_000]  # The first 80 seconds.
BASE_URL = "http://127.0.0.1:8470"


def read_snapshot(version):
    return json.loads((SCHEMA_DIRECTORY / f"{version:03}.json").read_text())


def hash_migrations(version):
    paths = (Path(migrations.__file__).with_name(name) for name, _ in migrations.MIGRATIONS[:version])
    return hashlib.sha256("".join(path.read_text() for path in paths).encode()).hexdigest()


def fetch_audio_digests(proxy, path):
    response = proxy.listener.get(proxy.url + path).raise_for_status()
    return {"etag": response.headers["ETag"], "sha256": hashlib.sha256(response.content).hexdigest()}


def restore_dump(version, data_directory):
    """Restore the dump of `version` with current timestamps, so that no poll or eviction is due."""
    (data_directory / "audio").mkdir()
    with closing(sqlite3.connect(data_directory / DATABASE_NAME)) as db, db:
        db.executescript((SCHEMA_DIRECTORY / f"{version:03}.sql").read_text())
        db.execute("UPDATE feeds SET checked_at = ?", (time.time(),))
        db.execute("UPDATE originals SET used_at = ?", (time.time(),))
        for (original_id,) in db.execute("SELECT id FROM originals"):
            (data_directory / "audio" / f"{original_id}.mp3").write_bytes(AUDIO)
    return data_directory / DATABASE_NAME


def read_schema(path):
    with closing(Store.open_database(path).db) as db:
        return sorted(row[0] for row in db.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL"))


def select_expected_fields(actual, expected):
    """Return `actual` without the fields that `expected` lacks, which later releases added."""
    if isinstance(expected, dict):
        return {name: select_expected_fields(actual[name], expected[name]) for name in expected}
    if isinstance(expected, list):
        return [select_expected_fields(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


@pytest.mark.parametrize("version", VERSIONS)
def test_released_migrations_are_unmodified(version):
    assert hash_migrations(version) == read_snapshot(version)["migrations"], (
        f"A released migration up to version {version} was modified. Add a new migration instead."
    )


@pytest.mark.parametrize("version", VERSIONS)
def test_migrated_schema_equals_new_schema(tmp_path, version):
    assert read_schema(restore_dump(version, tmp_path)) == read_schema(tmp_path / "new.sqlite")


@pytest.mark.parametrize("version", VERSIONS)
def test_migrated_database_returns_recorded_responses(tmp_path, version):
    restore_dump(version, tmp_path)
    snapshot = read_snapshot(version)
    with run_app_in_thread(tmp_path, base_url=BASE_URL) as proxy:
        for path, expected in snapshot["answers"].items():
            assert select_expected_fields(proxy.get(path).json(), expected) == expected, path
        assert {path: fetch_audio_digests(proxy, path) for path in snapshot["audio"]} == snapshot["audio"]
        for listener in snapshot["answers"]["/listeners"]["listeners"]:
            for url in [listener["feed_url"], *listener["feeds"].values()]:
                assert "<enclosure" in proxy.listener.get(url.replace(BASE_URL, proxy.url)).text


def test_newer_database_is_rejected_and_left_unmodified(tmp_path):
    with closing(sqlite3.connect(path := restore_dump(VERSIONS[-1], tmp_path))) as db:
        db.execute(f"PRAGMA user_version = {len(migrations.MIGRATIONS) + 1}")
    database_bytes, audio_paths = path.read_bytes(), list((tmp_path / "audio").iterdir())
    with pytest.raises(SkipcastError, match="newer Skipcast"), run_app_in_thread(tmp_path):
        pass
    assert (path.read_bytes(), list((tmp_path / "audio").iterdir())) == (database_bytes, audio_paths)


def test_migration_clears_an_out_of_range_date(tmp_path):
    with closing(sqlite3.connect(path := restore_dump(1, tmp_path))) as db, db:
        db.execute("UPDATE episodes SET published = -1e11")
    with closing(Store.open_database(path).db) as db:
        rows = db.execute("SELECT DISTINCT published, json_extract(item, '$.published') FROM episodes")
        assert list(map(tuple, rows)) == [(None, None)]
