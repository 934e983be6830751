"""The one place where HTTP clients are built, so that proxies and certificates work the same everywhere."""

import ipaddress
import os
import ssl
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from pygent.errors import ProviderError

if TYPE_CHECKING:
    import httpx

CONNECT_TIMEOUT = 10
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class NetworkSettingError(ProviderError):
    """A proxy or certificate setting in the environment cannot be used."""


def http_client(library: ModuleType | None = None, **options: Any) -> "httpx.AsyncClient":
    """Build an async client that uses the environment's proxies and the system's certificates.

    Args:
        library: httpx by default. The MCP SDK needs a client from its fork, httpx2.
        **options: More arguments for the client. By default only connecting has a timeout.
    """
    library = library or import_module("httpx")
    options.setdefault("timeout", library.Timeout(None, connect=CONNECT_TIMEOUT))
    client: httpx.AsyncClient = library.AsyncClient(transport=_ProxyTransport(library), trust_env=False, **options)
    return client


def proxy_for(url: str) -> str | None:
    """The proxy that the environment sets for a URL, if any."""
    from urllib.request import getproxies

    address = urlsplit(url)
    if address.scheme == "http" and address.hostname in _LOOPBACK:  # A proxy cannot reach a local model server.
        return None
    proxies = getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    exceptions = proxies.get("no", "").replace(",", " ").lower().split()
    if not proxy or any(_matches(entry, address.hostname or "", address.port) for entry in exceptions):
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    return proxy.replace("socks://", "socks5://", 1)  # GNOME's spelling.


def redact_url(url: str) -> str:
    """A URL without the password or query that it may hold."""
    address = urlsplit(url)
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}"


def _matches(entry: str, host: str, port: int | None) -> bool:
    """Whether an entry of `NO_PROXY` covers a host. httpx's own parser fails on IPv6 ranges."""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    domain = entry.rpartition("://")[2].removesuffix(f":{port}").lstrip("*.").strip("[]")
    return entry == "*" or host == domain or host.endswith(f".{domain}")


def system_certificates() -> ssl.SSLContext:
    """A TLS context that trusts what the system trusts."""
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if extra := os.environ.get("SSL_CERT_FILE"):  # On macOS, truststore would not look at this variable.
        try:
            context.load_verify_locations(extra)
        except OSError:
            raise NetworkSettingError(f"SSL_CERT_FILE: {extra} is not a PEM file. Correct it, or unset it.") from None
    return context


class _ProxyTransport:
    """Sends each request directly or through its proxy. Certificates are loaded only when they are needed."""

    def __init__(self, library: ModuleType) -> None:
        self._library = library
        self._transports: dict[tuple[str | None, bool], Any] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.aclose()

    async def handle_async_request(self, request: "httpx.Request") -> Any:
        route = (proxy_for(str(request.url)), request.url.scheme == "https")
        if route not in self._transports:
            self._transports[route] = self._build(*route)
        return await self._transports[route].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def _build(self, url: str | None, uses_tls: bool) -> Any:
        verify = system_certificates() if uses_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        proxy_certificates = system_certificates() if url and url.startswith("https:") else None
        try:
            proxy = url and self._library.Proxy(url, ssl_context=proxy_certificates)
        except (ValueError, self._library.InvalidURL):
            raise NetworkSettingError(
                "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not a URL that pygent can use. "
                "Write it as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT."
            ) from None
        return self._library.AsyncHTTPTransport(verify=verify, proxy=proxy)
