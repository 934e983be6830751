from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from pygent.events import Result, ToolCalled, ToolFinished
from pygent.messages import ToolRisk, Usage, printable
from pygent.testing import call
from pygent.tui.drawing.blocks import Block
from pygent.tui.drawing.calls import CallView
from pygent.tui.drawing.canvas import Canvas
from pygent.tui.drawing.code import Code, diff_pieces
from pygent.tui.drawing.theme import Palette
from pygent.tui.drawing.wording import _VERBS
from pygent.workspace.diff import unified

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


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (call("search", path=".", pattern="needle"), ["✓ Searched for needle · 2 matches"]),
        (call("search", pattern="absent"), ["✓ Searched for absent · no matches"]),
        (call("search", pattern="hay"), ["✓ Searched for hay · over 100 matches"]),
        (call("list_files"), ["✓ Listed the project · 2 files"]),
        (call("read_file", path="b.txt", offset=20), ["✓ Read b.txt · from line 20"]),
        (call("read_file", path="zzz"), ["✗ Could not read zzz", "  │ zzz does not exist."]),
        (call("create_file", content="x\n", path="c"), ["✓ Wrote c · +1", "    1 + x"]),
        (call("move_file", source="a.txt", destination="c"), ["✓ Moved a.txt to c"]),
        (call("shell", command="true"), ["✓ Ran true"]),
        (call("shell", command="seq 9; exit 2"), ["✗ Ran seq 9; exit 2 · exit status 2", "  │ 7", "  │ 8", "  │ 9"]),
        (call("shell", command="echo a; echo ----"), ["✓ Ran echo a; echo ----", "  │ a"]),
        (call("shell", command="sleep 9", timeout=0.1), ["✗ Ran sleep 9 · timed out after 0.1 s"]),
        (
            call("shell", command="echo 148 passed in 1s"),
            ["✓ Ran echo 148 passed in 1s · 148 passed", "  │ 148 passed in 1s"],
        ),
        (call("run_tests"), ["✓ Ran echo 8 passed in 1s · 8 passed", "  │ 8 passed"]),
    ],
)
async def test_a_real_call_is_told_in_words_with_its_outcome(project, step, expected):
    project.write("a.txt", "needle\nneedle\n")
    project.write("b.txt", "hay\n" * 200)
    run = await project.run(step, config={"project": {"test_command": "echo 8 passed in 1s"}})
    view = CallView(next(event for event in run.events if isinstance(event, ToolCalled)))
    view.update(replace(run.results[0], seconds=0))
    shown = lines(view)
    assert [shown[0], *(line[: len(start)] for line, start in zip(shown[1:], expected[1:], strict=True))] == expected


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.sampled_from(SCRAPS), st.lists, max_leaves=3)
ARGUMENTS = ["path", "pattern", "command", "edits", "input", "steps", "id", "offset", "args", "source", "destination"]


@settings(max_examples=300)
@given(st.sampled_from([*_VERBS, "other"]), st.dictionaries(st.sampled_from(ARGUMENTS), JSON), st.booleans())
def test_a_call_with_any_arguments_fits_its_width_and_is_safe(name, arguments, ok):
    view = CallView(ToolCalled("1", name, arguments, ToolRisk.HIGH))
    view.update(ToolFinished("1", name, ok, "`\x1b` x\n1 a\x1b"))
    canvas = Canvas(CONSOLE, 40, Palette())
    for strip in [*view.draw(canvas), view.draw_row(canvas)]:
        assert strip.cell_length <= 40
        assert printable(strip.text) == strip.text


def test_a_risk_level_shows_only_while_a_call_waits():
    view = CallView(ToolCalled("1", "shell", {"command": "make"}, ToolRisk.HIGH))
    canvas = Canvas(CONSOLE, 40, Palette())
    assert view.draw_row(canvas).text.split() == ["○", "shell", "make", "HIGH"]
    view.update(ToolFinished("1", "shell", True, ""))
    assert view.draw_row(canvas).text.split() == ["✓", "shell", "make"]


def test_a_diff_marks_the_changed_words_unless_the_whole_line_changed():
    old = "total = price * count\nsame\nalpha beta\n"
    new = "total = price * amount\nsame\ngamma delta\n"
    strips = diff_pieces(unified(old, new, "a/x", "b/x"))[0].draw(Canvas(CONSOLE, 80, Palette()))
    assert [part.text for strip in strips for part in strip if part.style and part.style.underline] == [
        "count",
        "amount",
    ]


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
