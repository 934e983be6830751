"""The blocks of a transcript, and how each is drawn."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rich.cells import cell_len
from rich.text import Text
from textual.strip import Strip

from pygent.messages import printable, split_attachments
from pygent.tui.drawing.canvas import Canvas, count, one_line

Kind = Literal["user", "reply", "reasoning", "automatic", "record", "welcome", "info", "warning", "error"]

FOLDED_LINES = 12
FOLDED_CHARACTERS = 2_000
LONGEST = 100_000  # Characters that are drawn even when expanded.
PROMPT = "❯ "  # noqa: RUF001
# What a turn's closing line drops to fit, in this order: the token counts, then the file names.
_RECORD_DETAILS = (re.compile(r" · [\d,]+ tokens in[^·]* out"), re.compile(r" \(.*\)(?= · tests)", re.DOTALL))


@dataclass(eq=False)
class Block:
    """One message or notice."""

    kind: Kind
    text: str

    def draw(self, canvas: Canvas) -> list[Strip]:
        """The block's lines."""
        palette = canvas.palette
        match self.kind:
            case "reply":
                from pygent.tui.drawing.markdown import draw_markdown

                return draw_markdown(self.text, canvas)
            case "user":
                words, attached = split_attachments(self.text)
                text = _fold(words, canvas)
                for name in attached:
                    text.append(f"\n+ {one_line(name)}", palette.muted)
                return canvas.wrap(text, Text(PROMPT, f"bold {palette.primary}"), palette.raised)
            case "reasoning" | "automatic":
                return self._draw_aside(canvas)
            case "welcome":
                name, _, rest = printable(self.text).partition(" ")
                return canvas.wrap(Text.assemble((name, f"bold {palette.primary}"), " ", (rest, palette.muted)))
            case "record":
                return self._draw_record(canvas)
            case "info":
                return canvas.wrap(Text(printable(self.text[:LONGEST]), palette.muted))
            case "warning" | "error":
                mark, ink = ("! ", palette.warning) if self.kind == "warning" else ("✗ ", palette.error)
                return canvas.wrap(Text(printable(self.text[:LONGEST]), ink), Text(mark, f"bold {ink}"))

    def _draw_record(self, canvas: Canvas) -> list[Strip]:
        text = printable(self.text)
        lead = Text("└ ", canvas.palette.muted)
        for detail in _RECORD_DETAILS:
            if not canvas.expanded and lead.cell_len + cell_len(text) > canvas.width:
                text = detail.sub("", text)
        return canvas.wrap(Text(text, canvas.palette.muted), lead)

    def _draw_aside(self, canvas: Canvas) -> list[Strip]:
        thought = self.kind == "reasoning"
        text = self.text.strip()
        title = f"Thinking · {count(len(text.split()), 'word')}" if thought else "Note to the model"
        if not canvas.expanded:
            return [canvas.note(f"▸ {title} · {canvas.keymap.hint('expand')}" if thought else f"▸ {title}: {text}")]
        body = Text(printable(text[:LONGEST]), f"italic {canvas.palette.muted}")
        return [canvas.note(f"▾ {title}"), *canvas.wrap(body, "  ")]


def welcome(version: str, root: Path) -> str:
    """The text of the block that a conversation starts with."""
    folder = Path("~", root.relative_to(Path.home())) if root.is_relative_to(Path.home()) else Path(root.name or root)
    return f"pygent {version} · {folder}\n/undo reverses what it does to your files. /help lists the rest."


def _fold(text: str, canvas: Canvas) -> Text:
    shown = text[:LONGEST] if canvas.expanded else "\n".join(text[:FOLDED_CHARACTERS].split("\n")[:FOLDED_LINES])
    folded = Text(printable(shown))
    if len(shown) < len(text):
        whole = f"{count(text.count(chr(10)) + 1, 'line')}, {count(len(text), 'character')}"
        hint = "" if canvas.expanded else f" · {canvas.keymap.hint('expand')}"
        folded.append(f"\n… {whole} in all{hint}", canvas.palette.muted)
    return folded
