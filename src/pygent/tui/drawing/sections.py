"""The sections of the side panel, and the lines that are pinned around the conversation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rich.text import Text
from textual.strip import Strip

from pygent.tui.drawing.canvas import Canvas, count, one_line
from pygent.tui.drawing.code import counts_text

ROWS = 7  # The most that a section lists.


def heading(canvas: Canvas, title: str, note: str = "", hint: str = "") -> Strip:
    """A section's first line, with the key or command that opens it at the right."""
    muted = canvas.palette.muted
    return canvas.line(Text.assemble((title, "bold"), (f" {note}", muted)), right=Text(hint, muted))


def file_row(canvas: Canvas, letter: str, name: str, counts: tuple[int, int] | None) -> Strip:
    """A changed file with its counts. A long path loses its start, which says the least."""
    palette = canvas.palette
    right = counts_text(counts or (0, 0), palette)
    name = one_line(name[-400:])
    room = max(canvas.width - right.cell_len - 3, 4)
    ink = {"A": palette.success, "D": palette.error}.get(letter, palette.muted)
    if len(name) > room:
        end = name[1 - room :]
        name = f"…{end[max(end.find('/'), 0) :]}"
    return canvas.line(Text.assemble((f"{letter} ", ink), name), right=right)


@dataclass(eq=False)
class Plan:
    """The model's plan. If `brief`, it is one line: the current step."""

    steps: list[dict[str, str]]
    brief: bool = False

    def draw(self, canvas: Canvas) -> list[Strip]:
        """Draw a heading, and the steps around the current one."""
        palette = canvas.palette
        open_steps = [number for number, step in enumerate(self.steps) if step.get("status") != "done"]
        done = f"{len(self.steps) - len(open_steps)}/{len(self.steps)}"
        looks = {"done": ("✓", palette.success, palette.muted), "in_progress": ("▸", palette.primary, "bold")}
        lines = []
        for step in self.steps:
            mark, ink, style = looks.get(step.get("status", ""), ("○", palette.muted, ""))
            lines.append(Text.assemble((f"{mark} ", ink), (one_line(step.get("step", "")), style)))
        current = open_steps[0] if open_steps else len(lines) - 1
        if self.brief:
            return [canvas.line(Text.assemble(("Plan", "bold"), (f" {done}  ", palette.muted), lines[current]))]
        first = max(min(current - 2, len(lines) - ROWS), 0)
        return [heading(canvas, "Plan", done), *map(canvas.line, lines[first : first + ROWS])]


@dataclass(eq=False)
class ChangedFiles:
    """What the agent has changed in this session: the letter, name and counts of the latest files, and their number."""

    rows: Sequence[tuple[str, str, tuple[int, int]]]
    total: int

    def draw(self, canvas: Canvas) -> list[Strip]:
        """Draw a heading and the files."""
        strips = [heading(canvas, "Changes", count(self.total, "file"), canvas.keymap.hint("diff"))]
        strips += [file_row(canvas, *row) for row in self.rows]
        if rest := self.total - len(self.rows):
            strips.append(canvas.note(f"… and {rest:,} more"))
        return strips


@dataclass(eq=False)
class RunningCommands:
    """The background commands that are running, each with its ports. If `brief`, they share one line."""

    commands: Sequence[tuple[str, Sequence[int]]]
    brief: bool = False

    def draw(self, canvas: Canvas) -> list[Strip]:
        """Draw a heading and the commands."""
        palette = canvas.palette
        hint = canvas.keymap.hint("ps")
        if self.brief:
            ports = "".join(f" · port {port}" for _, own in self.commands for port in own[:3])
            start = Text(f"● {len(self.commands)} running in the background: ", palette.primary)
            lines = Text(one_line(", ".join(line for line, _ in self.commands)))
            return [canvas.sentence(start, lines, Text(f"{ports} · {hint}", palette.muted))]
        strips = [heading(canvas, "Running", "in the background", hint)]
        for line, own in self.commands[:ROWS]:
            strips.append(canvas.line(Text.assemble(("● ", palette.primary), one_line(line))))
            strips += [canvas.line(Text(f"  localhost:{port}", palette.secondary)) for port in own[:3]]
        if self.commands[ROWS:]:
            strips.append(canvas.note(f"… and {len(self.commands) - ROWS} more"))
        return strips


@dataclass(eq=False)
class DraftStates:
    """Each open draft's name and state. If `brief`, they share one line."""

    states: Mapping[str, str]
    current: str = ""
    brief: bool = False

    def draw(self, canvas: Canvas) -> list[Strip]:
        """Draw a heading and the drafts."""
        palette = canvas.palette
        hint = canvas.keymap.hint("switch")
        inks = {"working": palette.primary, "needs you": f"bold {palette.warning}", "ready": palette.success}
        inks["stopped"] = palette.error
        states = {name: Text(state, inks.get(state, palette.muted)) for name, state in self.states.items()}
        if self.brief:
            urgent_first = sorted(states, key=lambda name: self.states[name] != "needs you")
            line = Text(" · ").join(Text.assemble(f"{name} ", states[name]) for name in urgent_first)
            return [canvas.sentence(Text("Drafts  ", "bold"), line, Text(f" · {hint}", palette.muted))]
        rows = [
            canvas.line(Text(f"▸ {name}", "bold") if name == self.current else Text(f"  {name}"), right=state)
            for name, state in states.items()
        ]
        return [heading(canvas, "Drafts", hint=hint), *rows]


@dataclass(eq=False)
class Unsent:
    """What the model has not got yet: queued messages, and the user's commands whose output goes with the next."""

    messages: Sequence[str]
    commands: Sequence[str]
    can_withdraw: bool = True

    def draw(self, canvas: Canvas) -> list[Strip]:
        """Draw a line for each."""
        muted = canvas.palette.muted
        queue = canvas.keymap.hint("queue")
        strips = []
        if self.messages and self.can_withdraw:
            strips.append(canvas.note(f"{len(self.messages)} queued · ↑ edits the last · {queue} withdraws any"))
        strips += [canvas.line(Text.assemble(("↳ ", muted), one_line(text))) for text in self.messages]
        for line in self.commands:
            end = Text(f" goes with your next message · {queue}", muted)
            strips.append(canvas.sentence(Text("+ The output of ", muted), Text(one_line(line)), end))
        return strips
