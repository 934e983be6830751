"""The tool that creates a new project from a template."""

import asyncio

from pygent.messages import Json, ToolRisk
from pygent.tools.base import tool
from pygent.tools.context import ToolContext
from pygent.tools.effects import Assessment, Effect
from pygent.workspace import scaffolding
from pygent.workspace.changes import Proposal


async def _assess(arguments: Json, context: ToolContext) -> Assessment:
    folder, own = scaffolding.find_template(context.workspace, arguments["template"])
    files = [] if own else await asyncio.to_thread(scaffolding.template_files, folder)
    return Assessment(ToolRisk.MEDIUM, tuple(Effect("read", str(file)) for file in files))


@tool(risk=ToolRisk.MEDIUM, assessor=_assess, deferred=True)
def scaffold(template: str, name: str, context: ToolContext, path: str | None = None) -> Proposal:
    """Create a new project or package from a template. Never overwrites.

    Args:
        template: python-library, python-cli, node-package, or the name or folder of one of the user's.
        name: The project's name.
        context: The call's context.
        path: The folder to fill; by default a new one called name.
    """
    workspace = context.workspace
    folder, _ = scaffolding.find_template(workspace, template)
    changes = scaffolding.plan_project(workspace, folder, name, workspace.resolve(path or name))
    return Proposal(tuple(changes), "\n".join(["Created:", *(change.name for change in changes)]))
