import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pygent import Settings
from pygent.core.permissions.approval import ApprovalRequest
from pygent.core.permissions.rule_store import RuleStore
from pygent.errors import UsageError
from pygent.messages import ToolRisk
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
        await user.see("⊘ Write b.txt · refused")
    assert project.read("a.txt") == b"one\n"
    assert not (project.root / "b.txt").exists()


async def test_a_approves_edits_for_the_session_but_not_commands(project):
    async with asking(project, create("a.txt"), create("b.txt"), call("shell", command="touch c")) as user:
        await user.answer("a")
        await user.see("Switch to edits mode?")
        assert not (project.root / "a.txt").exists()
        await user.answer("y")
        await user.see("shell · HIGH risk")
        await user.see("edits mode")
        assert project.read("b.txt") == b"one\n"


@pytest.mark.parametrize("sentence", ["actually, no", "yes but call it b.txt", "no way", "wait", "hmm", "eh?"])
async def test_a_sentence_goes_to_the_input_and_sending_it_refuses_with_that_reason(project, sentence):
    async with asking(project, create()) as user:
        await user.prompted()
        await user.press(*sentence)
        await asyncio.sleep(QUIET + 0.1)
        await user.see("Enter refuses, and tells the model why")
        assert user.typed == sentence
        await user.press("enter")
        assert (await user.finish()).files_changed == []
        assert told(user) == f"The user refused this call: {sentence}"
        await user.see(f"│ {sentence}")
        assert user.app.agent.status.mode == "ask"


@pytest.mark.parametrize(("first", "rest"), [("a", "nother name"), ("a", "ye"), ("w", "stop"), ("w", "please")])
async def test_a_sentence_with_a_pause_after_its_first_letter_widens_nothing(project, first, rest):
    async with asking(project, create()) as user:
        await user.answer(first)
        await user.press(*rest)
        await user.until(lambda: user.typed == first + rest)
        await user.press("enter")
        assert (await user.finish()).files_changed == []
        assert user.app.agent.status.mode == "ask"
        assert not user.app.agent.rules.rules("allow")


async def test_a_sentence_that_opens_the_hunks_applies_none(project):
    async with asking(project, create()) as user:
        await user.answer("h")
        await user.see("Choose the hunks")
        await user.press(*"mm", "enter", "escape")
        await user.see("y approve")
    assert not (project.root / "a.txt").exists()


async def test_enter_does_not_confirm_and_escape_leaves_a_confirmation(project):
    async with asking(project, create()) as user:
        await user.answer("a")
        await user.press("enter", "escape")
        await user.see("a all edits")
        assert (user.typed, user.app.agent.busy, user.app.agent.status.mode) == ("", True, "ask")


async def test_y_and_enter_neither_approves_nor_refuses(project):
    async with asking(project, create()) as user:
        await user.prompted()
        await user.press("y", "enter")
        await user.see("Press y by itself")
        assert not (project.root / "a.txt").exists()
        await user.answer("y")
        assert (await user.finish()).files_changed == ["a.txt"]


async def test_a_message_sent_before_the_question_could_be_read_is_queued(project, monkeypatch):
    monkeypatch.setattr("pygent.tui.approval.panel.QUIET", 3600)
    async with asking(project, create()) as user:
        await user.see("y approve")
        await user.submit("and add a test")
        await user.see("↳ and add a test")
        assert "y approve" in user.screen()


async def test_a_reason_brings_its_attachment_and_a_command_leaves_the_question_open(project):
    project.write("style.md", "Use tabs.")
    async with asking(project, create()) as user:
        await user.prompted()
        await user.submit("/cost")
        await user.see("This session:")
        await user.submit("follow @style.md please")
        assert (await user.finish()).files_changed == []
        assert "Use tabs." in told(user)


async def test_a_message_sent_at_a_hosts_question_between_turns_refuses_it_and_is_not_lost(project):
    request = ApprovalRequest("1", "network", {}, ToolRisk.HIGH, "", "npm start", host="example.invalid")
    async with open_app(project) as user:
        asked = user.app.run_worker(user.app.agent.approval_callback(request))
        await user.prompted()
        await user.submit("now add a footer")
        assert not (await asked.wait()).approved
        await user.finish()
        assert told(user) == "now add a footer"


async def test_the_model_asks_and_the_user_picks_types_or_skips(project):
    question = call("ask_user", question="Which [/x] database?", options=["SQLite", "Postgres"])
    steps = [call("ask_user", question=f"Question {n}?", options=["a", "b"]) for n in range(3)]
    async with asking(project, question, *steps) as user:
        await user.see("Which [/x] database?")
        await user.answer("2")
        await user.prompted()
        await user.submit("neither")
        await user.see("Question 1?")
        await user.prompted()
        await user.submit("/tmp")
        await user.see("Question 2?")
        await user.prompted()
        await user.press("down", "down", "enter")
        await user.finish()
        answers = [message.text for message in user.requests[-1].messages if message.role == "tool"]
        assert answers == [f"The user answered: {text}" for text in ("Postgres", "neither", "/tmp", "b")]
        assert "ask_user" in [spec["function"]["name"] for spec in user.requests[0].tools]
    async with asking(project, question) as user:
        await user.answer("escape")
        await user.finish()
        assert "say in your reply what you assumed" in told(user)


async def test_keys_go_to_the_input_and_none_answers_in_passing(project):
    async with asking(project, create()) as user:
        await user.prompted()
        await user.press("x", "y")
        await asyncio.sleep(QUIET + 0.1)
        await user.press("y")
        await user.see("Keys go to the input")
        assert user.typed == "xyy"
        await user.press("ctrl+c")
        await user.answer("y")
        assert (await user.finish()).files_changed == ["a.txt"]


async def test_a_key_at_the_moment_that_the_question_comes_does_not_answer(project, monkeypatch):
    monkeypatch.setattr("pygent.tui.approval.panel.QUIET", 3600)
    async with asking(project, create()) as user:
        await user.see("y approve")
        await user.press("y")
        await user.until(lambda: user.typed == "y")
        await user.press("escape")
        assert (await user.finish()).status == "interrupted"
        assert "approve" not in user.screen()
        await user.see("⊘ Write a.txt · not run")


async def test_a_rejected_hunk_is_not_written_and_the_model_is_told(project):
    project.write("a.txt", b"old\r\ncaf\xe9\nmiddle\r\nold")
    step = call("edit_file", path="a.txt", old_string="old", new_string="new", replace_all=True)
    async with asking(project, call("read_file", path="a.txt"), step) as user:
        await user.answer("h")
        await user.see("2 of 2")
        await user.press("n", "ctrl+s")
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
        await user.answer("e")
        await user.see("Ctrl+S")
        await user.press("ctrl+k", *"touch", "ctrl+s")
        await user.see("is not a rule")
        await user.press("ctrl+k", *"shell(touch *)", "ctrl+s")
        await user.see("Always allow shell(touch *)?")
        await user.answer("s")
        await user.finish()
    assert (project.root / "b").exists()


async def test_always_for_a_compound_line_is_one_question(project):
    async with asking(project, call("shell", command="touch a && mkdir b")) as user:
        await user.answer("w")
        await user.answer("p")
        await user.finish()
    assert len(RuleStore(Settings.load()).rules("allow")) == 2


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
