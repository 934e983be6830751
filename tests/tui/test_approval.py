import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pygent.errors import UsageError
from pygent.testing import call
from pygent.tui.approval.panel import QUIET
from pygent.tui.approval.revision import Revision
from pygent.workspace.changes import FileChange
from tests.support.app import open_app


def create(name="a.txt", content="one\n"):
    return call("create_file", path=name, content=content)


def asking(project, *steps, **options):
    return open_app(project, *steps, mode="ask", prompt="go", **options)


def told(user):
    return user.requests[-1].messages[-1].text


async def test_y_approves_once_and_n_refuses(project):
    async with asking(project, create("a.txt"), create("b.txt")) as user:
        await user.see("a.txt (new file)")
        await user.answer("y")
        await user.answer("n")
        await user.see("1 file changed (a.txt)")
        await user.see("refused · MEDIUM")
    assert project.read("a.txt") == b"one\n"
    assert not (project.root / "b.txt").exists()


async def test_a_approves_edits_for_the_session_but_not_commands(project):
    async with asking(project, create("a.txt"), create("b.txt"), call("shell", command="touch c")) as user:
        await user.answer("a")
        await user.see("shell · HIGH risk")
        await user.see("edits mode")
        assert project.read("b.txt") == b"one\n"


async def test_the_model_gets_the_reason_for_a_refusal(project):
    async with asking(project, create()) as user:
        await user.answer("r")
        await user.submit("call it b.txt")
        await user.finish()
        assert "call it b.txt" in told(user)


async def test_keys_go_to_a_draft_and_none_answers_in_passing(project):
    async with asking(project, create()) as user:
        await user.until(lambda: user.app.main.approval.request)
        await user.press("x", "y")
        await asyncio.sleep(QUIET + 0.1)
        await user.press("y")
        await user.see("Keys go to your draft")
        assert user.draft == "xyy"
        await user.press("ctrl+c")
        await user.answer("y")
        assert (await user.finish()).files_changed == ["a.txt"]


async def test_a_key_at_the_moment_that_the_question_comes_does_not_answer(project, monkeypatch):
    monkeypatch.setattr("pygent.tui.approval.panel.QUIET", 3600)
    async with asking(project, create()) as user:
        await user.see("y approve")
        await user.press("y")
        await user.until(lambda: user.draft == "y")
        await user.press("escape")
        assert (await user.finish()).status == "interrupted"
        assert "approve" not in user.screen()


async def test_a_rejected_hunk_is_not_written_and_the_model_is_told(project):
    project.write("a.txt", b"old\r\ncaf\xe9\nmiddle\r\nold")
    step = call("edit_file", path="a.txt", old_string="old", new_string="new", replace_all=True)
    async with asking(project, call("read_file", path="a.txt"), step) as user:
        await user.answer("h")
        await user.see("2 of 2")
        await user.press("n", "enter")
        await user.finish()
        assert "Only this was applied" in told(user)
    assert project.read("a.txt") == b"old\r\ncaf\xe9\nmiddle\r\nnew"


async def test_the_proposed_text_can_be_edited(project):
    async with asking(project, create()) as user:
        await user.answer("e")
        await user.see("Ctrl+S")
        await user.press(*"not ", "ctrl+s")
        await user.finish()
        assert "+not one" in told(user)
    assert project.read("a.txt") == b"not one\n"


async def test_an_edited_command_is_what_runs_and_what_is_shown(project):
    async with asking(project, call("shell", command="touch a")) as user:
        await user.answer("e")
        await user.see("Ctrl+S")
        await user.press("end", *"bc", "ctrl+s")
        await user.finish()
        await user.see("touch abc")
    assert [path.name for path in project.root.glob("a*")] == ["abc"]


async def test_a_kept_rule_can_be_edited_and_lets_the_next_call_run(project):
    async with asking(project, call("shell", command="touch a"), call("shell", command="touch b")) as user:
        await user.answer("w")
        await user.press("ctrl+u", *"touch", "enter")
        await user.see("is not a rule")
        await user.press("ctrl+u", *"shell(touch *)", "enter")
        await user.see("For this session")
        await user.press("enter")
        await user.finish()
    assert (project.root / "b").exists()


async def test_nothing_hides_part_of_a_command(project):
    padded = "echo [/x] [@click=quit]a\x1b[8m\r" + "\n" * 500 + "true" + " " * 5000 + "; touch hidden"
    long = "".join(f"echo {number}\n" for number in range(15)) + "touch last"
    async with asking(project, call("shell", command=padded), call("shell", command=long), size=(80, 24)) as user:
        await user.see("y approve")
        for part in (r"echo [/x] [@click=quit]a\x1b[8m", "499 blank lines", "⟨5,000 spaces⟩ ; touch hidden"):
            assert part in user.screen()
        await user.answer("n")
        await user.see("there is more")
        await user.press("pagedown")
        await user.see("│ touch last")


async def test_a_removed_line_cannot_pass_for_a_header(project):
    project.write("a.sql", "-- a/secret\n")
    step = call("edit_file", path="a.sql", old_string="-- a/secret", new_string="++ b/other")
    async with asking(project, call("read_file", path="a.sql"), step) as user:
        await user.see("1 - -- a/secret")
        await user.see("1 + ++ b/other")


LINES = st.lists(st.sampled_from(["a\n", "b\r\n", "é\x0c\n", "\x1b\n", "\n", "c\r", "d"]), max_size=8).map("".join)


@settings(max_examples=150)
@given(LINES, LINES, st.sampled_from([("utf-8", ""), ("utf-8", "\ufeff"), ("utf-16-be", "\ufeff"), ("cp1252", "")]))
def test_what_is_left_alone_keeps_its_bytes(old, new, form):
    encoding, mark = form
    before, after = (mark + old).encode(encoding), (mark + new + "end\n").encode(encoding)
    revision = Revision(FileChange(None, "a", before, after, encoding))
    assert revision.without(()) == after
    assert revision.without(range(len(revision.hunks))) == before
    assert revision.edited(revision.text + "more") == after + "more".encode(encoding)


def test_text_that_the_encoding_cannot_hold_is_refused():
    with pytest.raises(UsageError, match='cp1252, which has no "語"'):
        Revision(FileChange(None, "a", b"", b"\xe9\n", "cp1252")).edited("語\n")
