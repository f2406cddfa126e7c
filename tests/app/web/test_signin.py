import pytest

from skipcast.app.http import sessions, throttle
from skipcast.app.http.sessions import SESSION_COOKIE, SessionManager
from skipcast.app.store import Store
from tests.pages import HtmlClient
from tests.proxy import TOKEN, run_app_in_thread


def test_pages_require_session_and_session_does_not_authorise_api(proxy, anonymous_client):
    for path in ("/", "/ui", "/docs", "/ui/shows/", "/ui/airplay.csv", "/ui/episodes/x/original"):
        assert anonymous_client.open_page(proxy.url + path).url == f"{proxy.url}/ui/sign-in"
    assert "admin token is invalid" in anonymous_client.click_button("Sign in", token="invalid").text
    assert "Add your first show" in anonymous_client.click_button("Sign in", token=f" {TOKEN}\n").text
    cookie_headers = {"Cookie": f"{SESSION_COOKIE}={anonymous_client.cookies[SESSION_COOKIE]}"}
    assert proxy.listener.get(f"{proxy.url}/feeds", headers=cookie_headers).status_code == 401

    assert "signed out" in anonymous_client.click_button("Sign out").text
    assert proxy.listener.get(f"{proxy.url}/ui/shows", headers=cookie_headers).status_code == 303


def test_failed_sign_ins_are_throttled(proxy, anonymous_client):
    anonymous_client.open_page(proxy.url)
    assert [anonymous_client.click_button("Sign in", token="invalid").status for _ in range(6)] == [403] * 5 + [429]
    assert anonymous_client.click_button("Sign in", token=TOKEN).status == 429
    assert anonymous_client.response.headers["Retry-After"] == "60"


def test_sign_in_link_is_exempt_from_throttle_and_expires_after_first_use(tmp_path, monkeypatch):
    store = Store.open_database(tmp_path / "db")
    session_manager = SessionManager(store, TOKEN)
    assert not any(
        session_manager.sign_in("client-a", code="invalid") for _ in range(throttle.MAX_FAILURES_PER_ADDRESS)
    )
    monkeypatch.setattr(sessions, "LINK_TTL_SECONDS", 0)
    session_token = session_manager.sign_in("client-a", code=session_manager.link_code)
    assert session_manager.sign_in("client-b", code=session_manager.link_code) is None
    assert SessionManager(store, TOKEN).is_session_valid(session_token)
    assert not SessionManager(store, "rotated-token").is_session_valid(session_token)
    store.db.close()


@pytest.mark.parametrize("csrf", [None, "", "é", "other-session-token"])
def test_rejects_form_with_invalid_csrf_token(proxy, admin_client, host, anonymous_client, csrf):
    feed = proxy.subscribe_to_feed(host.publish_feed(b"one"), prefetch=0)
    if csrf == "other-session-token":
        [csrf, *_] = anonymous_client.submit_sign_in_form(proxy.url).page.xpath("//input[@name = 'csrf']/@value")
    for path in (f"shows/{feed['id']}/remove", "household", "sign-out", "episodes/x/edition"):
        form_fields = {"name": "Kitchen"} | ({} if csrf is None else {"csrf": csrf})
        assert admin_client.post(f"{proxy.url}/ui/{path}", data=form_fields).status_code == 403
    assert proxy.get(f"/feeds/{feed['id']}").is_success


@pytest.mark.parametrize("headers", [{"Host": "casts.example"}, {"X-Forwarded-Proto": "https"}, {}])
def test_session_cookie_is_secure_only_over_https(tmp_path, headers):
    with run_app_in_thread(tmp_path, base_url="https://casts.example/home") as proxy, HtmlClient() as client:
        response = client.post(
            f"{proxy.url}/home/ui/sign-in", data={"token": TOKEN}, headers=headers, follow_redirects=False
        )
    cookie_attributes = set(response.headers["Set-Cookie"].lower().split("; "))
    assert {"httponly", "samesite=lax"} <= cookie_attributes
    assert ("secure" in cookie_attributes) == bool(headers)
