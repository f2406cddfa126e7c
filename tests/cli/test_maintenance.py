import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

from tests.audio_fixtures import make_episode_mp3
from tests.proxy import (
    TOKEN,
    find_free_port,
    run_app_in_thread,
    run_redis_server,
    run_server_process,
    run_server_without_worker,
    run_skipcast,
)
from tests.scripted_worker import ScriptedWorker


def test_backup_of_running_server_restores_to_new_directory(tmp_path, host):
    source_directory, target_directory, backup_path, port = (
        tmp_path / "source",
        tmp_path / "target",
        tmp_path / "backup.zip",
        find_free_port(),
    )
    with run_server_without_worker(source_directory, port=port) as proxy, ScriptedWorker(proxy) as worker:
        (source_directory / "token").write_text("generated")
        feed = proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3()), mtbfp=300)
        worker.complete_next_job(60, [(20, 30)])
        proxy.post_correction(episode := proxy.list_feed_episodes(feed)[0], "mark", 40, 50)
        proxy.request_audio(episode)
        assert run_skipcast("backup", backup_path, "--data", source_directory).returncode == 0
        assert "Another server" in run_skipcast("restore", backup_path, "--data", source_directory).stderr
    assert backup_path.stat().st_mode & 0o077 == 0

    assert run_skipcast("restore", backup_path, "--data", target_directory).returncode == 0
    assert (target_directory / "token").read_text() == "generated"
    with run_app_in_thread(target_directory, port) as proxy, ScriptedWorker(proxy) as worker:
        assert proxy.get(f"/feeds/{feed['id']}").json()["mtbfp"] == 300
        assert proxy.listener.get(feed["feed_url"]).status_code == 200
        assert proxy.request_audio(episode, range="bytes=1000-").status_code == 416
        worker.complete_next_job(60, [(20, 30)])
        assert (40, 50, "correction") in proxy.list_episode_cuts(episode)
        proxy.subscribe_to_feed(host.publish_show("Added after backup", b""), prefetch=0)

    assert "The previous data was moved to" in run_skipcast("restore", backup_path, "--data", target_directory).stdout
    [previous_directory] = target_directory.glob("before-restore-*")
    for data_directory, expected_count in ((target_directory, 1), (previous_directory, 2)):
        with run_app_in_thread(data_directory) as proxy:
            assert len(proxy.get("/feeds").json()["feeds"]) == expected_count


def test_restore_replaces_only_gazetteers_in_backup(tmp_path):
    with run_app_in_thread(data_directory := tmp_path / "data"):
        (gazetteer_directory := data_directory / "gazetteers").mkdir()
    (gazetteer_directory / "birds [uk].csv").write_text("name\nWren\n")
    assert run_skipcast("backup", backup_path := tmp_path / "backup.zip", "--data", data_directory).returncode == 0
    (gazetteer_directory / "birds [uk].csv").write_text("name\nRook\n")
    (gazetteer_directory / "trees.csv").write_text("name\nAlder\n")

    for target_directory in (data_directory, tmp_path / "empty"):
        assert run_skipcast("restore", backup_path, "--data", target_directory).returncode == 0
        assert (target_directory / "gazetteers/birds [uk].csv").read_text() == "name\nWren\n"
    assert (gazetteer_directory / "trees.csv").read_text() == "name\nAlder\n"
    assert [path.read_text() for path in data_directory.glob("before-restore-*/gazetteers/*")] == ["name\nRook\n"]


@pytest.mark.parametrize(
    ("database_content", "expected_message"),
    [(None, "not a file from"), (b"invalid" * 999, "not a database"), (99, "newer")],
)
def test_restore_rejects_invalid_backup_and_preserves_database(tmp_path, database_content, expected_message):
    with run_app_in_thread(data_directory := tmp_path / "data"):
        pass
    original_bytes, backup_path = (data_directory / "skipcast.sqlite").read_bytes(), tmp_path / "backup.zip"
    with closing(sqlite3.connect(":memory:")) as connection, zipfile.ZipFile(backup_path, "w") as archive:
        connection.execute("PRAGMA user_version = 99")
        if database_content:
            archive.writestr("skipcast.sqlite", connection.serialize() if database_content == 99 else database_content)
    assert expected_message in run_skipcast("restore", backup_path, "--data", data_directory).stderr
    assert (data_directory / "skipcast.sqlite").read_bytes() == original_bytes


def test_backup_overwrites_only_backup_files(tmp_path):
    with run_app_in_thread(tmp_path):
        pass
    assert "not a backup" in run_skipcast("backup", tmp_path / "skipcast.sqlite", "--data", tmp_path).stderr
    assert "no database" in run_skipcast("backup", tmp_path / "b.zip", "--data", tmp_path / "missing").stderr
    assert [run_skipcast("backup", tmp_path / "b.zip", "--data", tmp_path).returncode for _ in range(2)] == [0, 0]


def parse_check_statuses(process):
    return {line[6:15].strip(): line[:5].strip() for line in process.stdout.splitlines()}


def test_doctor_passes_healthy_server(tmp_path):
    with (
        run_redis_server(tmp_path) as redis_url,
        run_server_process(tmp_path / "data", "--redis-url", redis_url) as proxy,
        ScriptedWorker(proxy),
    ):
        process = run_skipcast("doctor", "--data", tmp_path / "data", "--token", TOKEN, "--redis-url", redis_url)
    expected_statuses = dict.fromkeys(["disk", "database", "redis", "server", "models", "GPU"], "ok") | {
        "base URL": "note"
    }
    assert parse_check_statuses(process) == expected_statuses
    assert process.returncode == 0


def test_doctor_reports_each_failed_check(tmp_path, host):
    with run_server_without_worker(tmp_path, environment={"SKIPCAST_BASE_URL": host.url}):
        options = ["--data", tmp_path, "--token", TOKEN, "--redis-url", f"unix://{tmp_path}/missing.sock"]
        process = run_skipcast("doctor", *options, SKIPCAST_TAGGER=str(tmp_path))
    failed_checks = {name for name, status in parse_check_statuses(process).items() if status == "FAIL"}
    assert (failed_checks, process.returncode) == ({"redis", "workers", "base URL", "models"}, 1)


def test_log_redacts_secrets_and_escapes_newlines():
    script = """
import logging
from skipcast.core.log_config import start_logging
start_logging()
try:
    raise ValueError(" ".join(__import__("sys").argv[1:]))
except ValueError as error:
    logging.getLogger("any.library").exception("%s\\nforged", error)
"""
    secrets = [
        "https://me:SECRET@host.example/SECRET?k=SECRET",
        "/f/SECRET-SECRET/feed.xml",
        "/r/0123456789ab/0123456789abcdef/SECRET",
        "Bearer SECRET12",
    ]
    log_output = subprocess.run([sys.executable, "-c", script, *secrets], capture_output=True, text=True).stderr
    assert log_output.count("https://host.example") == 2
    assert "SECRET" not in log_output
    assert "\nforged" not in log_output
