import time
from email.utils import formatdate

import httpx2
import pytest

from skipcast.app.net.status import HttpStatusError


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize(("path", "query"), [("/feed.xml", "?auth=k3y"), ("/rss/k3y0f9a8b7c6d5e4f3a2.xml", "")])
def test_denied_private_url_is_reported_as_expired_token(proxy, host, status, path, query):
    message = proxy.post("/feeds", json={"url": host.set_response(path, status=status) + query}).json()["detail"]
    assert f"returned HTTP {status}. The token or password in the URL may have expired." in message
    assert "User-Agent" not in message
    assert "k3y" not in message


@pytest.mark.parametrize(
    ("header_value", "expected_seconds"),
    [
        ("120", 120),
        (formatdate(1_000_300, usegmt=True), 300),
        (formatdate(0, usegmt=True), 0),
        ("9" * 400, 86_400),
        ("soon", None),
        ("", None),
    ],
    ids=["seconds", "date", "past date", "overflow", "invalid", "empty"],
)
def test_parses_retry_after_header(monkeypatch, header_value, expected_seconds):
    monkeypatch.setattr(time, "time", lambda: 1_000_000)
    request = httpx2.Request("GET", "http://show.example/feed")
    response = httpx2.Response(429, headers={"Retry-After": header_value}, request=request)
    assert HttpStatusError(response, str(request.url)).retry_after_seconds == expected_seconds
