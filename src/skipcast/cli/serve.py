"""The `serve` and `worker` commands."""

import shlex
import shutil
import socket
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skipcast.cli.options import AppUrl, DataDirectory, Mtbfp, RedisUrl, Token, WorkerToken, load_settings
from skipcast.core.errors import SkipcastError
from skipcast.core.files import write_private_file

if TYPE_CHECKING:
    from skipcast.core.settings import Settings

app = typer.Typer()


@app.command("serve")
def run_server(
    data_directory: DataDirectory = None,
    port: Annotated[int | None, typer.Option(help="The TCP port; default 8470.", metavar="N")] = None,
    lan: Annotated[bool, typer.Option("--lan", help="Listen on all interfaces, not only loopback.")] = False,
    base_url: Annotated[str | None, typer.Option(help="The server's public URL.", metavar="URL")] = None,
    allow_hosts: Annotated[str | None, typer.Option(help="Private hosts that may be fetched.")] = None,
    mtbfp: Mtbfp = None,
    token: Token = None,
    redis_url: RedisUrl = None,
    worker_token: WorkerToken = None,
) -> None:
    """Run the proxy, with a worker subprocess unless --redis-url is set."""
    settings = load_settings(
        data=data_directory,
        port=port,
        host="0.0.0.0" if lan else None,
        base_url=base_url,
        allow_hosts=allow_hosts,
        mtbfp=mtbfp,
        token=token,
        redis_url=redis_url,
        worker_token=worker_token,
    )
    from skipcast.app.factory import create_app
    from skipcast.app.runtime.lock import lock_data_directory
    from skipcast.app.server import Server
    from skipcast.worker.supervisor import run_local_worker

    is_first_start = not settings.token and not (settings.data / "token").exists()
    with lock_data_directory(settings.data), _bind_socket(settings) as server_socket:
        host, port = server_socket.getsockname()[:2]
        local_url = _format_url({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)
        if lan and not settings.base_url:
            settings = settings.model_copy(update={"base_url": _format_url(_get_lan_address(), port)})
        web_app = create_app(settings)
        (settings.data / "address").write_text(local_url)
        if settings.worker_token_file:
            write_private_file(settings.worker_token_file, settings.get_secret("worker_token").encode())
        _print_banner(settings, local_url, is_first_start, web_app.state.services.sessions.link_code)
        with nullcontext() if settings.redis_url else run_local_worker(local_url, settings.get_secret("worker_token")):
            Server(web_app).serve_socket(server_socket)


@app.command("worker")
def start_worker(
    app_url: AppUrl = None,
    redis_url: RedisUrl = None,
    worker_token: WorkerToken = None,
    data_directory: DataDirectory = None,
    is_child_process: Annotated[bool, typer.Option("--child", hidden=True)] = False,
) -> None:
    """Analyse episodes for a server, on a GPU if one is available."""
    from skipcast.worker.main import run_worker
    from skipcast.worker.supervisor import exit_with_parent

    if is_child_process:
        exit_with_parent()
    run_worker(load_settings(app_url=app_url, redis_url=redis_url, worker_token=worker_token, data=data_directory))


def _bind_socket(settings: Settings) -> socket.socket:
    address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        server_socket = socket.create_server((settings.host, settings.port), family=address_family)
    except OSError as error:
        raise SkipcastError(f"Cannot listen on port {settings.port}; try --port. {error.strerror}") from error
    # Accepted sockets inherit TCP_NODELAY. Without it, a small response body is sent 40 ms after its headers.
    server_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server_socket


def _format_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _get_lan_address() -> str:
    """Return the source address of the default route. Connecting a UDP socket sends no packet."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp_socket:
        try:
            udp_socket.connect(("192.0.2.1", 9))
        except OSError as error:
            raise SkipcastError("Cannot determine this host's LAN address. Pass --base-url.") from error
        return str(udp_socket.getsockname()[0])


def _print_banner(settings: Settings, local_url: str, is_first_start: bool, sign_in_code: str) -> None:
    executable = "skipcast" if shutil.which("skipcast") else str(Path(sys.executable).with_name("skipcast"))
    data_option = ["--data", str(settings.data)] if "data" in settings.model_fields_set else []
    banner_lines = [
        f"Skipcast is at {settings.base_url or local_url}, with its data in {settings.data}",
        f"Open this link to add a show:  {settings.base_url or local_url}/ui/sign-in?code={sign_in_code}",
        f"Or, in another terminal:  {shlex.join([executable, 'add', *data_option, 'FEED_URL'])}",
    ]
    if settings.host == "127.0.0.1" and not settings.base_url:
        banner_lines.append("The server listens on loopback only. To serve a phone or another device, pass --lan.")
    if is_first_start:
        banner_lines.append(f"Admin token, for the REST API and for signing in: {settings.get_secret('token')}")
    elif not settings.token:
        banner_lines.append(f"The admin token is in {settings.data / 'token'}")
    print("\n".join(banner_lines), flush=True)
