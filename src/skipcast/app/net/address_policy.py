"""Check the address of every outbound connection, redirects included, since a feed can contain any URL."""

import asyncio
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

import httpcore2
import httpx2

from skipcast.core.errors import FetchError, SkipcastError

IpAddress = IPv4Address | IPv6Address

_NAT64_NETWORK = IPv6Network("64:ff9b::/96")


class AddressPolicy:
    """Allows public addresses, and the hosts and networks in the comma-separated `allow_hosts`."""

    def __init__(self, allow_hosts: str = "") -> None:
        self._host_names: set[str] = set()
        self._networks: list[IPv4Network | IPv6Network] = []
        for entry in filter(None, map(str.strip, allow_hosts.lower().split(","))):
            try:
                self._networks.append(ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                if set(entry) & set("/:* "):
                    raise SkipcastError(
                        f"SKIPCAST_ALLOW_HOSTS entry {entry!r} is not a host name, IP address or network."
                    ) from None
                self._host_names.add(entry.rstrip("."))

    def is_address_allowed(self, host: str, address: IpAddress) -> bool:
        if isinstance(address, IPv6Address):
            nat64_address = IPv4Address(address.packed[-4:]) if address in _NAT64_NETWORK else None
            address = address.ipv4_mapped or address.sixtofour or nat64_address or address
        is_in_network = any(address in network for network in self._networks)
        return self.is_host_listed(host) or is_in_network or _is_public_address(address)

    def is_host_listed(self, host: str) -> bool:
        return host.lower().rstrip(".") in self._host_names


class GuardedTransport(httpx2.AsyncHTTPTransport):
    def __init__(self, policy: AddressPolicy) -> None:
        # httpx2 has no option for the network backend, so the connection pool is constructed directly.
        self._pool = httpcore2.AsyncConnectionPool(
            ssl_context=httpx2.create_ssl_context(),
            max_connections=None,
            max_keepalive_connections=20,
            keepalive_expiry=5,
            network_backend=_GuardedBackend(policy),
        )


class GuardedProxyTransport(httpx2.AsyncHTTPTransport):
    """Sends requests through a forward proxy. The proxy selects the address, so all of a host's must be allowed."""

    def __init__(self, policy: AddressPolicy, proxy_url: str) -> None:
        super().__init__(proxy=proxy_url, limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20))
        self._policy = policy

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        if not self._policy.is_host_listed(host) and not all(
            self._policy.is_address_allowed(host, ip_address(address)) for address in await _resolve_host(host)
        ):
            raise _create_policy_error(host)
        try:
            return await super().handle_async_request(request)
        except (httpx2.ProxyError, httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            cause = str(error) or type(error).__name__
            raise FetchError(f"The connection to {host} through SKIPCAST_PROXY_URL failed ({cause}).") from error


class _GuardedBackend(httpcore2.AsyncNetworkBackend):
    """Connects to the checked IP address, not the host name, to prevent DNS rebinding."""

    def __init__(self, policy: AddressPolicy) -> None:
        self._policy = policy
        self._backend = httpcore2.AnyIOBackend()

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore2.SOCKET_OPTION] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        addresses = [
            address
            for address in await _resolve_host(host)
            if self._policy.is_address_allowed(host, ip_address(address))
        ]
        if not addresses:
            raise _create_policy_error(host)
        *preferred_addresses, last_address = addresses
        for address in preferred_addresses[:3]:
            try:
                return await self._backend.connect_tcp(address, port, timeout=3)
            except httpcore2.ConnectError, httpcore2.ConnectTimeout:
                continue
        return await self._backend.connect_tcp(last_address, port, timeout)


async def _resolve_host(host: str) -> list[str]:
    try:
        address_infos = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise FetchError(f"DNS resolution failed for the host {host}.") from error
    return [str(address_info[4][0]) for address_info in address_infos]


def _create_policy_error(host: str) -> FetchError:
    return FetchError(f"{host} is not a public address. To allow this host, add it to SKIPCAST_ALLOW_HOSTS.")


def _is_public_address(address: IpAddress) -> bool:
    is_site_local = isinstance(address, IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or is_site_local)
