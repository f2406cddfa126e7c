"""Every HTTP client trusts the certificate authority in SSL_CERT_FILE."""

import ssl

import httpx2
import pytest
import trustme

from skipcast.cli.client import create_client
from skipcast.worker.client import AppClient
from tests.host import FakeHost
from tests.proxy import run_app_in_thread, wait_until


@pytest.fixture
def tls_host(tmp_path, monkeypatch):
    certificate_authority, ssl_context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate_authority.issue_cert("127.0.0.1").configure_cert(ssl_context)
    certificate_authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with FakeHost(ssl_context=ssl_context) as host:
        yield host


def test_workers_trust_ssl_cert_file(tls_host: FakeHost):
    tls_host.set_response("/work/recordings", b"[7]")
    client = AppClient(tls_host.url, "token")
    assert client.list_recording_ids() == [7]
    client.close()


def test_commands_trust_ssl_cert_file_and_no_other_authority(tls_host: FakeHost, monkeypatch):
    tls_host.set_response("/health", b"ok")
    with create_client(tls_host.url) as client:
        assert client.get("/health").text == "ok"
    monkeypatch.delenv("SSL_CERT_FILE")
    with create_client(tls_host.url) as client, pytest.raises(httpx2.ConnectError, match="CERTIFICATE"):
        client.get("/health")


def test_feeds_and_webhooks_trust_ssl_cert_file(tls_host: FakeHost, tmp_path):
    settings = {"webhook_url": tls_host.set_response("/hook"), "webhook_minutes": 0.001}
    with run_app_in_thread(tmp_path / "data", **settings) as proxy:
        episode = proxy.subscribe_and_get_newest(tls_host.publish_feed(b"", status=500))
        assert wait_until(lambda: [payload for payload in tls_host.posted_json if episode["id"] in str(payload)])
