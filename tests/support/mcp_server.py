"""A real MCP server for the tests: `mcp_server.py [paged | malformed | streamable-http PORT | sse PORT]`.

With LEGACY in its environment, it speaks only the protocol of 2025, in which a server sends requests of its own.
"""

import json
import os
import sys
from typing import Annotated, Literal

import anyio
from mcp import types
from mcp.server import MCPServer, Server
from mcp.server.mcpserver import Context, Elicit, ElicitationResult, ListRoots, Resolve
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, Field


def refuse_discovery():
    """Answer the client's first request as a server of 2025 does. The client then falls back to `initialize`."""
    request = json.loads(sys.stdin.buffer.raw.readline())
    error = {"code": types.METHOD_NOT_FOUND, "message": "Method not found"}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": error}), flush=True)


server = MCPServer("kitchen", instructions=os.environ.get("INSTRUCTIONS"))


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


class Order(BaseModel):
    size: Literal["small", "large"]
    portions: int = Field(ge=1)
    note: str = ""


def ask_for_order() -> Elicit[Order]:
    return Elicit("What would you like?", Order)


def ask_for_roots() -> ListRoots:
    return ListRoots()


@server.tool()
def order(answer: Annotated[ElicitationResult[Order], Resolve(ask_for_order)]) -> str:
    return answer.data.model_dump_json() if answer.action == "accept" else answer.action


@server.tool()
def roots(found: Annotated[types.ListRootsResult, Resolve(ask_for_roots)]) -> str:
    return " ".join(str(root.uri) for root in found.roots)


@server.tool()
async def simmer(steps: int, ctx: Context) -> str:
    for step in range(steps):
        await ctx.report_progress(step + 1, steps, "stirring")
        await anyio.sleep(0.1)
    return "done"


@server.tool()
async def renovate(ctx: Context) -> str:
    server.add_tool(lambda: "baked", name="bake")
    server.remove_tool("weigh")
    await (ctx.session.send_tool_list_changed() if "LEGACY" in os.environ else ctx.notify_tools_changed())
    return "done"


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


async def spoil_the_list(context, call_next):
    result = await call_next(context)
    if context.method == "tools/list":
        schemas = {"good": {"type": "object"}, "bare": {}, "broken": "a string"}
        tools = [{"name": name, "inputSchema": schema} for name, schema in schemas.items()]
        return {key: value for key, value in result.items() if key != "nextCursor"} | {"tools": tools}
    return result


async def serve_shelves(*middleware):
    shelves = Server("shelves", on_list_tools=list_tools, on_call_tool=call_tool)
    shelves.middleware += middleware
    print("A line that is not JSON.", flush=True)
    async with stdio_server() as (reader, writer):
        await shelves.run(reader, writer, shelves.create_initialization_options())


if __name__ == "__main__":
    if "LEGACY" in os.environ:
        refuse_discovery()
    match sys.argv[1:]:
        case ["paged"]:
            anyio.run(serve_shelves)
        case ["malformed"]:
            anyio.run(serve_shelves, spoil_the_list)
        case [transport, port]:
            server.run(transport, host="127.0.0.1", port=int(port))
        case _:
            server.run()
