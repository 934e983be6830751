"""The tool that applies a patch in OpenAI's format."""

import asyncio

from pygent.errors import ToolError
from pygent.messages import Json, ToolRisk
from pygent.tools.base import tool
from pygent.tools.context import ToolContext
from pygent.tools.effects import Assessment, Effect
from pygent.workspace import patches
from pygent.workspace.changes import FileChange, Proposal
from pygent.workspace.patch_files import plan_patch

DESCRIPTION = """\
Add, change, move or delete files, all or none. The input is a patch:
*** Begin Patch
*** Update File: PATH
@@ optional line to find first
 unchanged line
-removed line
+added line
*** Add File: PATH
+line
*** Delete File: PATH
*** End Patch
"*** Move to: PATH" may follow an Update line."""


async def _assess(arguments: Json, context: ToolContext) -> Assessment:
    paths = (path for file in patches.parse(arguments["input"]) for path in (file.path, file.move_to) if path)
    targets = dict.fromkeys(str(context.workspace.resolve(path)) for path in paths)
    return Assessment(ToolRisk.MEDIUM, tuple(Effect("write", target) for target in targets))


@tool(description=DESCRIPTION, risk=ToolRisk.MEDIUM, assessor=_assess, deferred=True)
async def apply_patch(input: str, context: ToolContext) -> Proposal:
    """Propose the changes of a patch."""
    changes = await plan_patch(context.workspace, patches.parse(input))
    if not changes:
        raise ToolError("The files are already as the patch would leave them, so there is nothing to change.")
    proposal = Proposal(tuple(changes), "\n".join(f"{_verb(change)} {change.name}." for change in changes))
    await asyncio.to_thread(lambda: proposal.diff)  # It is cached, and a large one takes seconds.
    return proposal


def _verb(change: FileChange) -> str:
    if change.deletes:
        return "Deleted"
    return "Wrote" if change.before is None else "Edited"
