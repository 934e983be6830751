"""The browser's part of an OAuth sign-in: opening the page, and receiving the code that it sends back."""

import asyncio
import os
import subprocess
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import SplitResult, parse_qsl, urlsplit

from pygent.config.http import http_client, redact_url
from pygent.errors import ProviderError
from pygent.messages import Json
from pygent.prompter import Prompter

CALLBACK_PATH = "/auth/callback"
PREFERRED_PORT = 1455
REQUEST_TIMEOUT = 30
_PASTE_HINT = (
    "If the browser is on another machine, as over SSH, it will end on a page that cannot load. "
    "Paste that page's address here."
)


class SignInError(ProviderError):
    """A sign-in failed. `status` is the HTTP status of the server's refusal, or 0 if there was none."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Authorization:
    """The user's consent.

    Attributes:
        parameters: The query that the browser came back with. It has a `code`.
        redirect_uri: The address that it was sent back to.
        verifier: The PKCE secret that must go with the code.
    """

    parameters: dict[str, str]
    redirect_uri: str
    verifier: str


async def authorize(ui: Prompter, page_url: Callable[[str, str], str], state: str | None) -> Authorization | None:
    """Send the user to a sign-in page, and wait for the browser to come back or for its address to be pasted.

    Args:
        ui: Shows the address, and takes the pasted one.
        page_url: Makes the page's URL from the redirect URI and the PKCE challenge.
        state: The value that the callback must carry, if the provider supports one.

    Returns:
        The consent, or None if the user cancelled.
    """
    from mcp.client.auth import PKCEParameters

    pkce = PKCEParameters.generate()
    redirect_uri = ""

    async def start(port: int) -> tuple[str, str | None]:
        nonlocal redirect_uri
        redirect_uri = f"http://127.0.0.1:{port}{CALLBACK_PATH}"
        return page_url(redirect_uri, pkce.code_challenge), state

    callback = await wait_for_callback(ui, start)
    return Authorization(dict(parse_qsl(callback.query)), redirect_uri, pkce.code_verifier) if callback else None


async def wait_for_callback(
    ui: Prompter, start: Callable[[int], Awaitable[tuple[str, str | None]]], port: int = 0
) -> SplitResult | None:
    """Listen on a loopback port, open a sign-in page, and return the address that the browser is sent back to.

    Args:
        ui: Shows the page's address, and takes the pasted one.
        start: Gets the port, and returns the page's URL and the `state` that the callback must carry.
        port: The port, if it must be a certain one.

    Returns:
        The address, which has a `code`, or None if the user cancelled.
    """
    received: asyncio.Future[SplitResult | None] = asyncio.get_running_loop().create_future()
    state: str | None = ""  # No callback is accepted until the sign-in has started.

    async def answer_browser(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError, IndexError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            callback = _read_callback((await reader.readuntil(b"\r\n\r\n")).decode().split()[1], state)
            status, text = ("200 OK", "You can return to pygent.") if callback else ("404 Not Found", "Not found.")
            writer.write(f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n{text}".encode())
            if callback and not received.done():
                received.set_result(callback)
        writer.close()

    try:
        server = await asyncio.start_server(answer_browser, "127.0.0.1", port or PREFERRED_PORT)
    except OSError:
        if port:
            raise SignInError(f"The sign-in needs port {port}, which is in use. Free it, and try again.") from None
        server = await asyncio.start_server(answer_browser, "127.0.0.1", 0)
    with closing(server):
        url, state = await start(server.sockets[0].getsockname()[1])
        pasted = asyncio.create_task(_ask_for_address(ui, url, state))
        try:
            open_browser(url)
            await asyncio.wait([received, pasted], return_when=asyncio.FIRST_COMPLETED)
            callback = received.result() if received.done() else pasted.result()
        finally:
            pasted.cancel()
            await asyncio.wait([pasted])
    if callback and "code" not in (parameters := dict(parse_qsl(callback.query))):
        reason = parameters.get("error_description") or parameters["error"]
        raise SignInError(f"The sign-in was not completed: {reason.rstrip('.')}. Run it again to retry.")
    return callback


async def request_json(method: str, url: str, **options: Any) -> Json:
    """Make one request to a sign-in server, and return its JSON answer. Raises a `SignInError` if it fails."""
    client = await asyncio.to_thread(http_client, timeout=REQUEST_TIMEOUT)
    import httpx

    try:
        async with client:
            response = await client.request(method, url, **options)
    except httpx.HTTPError as error:
        reason = str(error).rstrip(".") or type(error).__name__
        raise SignInError(f"Cannot reach {redact_url(url)}: {reason}. Check the network, and try again.") from None
    answer: object = None
    with suppress(ValueError):
        answer = response.json()
    if response.is_success:
        return answer if isinstance(answer, dict) else {}
    refusal = answer.get("error_description") or answer.get("error") if isinstance(answer, dict) else None
    detail = refusal.get("message") if isinstance(refusal, dict) else refusal
    message = f"{urlsplit(url).hostname} refused the sign-in: {str(detail or response.reason_phrase).rstrip('.')}."
    raise SignInError(message, response.status_code)


async def _ask_for_address(ui: Prompter, url: str, state: str | None) -> SplitResult | None:
    hint = f"Open this address in your browser:\n\n{url}\n\n{_PASTE_HINT}"
    problem = ""
    while (address := await ui.input("Sign in", f"{problem}{hint}")) is not None:
        with suppress(ValueError):
            if callback := _read_callback(address, state):
                return callback
        problem = "That is not the address of this sign-in. It starts with http://127.0.0.1 and has code= in it.\n\n"
    return None


def _read_callback(address: str, state: str | None) -> SplitResult | None:
    """The parts of a callback address, if it belongs to this sign-in."""
    parts = urlsplit("".join(address.split()).strip("\"'"))
    parameters = dict(parse_qsl(parts.query))
    is_ours = parts.path.endswith("/callback") and (state is None or parameters.get("state") == state)
    return parts if is_ours and parameters.keys() & {"code", "error"} else None


def open_browser(url: str) -> None:
    """Open a graphical browser, if there is one. A text browser would take over the terminal."""
    has_desktop = sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if has_desktop:  # In a process of its own, because browsers write to the terminal.
        quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        launcher = partial(subprocess.run, [sys.executable, "-I", "-m", "webbrowser", "-t", url], **quiet)
        threading.Thread(target=launcher, daemon=True).start()
