"""The commands' HTTP client. httpx2 is imported on use, so that `--help` stays fast."""

from typing import TYPE_CHECKING, Any

from skipcast.core.errors import SkipcastError

if TYPE_CHECKING:
    import httpx2

    from skipcast.core.settings import Settings

REQUEST_TIMEOUT_SECONDS = 300


def create_client(base_url: str, token: str | None = None) -> httpx2.Client:
    """Return a client that ignores proxy variables, but honours SSL_CERT_FILE and SSL_CERT_DIR."""
    import httpx2

    return httpx2.Client(
        base_url=base_url,
        headers={"Authorization": f"Bearer {token}"} if token else None,
        timeout=REQUEST_TIMEOUT_SECONDS,
        trust_env=False,
        verify=httpx2.create_ssl_context(),
    )


def call_api(settings: Settings, method: str, path: str, body: object = None) -> Any:
    """Send a REST request to the running server, and return its JSON body."""
    import httpx2

    server_url = settings.get_server_url()
    try:
        with create_client(server_url, settings.get_secret("token")) as client:
            response = client.request(method, path, json=body)
        if response.is_error:
            raise SkipcastError(response.json()["detail"])
        return response.json() if response.content else {}
    except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
        message = f"The request to {server_url} failed. Is `skipcast serve` running?"
        raise SkipcastError(message) from error
