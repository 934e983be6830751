import pytest

from pygent import events
from pygent.config.folders import state_folder
from pygent.messages import ToolRisk, Usage
from pygent.testing import call
from pygent.tui.drawing.blocks import Block
from tests.support.app import open_app

TRICKY = "[/x] [@click=quit]\x1b[2J\u202e"
SPELLED = r"[/x] [@click=quit]\x1b[2J\u202e"


@pytest.fixture(autouse=True)
def no_system_clipboard(monkeypatch):
    monkeypatch.setattr("pygent.tui.input.desktop.copy", lambda _text: None)


def chat(app, turns):
    for number in range(turns):
        app.show(events.MessageSent(f"Question {number}?"))
        app.show(events.ReplyFinished(f"Answer **{number}**.", Usage()))


async def test_markup_and_escapes_stay_text_everywhere(project):
    async with open_app(project, size=(200, 50)) as user:
        for event in (
            events.MessageSent(f"user {TRICKY}"),
            events.ReplyFinished(f"reply {TRICKY} <b>x</b> &#x202e;\n\n```{TRICKY}\ncode {TRICKY}\n```", Usage()),
            events.Notice(f"notice {TRICKY}", "error"),
            events.PlanUpdated([{"step": f"step {TRICKY}", "status": "pending"}]),
            events.ToolCalled("1", f"tool {TRICKY}", {"path": f"path {TRICKY}"}, ToolRisk.LOW),
            events.ToolFinished("1", "tool", False, f"output {TRICKY}"),
        ):
            user.app.show(event)
        for place in ("user", "reply", "code", "notice", "step", "tool", "output"):
            await user.see(f"{place} {SPELLED}")
        assert "<b>x</b> &#x202e;" in user.screen()
        await user.pilot.click(user.app.presenter.activity, (3, 0))
        await user.see(f"path: path {SPELLED}")
        assert "\x1b" not in user.screen()


async def test_only_what_is_in_view_is_drawn_and_search_reaches_the_rest(project, monkeypatch):
    drawn, draw = set(), Block.draw
    monkeypatch.setattr(Block, "draw", lambda block, canvas: drawn.add(block) or draw(block, canvas))
    async with open_app(project) as user:
        chat(user.app, 1000)
        await user.see("Answer 999.")
        await user.press("ctrl+f")
        await user.see("↑ older")
        await user.paste("QUESTION 12")
        await user.see("Question 129?")
        await user.press(*["enter"] * 10)
        await user.see("Question 12?")
        await user.press("enter")
        await user.see("no more matches")
        await user.press("escape", "ctrl+home")
        await user.see("Question 0?")
        await user.press("ctrl+end", "x")
        await user.see("Answer 999.")
        assert user.typed == "x"
        assert len(drawn) < 150


async def test_the_view_stays_put_while_a_reply_streams_below_it(project):
    async with open_app(project) as user:
        chat(user.app, 30)
        await user.see("Answer 29.")
        await user.press("pageup")
        await user.see("newer below")
        before = user.screen()
        user.app.show(events.TextDelta("More.\n\n" * 5 + "The end."))
        await user.pilot.pause(0.3)
        assert user.screen() == before
        await user.press("pagedown", "pagedown")
        await user.see("The end.")


async def test_a_selection_holds_the_view_and_is_copied(project):
    async with open_app(project) as user:
        chat(user.app, 30)
        await user.see("Answer 29.")
        row = next(number for number, line in enumerate(user.screen().split("\n")) if "Answer 28." in line)
        await user.pilot.mouse_down(offset=(2, row))
        await user.pilot.hover(offset=(11, row + 2))
        await user.pilot.mouse_up(offset=(11, row + 2))
        user.app.show(events.TextDelta("More.\n\n" * 50 + "The end."))
        await user.see("newer below")
        assert "Answer 28." in user.screen().split("\n")[row]
        await user.press("ctrl+c")
        assert user.app.clipboard.startswith("Answer 28.\n\n❯ Questio")  # noqa: RUF001


async def test_a_reply_or_its_code_is_copied_from_the_keyboard(project):
    reply = "Run:\n\n```sh\nmake\n\n\tmake test\n```"
    async with open_app(project, reply, prompt="how?") as user:
        await user.finish()
        for keys, copied in ((["enter"], reply), (["down", "enter"], "make\n\n\tmake test")):
            await user.press("ctrl+y")
            await user.see("Code, 3 lines")
            await user.press(*keys)
            await user.until(lambda copied=copied: user.app.clipboard == copied)


async def test_reasoning_is_folded_until_it_is_asked_for(project):
    async with open_app(project) as user:
        user.app.show(events.ReasoningDelta("Perhaps the cache."))
        await user.see("▸ Thinking · 3 words")
        assert "Perhaps" not in user.screen()
        await user.press("ctrl+t")
        await user.see("Perhaps the cache.")


async def test_a_theme_can_be_chosen_by_name(project):
    async with open_app(project, size=(60, 16)) as user:
        for name in ("light", "nord", "ansi-dark"):
            await user.submit(f"/theme {name}")
            user.app.show(events.ReplyFinished(f"# In {name}\n```py\nx = 1\n```", Usage()))
            await user.see(f"In {name}")
            assert user.app.theme == name


async def test_a_chosen_theme_is_remembered_until_the_config_names_another(project):
    async with open_app(project) as user:
        await user.submit("/theme")
        await user.see("Enter confirms")
        await user.press("down")
        await user.until(lambda: user.app.theme == "light")
        await user.press("escape")
        await user.until(lambda: user.app.theme == "dark")
        await user.submit("/theme nord")
        await user.until(lambda: user.app.theme == "nord")
    async with open_app(project) as user:
        assert user.app.theme == "nord"
    async with open_app(project, config={"tui": {"theme": "light"}}) as user:
        assert user.app.theme == "light"
    (state_folder() / "theme.json").write_bytes(b"\xff{")
    async with open_app(project) as user:
        assert user.app.theme == "dark"


async def test_a_run_of_reads_folds_into_one_line_and_a_failed_one_stands_out(project):
    for name in "abcd":
        project.write(name, "x")
    steps = [call("read_file", path=name) for name in "abcad?"]
    async with open_app(project, steps[:3], *steps[3:], prompt="go", size=(80, 30)) as user:
        await user.see("✓ Read a, b, c, d · 4 files\n  ✗ Could not read ?")
        await user.press("ctrl+t")
        await user.see("✓ Read a\n  ✓ Read b\n")
