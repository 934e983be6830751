"""The pieces that a transcript is made of, and how each looks."""

from dataclasses import dataclass
from typing import Literal

from rich.console import RenderableType
from rich.markdown import Markdown
from rich.padding import Padding
from rich.text import Text
from textual.theme import Theme

from pygent.messages import printable

Kind = Literal["user", "reply", "info", "warning", "error"]


@dataclass
class Block:
    """One message or notice."""

    kind: Kind
    text: str

    def draw(self, theme: Theme) -> RenderableType:
        """The block as Rich draws it, with a blank line below."""
        text = printable(self.text)
        body: RenderableType
        match self.kind:
            case "reply":
                body = Markdown(text, code_theme="monokai" if theme.dark else "default", hyperlinks=False)
            case "user":
                body = Text.assemble(("❯ ", theme.primary), (text, "bold"))  # noqa: RUF001
            case "info":
                body = Text(text, "dim")
            case _:
                body = Text(f"! {text}", "red" if self.kind == "error" else "yellow")
        return Padding(body, (0, 0, 1, 0))
