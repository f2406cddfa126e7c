"""Backward compatibility with the data directory, backup, trained models and responses of release 0.1.0."""

import hashlib
import json
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from tests.commands import invoke_command
from tests.jingles import make_jingle_episode
from tests.paths import FIXTURES
from tests.proxy import run_app_in_thread
from tests.speech import SCRIPT

RELEASE_DIRECTORY = FIXTURES / "release-0.1.0"
EXPECTED_RESPONSES = json.loads((RELEASE_DIRECTORY / "expected.json").read_text())
for api_response in EXPECTED_RESPONSES["api"].values():
    for correction in api_response.get("corrections", []):
        correction.update(author=None, shared=True)  # The release had neither field.
BASE_URL = "http://127.0.0.1:8470"
BLOCK_TAGS_XML = (
    b"<itunes:block>Yes</itunes:block><podcast:block>yes</podcast:block><podcast:locked>yes</podcast:locked>"
)
RELEASE_BLOCK_TAG_XML = b"<itunes:block>yes</itunes:block>"


def reset_timestamps(data_directory):
    """Set the timestamps in `data_directory` to the current time, so that no poll or eviction is due."""
    with closing(sqlite3.connect(data_directory / "skipcast.sqlite")) as db, db:
        db.execute("UPDATE feeds SET checked_at = ?", (time.time(),))
        db.execute("UPDATE originals SET used_at = ?", (time.time(),))


def fetch_digest(proxy, path):
    response = proxy.listener.get(proxy.url + path, headers={"Accept-Encoding": "identity"}).raise_for_status()
    if path.endswith("/all.xml"):  # The release had only one of the block tags.
        document = response.content.replace(BLOCK_TAGS_XML, b"")
        document = document.replace(b"<itunes:image", RELEASE_BLOCK_TAG_XML + b"<itunes:image", 1)
        sha256 = hashlib.sha256(document).hexdigest()
        return {"etag": f'"{sha256[:32]}"', "sha256": sha256}
    return {"etag": response.headers.get("ETag"), "sha256": hashlib.sha256(response.content).hexdigest()}


def get_unfinished_live_path():
    with closing(sqlite3.connect(f"file:{RELEASE_DIRECTORY}/data/skipcast.sqlite?immutable=1", uri=True)) as db:
        query = """
            SELECT '/f/' || token || '/' || episode_id FROM pins
            JOIN episodes e ON e.id = episode_id JOIN subscriptions USING (listener_id, feed_id) WHERE live
        """
        return db.execute(query).fetchone()[0] + ".mp3"


def assert_responses_match_release(proxy, section, skipped_path=None):
    expected = {path: digest for path, digest in EXPECTED_RESPONSES[section].items() if path != skipped_path}
    assert {path: fetch_digest(proxy, path) for path in expected} == expected


def test_release_data_directory_yields_identical_responses(tmp_path):
    data_directory = shutil.copytree(RELEASE_DIRECTORY / "data", tmp_path / "data")
    reset_timestamps(data_directory)
    with run_app_in_thread(data_directory, base_url=BASE_URL) as proxy:
        for path, expected in EXPECTED_RESPONSES["api"].items():
            actual = proxy.get(path).json()
            if path == "/reports/airplay":  # An upgrade re-indexes the ads, and adds a note until re-indexing finishes.
                actual["notes"] = expected["notes"]
            assert actual == expected, path
        assert_responses_match_release(proxy, "documents")
        assert_responses_match_release(proxy, "audio")


def test_restored_release_backup_yields_identical_responses(tmp_path):
    shutil.copytree(RELEASE_DIRECTORY / "data/audio", tmp_path / "audio")
    invoke_command("restore", RELEASE_DIRECTORY / "backup.zip", "--data", tmp_path)
    reset_timestamps(tmp_path)
    live_path = get_unfinished_live_path()
    with run_app_in_thread(tmp_path, base_url=BASE_URL) as proxy:
        for path, expected in EXPECTED_RESPONSES["api"].items():
            if path != "/reports/airplay":
                assert proxy.get(path).json() == expected, path
        assert_responses_match_release(proxy, "audio", skipped_path=live_path)
        # More of the live edition may have been served since the backup, so it cannot be resumed.
        assert proxy.listener.get(proxy.url + live_path, headers={"Range": "bytes=9-"}).status_code == 416


def test_release_text_model_detects_ads(tmp_path, monkeypatch):
    monkeypatch.setenv("SKIPCAST_TAGGER", str(RELEASE_DIRECTORY / "bayes"))
    (transcript_path := tmp_path / "episode.json").write_text(json.dumps(SCRIPT))
    ads = json.loads(invoke_command("detect", transcript_path, "--json").stdout)["ads"]
    assert [ad["start"] for ad in ads] == pytest.approx([ad["start"] for ad in SCRIPT["ads"]], abs=10)


def test_release_audio_model_detects_ads(tmp_path, monkeypatch):
    monkeypatch.setenv("SKIPCAST_MULTIMODAL", str(RELEASE_DIRECTORY / "svm"))
    mp3, expected_span = make_jingle_episode(0)
    (audio_path := tmp_path / "episode.mp3").write_bytes(mp3)
    ads = json.loads(invoke_command("detect", audio_path, "--json").stdout)["ads"]
    spans = [(ad["start"], ad["end"]) for ad in ads if "multimodal" in ad["evidence"]]
    assert spans == [pytest.approx(expected_span, abs=2)]
