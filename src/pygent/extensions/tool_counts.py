"""Counts each tool's calls and errors, and lists the tools for `pygent tools` and `/tools`."""

from collections import Counter

from pygent.core.parts import AgentContext, Feature, Turn
from pygent.messages import Json, ToolCall, as_table
from pygent.tools.context import ToolResult


class ToolCounts(Feature):
    """How often this agent called each tool, and how often the call failed."""

    state_key = "ToolCounts"

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self.calls: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Count the call."""
        self.calls[call.name] += 1
        self.errors[call.name] += not result.ok
        return result

    def state_dict(self) -> Json:
        """Return the counts."""
        return {"calls": dict(self.calls), "errors": dict(self.errors)}

    def load_state_dict(self, state: Json) -> None:
        """Restore the counts."""
        self.calls, self.errors = (Counter({n: int(c) for n, c in state[key].items()}) for key in ("calls", "errors"))

    def table(self, *, counts: bool) -> str:
        """Return a line for each tool. A risk with a `*` depends on the arguments."""
        rows = [["Tool", "Risk", "Source", "Calls", "Errors"]]
        for tool in sorted(self.parts.tools, key=lambda tool: (tool.source != "built-in", tool.source, tool.name)):
            risk = tool.risk.name + ("*" if tool.assessor else "")
            rows.append([tool.name, risk, tool.source, str(self.calls[tool.name]), str(self.errors[tool.name])])
        return "\n".join([as_table([row[: 5 if counts else 3] for row in rows]), "* Depends on the arguments."])
