"""Makes one HTTP request, within size and time limits, and returns the response as text. Slow to import."""

import asyncio
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urljoin

import httpx
import webencodings
from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

from pygent import __version__
from pygent.config.http import http_client
from pygent.config.text import plain_text
from pygent.errors import ToolError

MAX_BYTES = 2_000_000
MAX_REDIRECTS = 5
TIMEOUT = 30
_NOISE = ["script", "style", "noscript", "template", "svg", "iframe", "nav"]
_NO_TEXT = "[The page has no text without JavaScript, which is not run. Try its API or its source.]"
_BINARY = re.compile(r"(image|audio|video|font)/(?!svg)|application/(pdf|zip|gzip|x-tar|wasm)")


@dataclass(frozen=True)
class Page:
    """A server's response. `ok` is false for an error, and for a redirect that was not followed."""

    text: str
    ok: bool


def address(url: str) -> httpx.URL:
    """Parse a URL, raising `ToolError` unless it is a valid HTTP or HTTPS URL."""
    with suppress(httpx.InvalidURL, ValueError):
        parsed = httpx.URL(url.strip())
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16:
            return parsed
    raise ToolError(f"{url[:200]!r} is not a URL that can be fetched. Give a complete http:// or https:// one.")


async def fetch(url: str, method: str, headers: Mapping[str, str], body: object) -> Page:
    """Make a request, following redirects on the same server. A body that is not a string is sent as JSON."""
    start = address(url)
    # Models get it wrong.
    headers = {name: value for name, value in headers.items() if name.lower() != "content-length"}
    own = {"User-Agent": f"pygent/{__version__}", "Accept-Encoding": "gzip"}
    content = body if body is None or isinstance(body, str) else json.dumps(body)
    with suppress(ValueError):
        if content and isinstance(json.loads(content), dict | list):
            own["Content-Type"] = "application/json"
    try:
        async with http_client(headers=own, timeout=None) as client, asyncio.timeout(TIMEOUT):
            return await _follow(client, client.build_request(method, start, headers=headers, content=content))
    except TimeoutError:
        raise ToolError(f"{start.host} did not finish answering in {TIMEOUT} s. Try later, or another URL.") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        reason = str(error).rstrip(".") or type(error).__name__
        raise ToolError(f"The request to {start.host} failed: {reason}. Check the URL and the headers.") from None


async def _follow(client: httpx.AsyncClient, request: httpx.Request) -> Page:
    for _ in range(MAX_REDIRECTS + 1):
        response = await client.send(request, stream=True)
        try:
            if not (onward := response.next_request):
                return await _read(response)
        finally:
            await response.aclose()
        same_scheme = onward.url.scheme in (request.url.scheme, "https")
        if not same_scheme or (onward.url.host, onward.url.port) != (request.url.host, request.url.port):
            return Page(f"Redirected to another server: {onward.url}\nFetch that URL if you want it.", ok=False)
        request = onward
    raise ToolError(f"Gave up after {MAX_REDIRECTS} redirects, at {request.url}.")


async def _read(response: httpx.Response) -> Page:
    kind = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    binary = ToolError(f"{response.url} is binary ({kind or 'no type'}). To keep it, download it with the shell.")
    if _BINARY.match(kind):
        raise binary
    data = bytearray()
    async for piece in response.aiter_bytes():
        data += piece
        if len(data) > MAX_BYTES:
            raise ToolError(f"{response.url} is too large: over {MAX_BYTES:,} bytes. Download it with the shell.")
    text = _decode(bytes(data), response.charset_encoding)
    if "\0" in text:
        raise binary
    if "html" in kind or (not kind and re.match(r"\s*<(!doctype )?html", text, re.IGNORECASE)):
        html = text
        text = await asyncio.to_thread(_markdown, html, str(response.url))
        if not text and "<script" in html:
            text = _NO_TEXT
    status = f"[HTTP {response.status_code} {response.reason_phrase}]"
    if not response.is_success:
        return Page(f"{status}\n{text[:2000]}".strip(), ok=False)
    if response.request.method == "HEAD":
        text = "\n".join(f"{name}: {value}" for name, value in response.headers.items())
    return Page(text if text and response.status_code == 200 else f"{status}\n{text}".strip(), ok=True)


def _decode(data: bytes, charset: str | None) -> str:
    """Decode by the byte order mark, then the header, then the page's own declaration, as browsers do."""
    declared = re.search(rb"""<(?:meta|\?xml)[^>]*?(?:charset|encoding)=["']?([\w-]+)""", data[:4096], re.IGNORECASE)
    # A declaration that could be read as ASCII cannot be in UTF-16.
    page_charset = re.sub(r"utf-16\w*", "utf-8", declared[1].decode().lower()) if declared else ""
    encoding = webencodings.lookup(charset or "") or webencodings.lookup(page_charset)
    text: str = webencodings.decode(data, encoding)[0] if encoding else plain_text(data)
    return text


def _markdown(html: str, url: str) -> str:
    soup = BeautifulSoup(html, "html.parser")
    for tag in soup(_NOISE):
        tag.extract()
    for tag in soup("img"):
        tag.replace_with(str(tag.get("alt") or ""))
    base = next((str(tag["href"]) for tag in soup("base", href=True)), "")
    for tag in soup("a", href=True):
        with suppress(ValueError):
            tag["href"] = urljoin(urljoin(url, base), str(tag["href"]))
    converter = MarkdownConverter(heading_style="atx", escape_underscores=False, escape_asterisks=False)
    try:
        text: str = converter.convert_soup(soup)
    except RecursionError:
        text = soup.get_text(" ")
    return re.sub(r"\n{4,}", "\n\n\n", text).strip()  # Code may have two blank lines.
