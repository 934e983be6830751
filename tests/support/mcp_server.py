"""A real MCP server for the tests: `mcp_server.py [paged | streamable-http PORT | sse PORT]`."""

import os
import sys

import anyio
from mcp import types
from mcp.server import MCPServer, Server
from mcp.server.mcpserver import Context
from mcp.server.stdio import stdio_server

server = MCPServer("kitchen")


@server.tool()
def weigh(grams: int) -> str:
    """Weigh flour."""
    return f"{grams} g"


@server.tool()
def header(name: str, ctx: Context) -> str:
    return ctx.request_context.request.headers[name]


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def die() -> str:
    print("out of flour", file=sys.stderr, flush=True)
    os._exit(1)


@server.tool()
async def hang() -> str:
    await anyio.sleep(600)


@server.resource("kitchen://menu")
def menu() -> str:
    return "Soup."


@server.resource("kitchen://recipes/{dish}")
def recipe(dish: str) -> str:
    return f"Boil the {dish}."


@server.prompt()
def cook(dish: str, style: str) -> str:
    """Cook something."""
    return f"Cook {dish} like {style}."


async def list_tools(_context, params):
    start = int(params.cursor) if params and params.cursor else 0
    tools = [
        types.Tool(name=f"shelf.{number}", description=f"Fetch jar{number}. " * 20, input_schema={"type": "object"})
        for number in range(start, start + 25)
    ]
    return types.ListToolsResult(tools=tools, next_cursor=str(start + 25) if start < 75 else None)


async def call_tool(_context, params):
    return types.CallToolResult(content=[types.TextContent(type="text", text=params.name)])


async def paged():
    shelves = Server("shelves", on_list_tools=list_tools, on_call_tool=call_tool)
    print("A line that is not JSON.", flush=True)
    async with stdio_server() as (reader, writer):
        await shelves.run(reader, writer, shelves.create_initialization_options())


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["paged"]:
            anyio.run(paged)
        case [transport, port]:
            server.run(transport, host="127.0.0.1", port=int(port))
        case _:
            server.run()
