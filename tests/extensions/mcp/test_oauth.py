import asyncio
import re
import socket

import httpx
import pytest
from mcp.shared.auth import OAuthClientInformationFull

from pygent import Settings
from pygent.config.settings import MCPServerSettings
from pygent.errors import PygentError
from pygent.extensions.mcp.check import check_servers
from pygent.extensions.mcp.oauth import log_in, log_out
from pygent.testing import call
from tests.support.mcp_oauth_server import OAuthServer


class Browser:
    """Opens the sign-in page. If it `pastes`, it is on another machine and cannot reach the callback."""

    def __init__(self, *, pastes=False):
        self._pastes = pastes

    async def input(self, _title, hint):
        async with httpx.AsyncClient(follow_redirects=not self._pastes, trust_env=False) as client:
            response = await client.get(re.search(r"http://\S+", hint)[0])
        return response.headers["location"] if self._pastes else await asyncio.Future()


async def status(entry):
    ((_, _, text),) = await check_servers(Settings.load(mcp={"servers": {"tracker": entry}}))
    return text


@pytest.mark.parametrize(("transport", "pastes"), [("http", False), ("sse", True)])
async def test_a_sign_in_is_stored_refreshed_and_revoked(project, transport, pastes):
    with OAuthServer(transport=transport) as server:
        entry = {"url": server.url}
        assert "Sign in with `pygent mcp login tracker`" in await status(entry)
        assert await log_in("tracker", MCPServerSettings(**entry), Browser(pastes=pastes))
        (stored,) = (project.home / ".config/pygent").glob("mcp-oauth-*/*")
        assert stored.stat().st_mode & 0o077 == 0

        def expire_the_token(_request):
            server.access_tokens.clear()
            return call("tracker__tickets")

        run = await project.run(
            call("tracker__tickets"), expire_the_token, config={"mcp": {"servers": {"tracker": entry}}}
        )
        assert run.outputs == ["3 open", "3 open"]
        assert await log_out(MCPServerSettings(**entry))
        assert not await log_out(MCPServerSettings(**entry))
        assert "pygent mcp login tracker" in await status(entry)


async def test_a_running_agent_uses_a_sign_in_from_elsewhere_and_names_an_expired_one(project):
    with OAuthServer() as server:
        config = {"mcp": {"servers": {"tracker": {"url": server.url}}}}
        steps = [call("tracker__tickets"), "Done."] * 4
        async with project.agent(*steps, config=config) as agent:

            async def tickets():
                await agent.execute_task("Look.")
                return agent.parts.session.messages[-2].text

            assert "pygent mcp login tracker" in await tickets()
            await log_in("tracker", MCPServerSettings(url=server.url), Browser())
            assert await tickets() == "3 open"
            await server.revoke_token(None)
            assert "expired. Sign in with `pygent mcp login tracker`" in await tickets()
            await agent.features.mcp.log_in("tracker", Browser())
            assert await tickets() == "3 open"


async def test_a_client_that_was_registered_by_hand(project):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with OAuthServer(registers=False) as server:
        with pytest.raises(PygentError, match=r"set the server's oauth\.client_id"):
            await log_in("tracker", MCPServerSettings(url=server.url), Browser())
        client = {"client_id": "ours", "client_secret": "hush"}
        server.clients["ours"] = OAuthClientInformationFull(
            **client,
            redirect_uris=[f"http://localhost:{port}/callback"],
            scope="read",
            token_endpoint_auth_method="client_secret_post",
        )
        entry = {"url": server.url, "oauth": client | {"callback_port": port}}
        await log_in("tracker", MCPServerSettings(**entry), Browser())
        server.access_tokens.clear()
        assert await status(entry) == "ready: 1 tool, 0 prompts"


async def test_a_refused_sign_in_stores_nothing(project):
    with OAuthServer() as server:
        server.refuses = True
        with pytest.raises(PygentError, match="not completed: access_denied"):
            await log_in("tracker", MCPServerSettings(url=server.url), Browser())
        assert not await log_out(MCPServerSettings(url=server.url))


async def test_a_server_with_no_sign_in_says_so(project, wire):
    for entry, words in [
        ({"command": "true"}, "is a program"),
        ({"url": wire.url, "headers": {"authorization": "Bearer x"}}, "other credentials"),
        ({"url": "tracker"}, "Cannot sign in"),
    ]:
        with pytest.raises(PygentError, match=words):
            await log_in("tracker", MCPServerSettings(**entry), Browser())
