from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from pygent.events import Result, ToolCalled, ToolFinished
from pygent.messages import ToolRisk, Usage, printable
from pygent.tui.drawing.blocks import Block
from pygent.tui.drawing.calls import CallView
from pygent.tui.drawing.canvas import Canvas
from pygent.tui.drawing.code import Code, diff_pieces
from pygent.tui.drawing.theme import Palette

CONSOLE = Console()
SCRAPS = ["| a | b |\n", "|-|-|\n", "|", "```", "py", "\n", "\n\n", "> ", "- ", "1. ", "# ", "    ", "\t", "**", "`"]
SCRAPS += ["[a](b)", "![a](b)", "<i>", "&#27;", "\x1b", "語", "🎉", "word ", "---", "\\", "\udc80"]


def lines(drawable, width=80):
    return [strip.text.rstrip() for strip in drawable.draw(Canvas(CONSOLE, width, Palette()))]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(SCRAPS), max_size=25).map("".join), st.sampled_from([4, 20, 80]))
def test_any_half_written_reply_fits_its_width_and_is_safe(text, width):
    for strip in Block("reply", text).draw(Canvas(CONSOLE, width, Palette())):
        assert strip.cell_length <= width
        assert printable(strip.text) == strip.text


def test_a_list_keeps_its_numbers_and_code_its_blank_lines():
    reply = "1. one\n\n2. two\n\n````md\n```\n\n# not a heading\n````"
    assert lines(Block("reply", reply)) == [" 1 one", "", " 2 two", "", "  ```", "", "  # not a heading"]


def test_of_calls_that_went_well_only_the_tests_show_their_last_line():
    for name, rest in (("run_tests", ["  │ 8 passed"]), ("shell", [])):
        call = CallView(ToolCalled("1", name, {}, ToolRisk.HIGH))
        call.update(ToolFinished("1", name, True, "`pytest` passed.\n8 passed"))
        assert lines(call)[1:] == rest


def test_no_lexer_can_rewrite_what_is_shown():
    code = "Token.Text\t'\\x1b[2J'"
    assert lines(Code(code, "raw")) == [code.expandtabs(4)]


def test_a_table_wraps_its_cells_and_cuts_none():
    shown = "".join(lines(Block("reply", f"| a | b |\n|-|-|\n| {'x' * 60} | y |"), 30))
    assert shown.count("x") == 60


def test_a_huge_line_is_drawn_in_parts_and_loses_nothing():
    pieces = diff_pieces(f"--- /dev/null\n+++ b/a.js\n@@ -0,0 +1 @@\n+{'x' * 100_000}\n")
    shown = ["".join(lines(piece)).count("x") for piece in pieces]
    assert sum(shown) == 100_000
    assert max(shown) < 30_000


def test_the_record_of_a_turn_gives_up_details_to_fit_one_line():
    usage = Usage(input_tokens=123_456, output_tokens=1_234, cached_tokens=100_000, cost=0.12)
    record = Result("finished", "", "id", usage=usage, files_changed=["a (old).py", "語.py"]).record
    block = Block("record", record)
    assert lines(block, 200) == [f"└ {record}"]
    assert lines(block, 76) == ["└ 2 files changed (a (old).py, 語.py) · tests not run · $0.12"]
    assert lines(block, 50) == ["└ 2 files changed · tests not run · $0.12"]
