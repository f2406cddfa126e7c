"""Limits the rate at which a token can be guessed."""

import time

from starlette.requests import HTTPConnection

from skipcast.core.errors import SkipcastError

THROTTLE_WINDOW_SECONDS = 60
MAX_FAILURES_PER_ADDRESS = 5  # Per client address and throttle window.
MAX_TOTAL_FAILURES = 100  # For all addresses, per throttle window.


class ThrottledError(SkipcastError):
    pass


class FailureThrottle:
    def __init__(self) -> None:
        self._failures: list[tuple[float, str]] = []

    def check_limit(self, client_address: str) -> None:
        """Raise ThrottledError if `client_address`, or all addresses together, have reached the failure limit."""
        window_start = time.monotonic() - THROTTLE_WINDOW_SECONDS
        self._failures = [failure for failure in self._failures if failure[0] > window_start]
        failure_count = sum(failed_address == client_address for _, failed_address in self._failures)
        if failure_count >= MAX_FAILURES_PER_ADDRESS or len(self._failures) >= MAX_TOTAL_FAILURES:
            raise ThrottledError(
                f"Too many failed authentication attempts. Retry in {THROTTLE_WINDOW_SECONDS} seconds."
            )

    def record_failure(self, client_address: str) -> None:
        self._failures.append((time.monotonic(), client_address))


def get_client_address(request: HTTPConnection) -> str:
    return request.client.host if request.client else ""
