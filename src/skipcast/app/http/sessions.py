"""Web sign-in with the admin token or with the link that `serve` prints."""

import hmac
import math
import secrets
import time

from skipcast.app.http.throttle import FailureThrottle
from skipcast.app.store import Store

SESSION_COOKIE = "skipcast_session"
SESSION_TTL_SECONDS = 90 * 24 * 3600
LINK_TTL_SECONDS = 5 * 60  # Counted from the first use, so that a link preview does not invalidate the link.


class SessionManager:
    def __init__(self, store: Store, admin_token: str) -> None:
        self._store, self._admin_token = store, admin_token
        # Links contain `link_code`, since `admin_token` would leak into browser histories and proxy logs.
        self.link_code = secrets.token_urlsafe(18)
        self._link_expires_at = math.inf
        self._throttle = FailureThrottle()

    def sign_in(self, client_address: str, token: str = "", code: str = "") -> str | None:
        """Return a session token if `token` or `code` is valid. A valid `code` skips throttling to prevent lockout."""
        now = time.monotonic()
        if _compare_secrets(code, self.link_code) and now < self._link_expires_at:
            self._link_expires_at = min(self._link_expires_at, now + LINK_TTL_SECONDS)
            return self._create_session()
        self._throttle.check_limit(client_address)
        if token and _compare_secrets(token, self._admin_token):
            return self._create_session()
        self._throttle.record_failure(client_address)
        return None

    def is_session_valid(self, session_token: str) -> bool:
        return self._store.sessions.is_session_valid(self._compute_digest("session", session_token))

    def sign_out(self, session_token: str) -> None:
        self._store.sessions.remove_session(self._compute_digest("session", session_token))

    def get_csrf_token(self, session_token: str) -> str:
        return self._compute_digest("csrf", session_token)

    def is_csrf_token_valid(self, session_token: str, csrf_token: str) -> bool:
        """Return whether a form's `csrf_token` belongs to `session_token`."""
        return _compare_secrets(csrf_token, self.get_csrf_token(session_token))

    def _create_session(self) -> str:
        session_token = secrets.token_urlsafe(24)
        expires_at = time.time() + SESSION_TTL_SECONDS
        self._store.sessions.add_session(self._compute_digest("session", session_token), expires_at)
        return session_token

    def _compute_digest(self, purpose: str, session_token: str) -> str:
        """Return an HMAC keyed by the admin token, so that changing the token invalidates every session."""
        return hmac.digest(self._admin_token.encode(), f"{purpose} {session_token}".encode(), "sha256").hex()


def _compare_secrets(candidate_secret: str, secret: str) -> bool:
    return hmac.compare_digest(candidate_secret.encode(), secret.encode())
