"""The panel of tool calls, and the plan that is pinned above it."""

from dataclasses import dataclass

from rich.text import Text
from textual.strip import Strip

from pygent.tui.drawing.calls import CallView
from pygent.tui.drawing.canvas import BLANK, Canvas, one_line
from pygent.tui.widgets.block_view import BlockView

PLAN_STEPS = 7


class Activity(BlockView[CallView]):
    """Every call, with its risk, its state, its time and its live output."""

    MORE = "↓ newer below"

    def draw_block(self, index: int, canvas: Canvas) -> list[Strip]:
        """A call, below a blank line unless it runs inside another."""
        call = self.blocks[index]
        return call.draw(canvas) if call.depth else [BLANK, *call.draw(canvas)]


@dataclass(eq=False)
class Plan:
    """The model's plan. If `brief`, it is one line: the current step."""

    steps: list[dict[str, str]]
    brief: bool = False

    def draw(self, canvas: Canvas) -> list[Strip]:
        """Draw a heading, and the steps around the current one."""
        palette = canvas.palette
        open_steps = [number for number, step in enumerate(self.steps) if step.get("status") != "done"]
        done = f" {len(self.steps) - len(open_steps)}/{len(self.steps)}"
        heading = Text.assemble(("Plan", "bold"), (done, palette.muted))
        looks = {"done": ("✓", palette.success, palette.muted), "in_progress": ("▸", palette.primary, "bold")}
        lines = []
        for step in self.steps:
            mark, ink, style = looks.get(step.get("status", ""), ("○", palette.muted, ""))
            lines.append(Text.assemble((f"{mark} ", ink), (one_line(step.get("step", "")), style)))
        current = open_steps[0] if open_steps else len(lines) - 1
        if self.brief:
            return [canvas.line(Text.assemble(heading, "  ", lines[current]))]
        first = max(min(current - 2, len(lines) - PLAN_STEPS), 0)
        return [canvas.line(line) for line in (heading, *lines[first : first + PLAN_STEPS])]


class PlanView(BlockView[Plan]):
    """Shows the plan, and takes no space when there is none."""

    def show(self, steps: list[dict[str, str]]) -> None:
        """Show the latest plan."""
        self.fill([Plan(steps, brief=self.has_class("brief"))] if steps else [])
        self.set_class(bool(steps), "planned").refresh(layout=True)
