"""A reply as Markdown. Its imports are slow, so it is loaded after the first paint."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import ClassVar

from markdown_it import MarkdownIt
from rich import markdown
from rich.console import Console, ConsoleOptions, JustifyMethod, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.theme import Theme
from textual.strip import Strip

from pygent.messages import printable
from pygent.tui.drawing.canvas import BLANK, Canvas
from pygent.tui.drawing.code import highlight
from pygent.tui.drawing.theme import Palette

# Rich would drop HTML, and an entity could spell a control character, so both stay as they were written.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).disable("entity")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})(.*)")


def draw_markdown(text: str, canvas: Canvas) -> list[Strip]:
    """Draw a reply. Its paragraphs are cached, so while it streams only the last one is drawn again."""
    drawn = (_draw(paragraph, canvas) for paragraph in _paragraphs(printable(text)))
    return [line for lines in drawn if lines for line in (BLANK, *lines)][1:]


def code_blocks(text: str) -> list[str]:
    """The code blocks of a reply."""
    return [token.content for token in _PARSER.parse(text) if token.type in ("fence", "code_block")]


def _paragraphs(text: str) -> Iterator[str]:
    """Split at blank lines that close every open block: outside code, and before a line that is not indented."""
    lines: list[str] = []
    fence = ""
    for line in text.split("\n"):
        if not fence and lines and not lines[-1].strip() and line[:1].strip():
            yield "\n".join(lines)
            lines = []
        if found := _FENCE.match(line):
            closes = fence and found[1].startswith(fence) and not found[2].strip()
            fence = "" if closes else fence or found[1]
        lines.append(line)
    yield "\n".join(lines)


@lru_cache(maxsize=1024)
def _draw(text: str, canvas: Canvas) -> list[Strip]:
    document = _Document(text, canvas.palette)
    console = canvas.console
    with console.use_theme(_styles(canvas.palette)):
        options = console.options.update(width=canvas.width, height=None, highlight=False)
        lines = [Strip(line) for line in console.render_lines(document, options, pad=False)]
    return lines[1:] if lines and not lines[0].text else lines


@lru_cache(maxsize=4)
def _styles(palette: Palette) -> Theme:
    styles = {
        **dict.fromkeys(("h1", "h2"), f"bold {palette.primary}"),
        **dict.fromkeys(("h3", "h4", "h5", "h6", "table.header"), "bold"),
        **dict.fromkeys(("block_quote", "hr", "item.bullet", "item.number", "table.border"), palette.muted),
        **dict.fromkeys(("link", "link_url"), palette.primary),
        **dict.fromkeys(("list", "code_block"), "none"),
        "code": palette.secondary,
    }
    return Theme({f"markdown.{name}": style for name, style in styles.items()})


class _Heading(markdown.Heading):
    LEVEL_ALIGN: ClassVar[dict[str, JustifyMethod]] = {}


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            table.show_edge = False
            for column in table.columns:
                column.overflow = "fold"  # Rich would cut a long path short.
            yield table


class _CodeBlock(markdown.CodeBlock):
    palette: Palette

    @classmethod
    def create(cls, document: markdown.Markdown, token: markdown.Token) -> "_CodeBlock":  # type: ignore[name-defined]
        assert isinstance(document, _Document)
        block = cls(token.info.strip().partition(" ")[0], "")
        block.palette = document.palette
        return block

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        canvas = Canvas(console, options.max_width, self.palette)
        for line in highlight(self.text.plain.rstrip(), self.lexer_name, self.palette):
            for strip in canvas.wrap(line, "  ", self.palette.raised):
                yield from strip
                yield Segment.line()


class _Document(markdown.Markdown):
    elements: ClassVar[dict[str, type[markdown.MarkdownElement]]] = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "table_open": _Table,
        "fence": _CodeBlock,
        "code_block": _CodeBlock,
    }

    def __init__(self, text: str, palette: Palette) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(text)
        self.palette = palette
