"""Tests MCP servers without an agent, for `pygent doctor` and `pygent mcp test`."""

import asyncio

from pygent.config.settings import Settings
from pygent.extensions.mcp.config import configured_servers, find_server
from pygent.extensions.mcp.server import Server


async def check_servers(settings: Settings, *names: str) -> list[tuple[str, bool, str]]:
    """Start the named servers, or all, and stop them again. Returns each name, whether it works, and its status."""
    problems: list[str] = []
    configured = configured_servers(settings, problems.append)
    chosen = {name: find_server(settings, name) for name in names} or configured

    async def check(server: Server) -> tuple[str, bool, str]:
        server.start()
        try:
            await server.settled()
            return server.name, server.connection is not None, server.status
        finally:
            await server.close()

    servers = [Server(name, entry, settings) for name, entry in chosen.items()]
    return [*await asyncio.gather(*map(check, servers)), *(("config", False, text) for text in problems if not names)]
