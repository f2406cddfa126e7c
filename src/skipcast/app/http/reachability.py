"""Classify the network scope of a URL by its host name or address alone."""

from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

Reachability = Literal["machine", "network", "internet"]

_LOCAL_DOMAINS = (".local", ".lan", ".home", ".home.arpa", ".internal", ".localdomain", ".fritz.box", ".ts.net")


def get_reachability(url: str) -> Reachability:
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ip_address(host)
    except ValueError:
        if host.rpartition(".")[2] == "localhost":
            return "machine"
        return "internet" if "." in host and not host.endswith(_LOCAL_DOMAINS) else "network"
    if address.is_loopback or address.is_unspecified:
        return "machine"
    return "internet" if address.is_global else "network"
