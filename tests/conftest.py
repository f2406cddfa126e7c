import os

import pytest

from tests.host import FakeHost
from tests.proxy import run_app_in_thread
from tests.scripted_worker import ScriptedWorker


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    """Remove inherited SKIPCAST_* environment variables."""
    for name in [name for name in os.environ if name.startswith("SKIPCAST_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def host():
    with FakeHost() as host:
        yield host


@pytest.fixture
def proxy(tmp_path):
    with run_app_in_thread(tmp_path / "data") as proxy:
        yield proxy


@pytest.fixture
def worker(proxy):
    with ScriptedWorker(proxy) as worker:
        yield worker
