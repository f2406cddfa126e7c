import pytest

from tests.pages import HtmlClient, create_speech_episode
from tests.proxy import run_app_in_thread


@pytest.fixture
def proxy(tmp_path, host):
    with run_app_in_thread(tmp_path / "data", directory_url=host.url) as proxy:
        yield proxy


@pytest.fixture
def anonymous_client():
    with HtmlClient() as client:
        yield client


@pytest.fixture
def admin_client(proxy):
    with HtmlClient() as client:
        yield client.submit_sign_in_form(proxy.url)


@pytest.fixture
def episode(proxy, host, worker):
    return create_speech_episode(proxy, host, worker)
