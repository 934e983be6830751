"""What the model can do."""

from pygent.errors import ToolError
from pygent.messages import ToolRisk
from pygent.tools.base import Tool, tool

__all__ = ["Tool", "ToolError", "ToolRisk", "tool"]
