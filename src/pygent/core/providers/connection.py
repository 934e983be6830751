"""An HTTP client for a model's server, made as cheaply as it can be, since the first request waits for it."""

import ssl
import sys
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    import httpx

CONNECT_SECONDS = 10


def client_for(url: str, api_key: str | None = None) -> "httpx.AsyncClient":
    """A client with no read timeout. This blocks, so call it in a thread."""
    # httpx imports its own command line, and with it rich and pygments, unless that import fails. None makes it fail.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    import httpx

    address = urlsplit(url)
    return httpx.AsyncClient(
        headers={"Content-Type": "application/json"} | ({"Authorization": f"Bearer {api_key}"} if api_key else {}),
        timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
        # Plain HTTP need not wait for the certificates to load. An empty context trusts nobody.
        verify=address.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        # A proxy cannot reach this machine's loopback.
        trust_env=address.scheme == "https" or address.hostname not in ("localhost", "127.0.0.1", "::1"),
    )


def shown(url: str) -> str:
    """An address without the password or query that it may hold."""
    address = urlsplit(url)
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}"
