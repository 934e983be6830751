"""Proxies and certificates, for models, `web_fetch` and MCP alike."""

import asyncio
import ssl
import subprocess
from contextlib import suppress

import pytest

from pygent import Settings
from pygent.config.http import proxy_for
from pygent.core.providers import LLMProvider, ProviderError
from pygent.extensions.mcp.check import check_servers
from pygent.messages import UserMessage
from pygent.testing import call
from tests.support.project import require
from tests.support.wire_server import QUICK, WireServer, refusal, whole


@pytest.mark.parametrize(
    ("url", "no_proxy", "is_proxied"),
    [
        ("https://api.example.com/v1", "", True),
        ("https://api.example.com/v1", "localhost, .example.com", False),
        ("https://api.example.com/v1", "ample.com", True),
        ("https://api.example.com:8443/", "example.com:8443", False),
        ("https://api.example.com/v1", "*", False),
        ("https://api.example.com/v1", "fd00:aa::/48,::1,[::2]", True),
        ("https://[fd00:aa::5]/v1", "fd00:aa::/48", False),
        ("http://10.1.2.3:8000/v1", "10.0.0.0/8", False),
        ("http://localhost:11434/api", "", False),
    ],
)
def test_no_proxy_takes_names_ports_and_ranges(monkeypatch, url, no_proxy, is_proxied):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert bool(proxy_for(url)) == is_proxied


@pytest.fixture
def office(tmp_path):
    """A server with a certificate of its own."""
    require("openssl")
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=office -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with WireServer(tls) as server:
        server.certificate = str(certificate)
        yield server


@pytest.fixture
async def socks_connections(office, monkeypatch):
    """Puts a SOCKS5 proxy, which leads only to the office's server, in the environment. Counts its connections."""
    connections = []

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        connections.append(writer)
        await reader.readexactly(3)
        writer.write(bytes([5, 0]))
        await reader.readexactly(10)
        writer.write(bytes([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", office.server_port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    proxy = await asyncio.start_server(serve, "127.0.0.1", 0)
    monkeypatch.delenv("HTTPS_PROXY")
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
    monkeypatch.setenv("NO_PROXY", "fd00:aa::/48")
    monkeypatch.setenv("SSL_CERT_FILE", office.certificate)
    yield connections
    proxy.close()


async def ask(url, transport="direct"):
    provider = LLMProvider("openai/gpt-4o", "sk-dummy", base_url=url, transport=transport, patience=QUICK)
    try:
        return (await provider.complete([UserMessage("Hi.")])).text
    finally:
        await provider.close()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("transport", ["direct", "litellm"])
async def test_a_model_is_reached_through_socks(office, socks_connections, transport):
    assert (await ask(office.url, transport), len(socks_connections)) == ("Done.", 1)


async def test_a_web_page_is_reached_through_socks(project, office, socks_connections):
    office.pages["/page"] = whole("plums")
    run = await project.run(call("web_fetch", url=f"{office.url}/page"))
    assert (run.outputs, len(socks_connections)) == (['"plums"'], 1)


@pytest.mark.parametrize(("path", "heard"), [("/mcp", "401"), ("/sse", "404")])
async def test_an_mcp_server_is_reached_through_socks(project, office, socks_connections, path, heard):
    office.otherwise = lambda _: refusal(401, "Who are you?")
    ((_, _, status),) = await check_servers(Settings.load(mcp={"servers": {"office": {"url": office.url + path}}}))
    assert heard in status
    assert socks_connections


async def test_an_unknown_certificate_is_refused_with_the_fix(office):
    with pytest.raises(ProviderError, match=r"not trusted.*system's store"):
        await ask(office.url)


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("HTTPS_PROXY", "socks4://me:secret@127.0.0.1:1", "socks5://HOST:PORT"),
        ("HTTPS_PROXY", "http://me:secret@127.0.0.1:1", "through the proxy http://127.0.0.1:1"),
        ("SSL_CERT_FILE", "/nowhere.pem", "not a PEM file"),
    ],
)
async def test_a_broken_network_setting_is_named(office, monkeypatch, variable, value, words):
    monkeypatch.setenv("NO_PROXY", "")
    monkeypatch.setenv(variable, value)
    with pytest.raises(ProviderError, match=words) as caught:
        await ask(office.url)
    assert "secret" not in str(caught.value)
