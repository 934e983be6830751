"""Code intelligence tools. The index is imported on first use, to keep start-up fast."""

from typing import Annotated

from pydantic import Field

from pygent.messages import Json, ToolRisk
from pygent.tools.base import tool
from pygent.tools.context import ToolContext
from pygent.tools.effects import Assessment, Effect, ReadPath


async def _reads_project(_arguments: Json, context: ToolContext) -> Assessment:
    return Assessment(ToolRisk.LOW, (Effect("read", str(context.workspace.root)),))


@tool(risk=ToolRisk.LOW, assessor=_reads_project)
async def find_symbol(name: str, context: ToolContext) -> str:
    """Find where a class, function or Class.method is defined."""
    from pygent.context.code import index, lookup

    return await index.consult(context.workspace, lambda store: lookup.definitions(store, context.workspace, name))


@tool(risk=ToolRisk.LOW, assessor=_reads_project, deferred=True)
async def find_references(name: str, context: ToolContext) -> str:
    """Find the callers and other uses of a symbol by its name, leaving out comments and strings."""
    from pygent.context.code import index, lookup

    return await index.consult(context.workspace, lambda store: lookup.references(store, context.workspace, name))


@tool(risk=ToolRisk.LOW, deferred=True)
def outline(path: ReadPath, context: ToolContext) -> str:
    """List the classes and functions of a source file, with their lines."""
    from pygent.context.code import lookup

    return lookup.file_outline(context.workspace, path)


@tool(risk=ToolRisk.LOW, deferred=True)
async def imports(path: ReadPath, context: ToolContext) -> str:
    """Show a module's dependencies: what a source file imports, and what imports it."""
    from pygent.context.code import index, lookup

    return await index.consult(context.workspace, lambda store: lookup.module_links(store, context.workspace, path))


@tool(risk=ToolRisk.LOW, deferred=True)
async def repo_map(
    context: ToolContext, path: ReadPath = ".", tokens: Annotated[int, Field(ge=50, le=7000)] = 1500
) -> str:
    """Map the repository, or a folder of it: the most used definitions by file, within a budget of tokens."""
    from pygent.context.code import index, ranking

    workspace = context.workspace
    include = context.settings.context.include
    under = workspace.name(workspace.resolve(path))
    return await index.consult(
        workspace, lambda store: ranking.repository_map(store, workspace, include, under, tokens)
    )


@tool(risk=ToolRisk.LOW, assessor=_reads_project, deferred=True)
def analyze_project(context: ToolContext) -> str:
    """Give an overview of the project: languages, layout, entry points, dependencies and commands."""
    from pygent.context.analysis import analyse

    return analyse(context.workspace, context.settings)
