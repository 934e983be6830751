"""Classifies hosts and addresses."""

import re
import socket
from contextlib import suppress
from ipaddress import IPv6Address, ip_address, ip_network

OWN_HOSTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0")

_NAT64 = ip_network("64:ff9b::/96")


def canonical_host(host: str) -> str:
    """The one spelling of a host that rules are matched against. `127.1` and `::ffff:7f00:1` are both `127.0.0.1`.

    Raises:
        ValueError: It is neither a host name nor an address.
    """
    host = host.lower().removesuffix(".")
    if re.fullmatch(r"[0-9a-f.]*:[0-9a-f:.]+", host):
        address = IPv6Address(host)
        return str(address.ipv4_mapped or address)
    if len(host) > 253 or not re.fullmatch(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*", host):
        raise ValueError("that is not a host name")
    with suppress(OSError):
        return socket.inet_ntoa(socket.inet_aton(host))
    return host


def is_own(host: str) -> bool:
    """Whether a host means the sandbox itself."""
    return host in (*OWN_HOSTS, "::") or host.endswith(".localhost")


def is_public(text: str) -> bool:
    """Whether an address is on the internet, and so is not loopback, private or link-local."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        translated = ip_address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not (address.is_multicast or address.is_reserved)


def authority(host: str, port: int) -> str:
    """A host and port as a URL has them."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
