"""The tools that the model can call."""

from pygent.errors import ToolError
from pygent.messages import ToolRisk
from pygent.tools.base import Tool, tool
from pygent.tools.context import ToolContext
from pygent.tools.effects import ReadPath, WritePath

__all__ = ["ReadPath", "Tool", "ToolContext", "ToolError", "ToolRisk", "WritePath", "tool"]
