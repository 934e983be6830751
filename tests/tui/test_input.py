import asyncio
import json
import os
import re
from unittest import mock

import pytest
from textual import events

from pygent.config.folders import project_state
from pygent.core.attachments import Attachment
from pygent.core.parts import Feature, PromptCommand
from pygent.errors import UsageError
from pygent.tui.app import PygentApp
from pygent.tui.input.completion import best_matches
from pygent.tui.input.desktop import clipboard_image, edit_in_editor
from pygent.tui.input.history import History
from pygent.tui.input.mentions import mentioned
from tests.support.app import open_app, running

PNG = b"\x89PNG\r\n\x1a\n"


async def sent(user):
    await user.finish()
    return next(message for message in reversed(user.requests[-1].messages) if message.role == "user")


async def test_several_lines_are_one_message_and_come_back_in_a_later_session(project):
    async with open_app(project) as user:
        await user.press("a", "ctrl+j", "b", "enter")
        assert (await sent(user)).text == "a\nb"
    async with open_app(project) as user:
        await user.press("c", "up")
        assert user.typed == "a\nb"
        await user.press("down")
        assert user.typed == "c"
    assert (project_state(project.root) / "history.jsonl").stat().st_mode & 0o077 == 0


def test_history_passes_over_damaged_and_newer_lines(tmp_path):
    lines = [{"version": 1, "text": "kept"}, {"version": 2, "text": "newer"}, [1]]
    (path := tmp_path / "h").write_bytes("\n".join(map(json.dumps, lines)).encode() + b"\n\xff{")
    (history := History()).load(path)
    assert [history.step(1, ""), history.step(1, "")] == ["kept", None]


async def test_a_paste_of_a_megabyte_waits_for_enter_and_attaches_nothing(project):
    project.write("secret.txt", "hidden")
    text = "see @secret.txt \x1b[31m\n" * 50_000 + "end"
    async with open_app(project) as user:
        await user.paste(text.replace("\n", "\r"))
        await user.see("[Text 1: 50,001 lines]")
        assert not user.requests
        await user.press("enter")
        assert (await sent(user)).text == text
        await user.see("50,001 lines, 1,100,003 characters in all")


async def test_a_file_is_completed_and_attached(project):
    project.write("docs/user guide.md", "Press the red button. ghp_" + "a1" * 18)
    async with open_app(project) as user:
        await user.press(*"see @usgd")
        await user.see("▸ @")
        await user.press("tab")
        assert user.typed == 'see @"docs/user guide.md" '
        await user.press("enter")
        assert "Press the red button. [masked secret" in (await sent(user)).text
        await user.see("+ docs/user guide.md")
        assert "red button" not in user.screen()


async def test_an_image_comes_from_a_file_or_the_clipboard_if_the_model_can_see(project, monkeypatch):
    project.write("a.png", PNG)
    project.write("bin/wl-paste", f"#!/bin/sh\ncat {project.root}/a.png").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/bin:{os.environ['PATH']}")
    async with open_app(project) as user:
        await user.press("ctrl+v")
        await user.see("[Image 1]")
        await user.submit(" and @a.png too")
        await user.see("does not accept images")
        assert user.typed == "[Image 1] and @a.png too"
        user.app.agent.parts.provider.takes_images = True
        await user.press("enter")
        assert [image.media_type for image in (await sent(user)).images] == ["image/png"] * 2


def test_without_a_clipboard_program_the_error_names_one(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UsageError, match="wl-paste or xclip"):
        clipboard_image()


async def test_a_first_prompt_can_name_a_command_that_a_feature_adds(project):
    class Late(Feature):
        async def start(self):
            await asyncio.sleep(0.05)
            self.parts.commands["late"] = PromptCommand("late", "", lambda _text: asyncio.sleep(0, "Better late."))

    def make_agent():
        agent = project.agent()
        agent.parts.features.append(Late(agent.parts))
        return agent

    async with running(PygentApp(make_agent, "/late")) as user:
        assert (await sent(user)).text == "Better late."


async def test_only_files_are_attached(project):
    project.write("a.py", "x")
    os.mkfifo(project.root / "pipe")
    async with project.agent() as agent:
        names = mentioned(f"@property me@a.py @pipe @{'n' * 999} @a.py, please")
        message = await agent.build_message("", [Attachment(name) for name in names])
    assert message.text == '\n\n<attached path="a.py">\nx\n</attached>'


def test_matches_at_the_start_of_a_name_come_first():
    names = ["a/p/p.py", "docs/mapping.md", "src/App.py", "zzz", "x]^\\"]
    assert best_matches("app", names) == ["src/App.py", "docs/mapping.md", "a/p/p.py"]
    assert best_matches("]^\\", names) == ["x]^\\"]


async def test_commands_are_completed_and_added_ones_are_in_help_and_the_palette(project):
    async def expand(text):
        return f"Review {text or 'all'} [/x]"

    async with open_app(project, size=(120, 90)) as user:
        user.app.agent.parts.commands["zreview"] = PromptCommand("zreview", "Look [/x] closely", expand)
        await user.press(*"/zrev", "tab", *"a.py", "enter")
        assert (await sent(user)).text == "Review a.py [/x]"
        await user.press("f1")
        await user.see("Look [/x] closely")
        await user.press("escape", "ctrl+p", *"zrev")
        await user.until(lambda: "Look [/x] closely" in user.screen() and "/clear" not in user.screen())
        await user.press("enter")
        assert (await sent(user)).text == "Review all [/x]"
        await user.submit("/zrevew")
        await user.see('Did you mean "zreview"?')
        await user.submit("/usr/bin/env is missing")
        assert (await sent(user)).text == "/usr/bin/env is missing"


async def test_an_own_command_runs_without_approval_and_escape_stops_it(project):
    async with open_app(project, mode="plan") as user:
        await user.submit("!echo $((6 * 7)); exit 3")
        await user.see("│ 42")
        await user.see("· exit status 3")
        await user.submit("!echo $((7 * 7)); sleep 100")
        await user.see("│ 49")
        await user.press("escape")
        await user.see("· interrupted")
        assert not user.requests


async def test_the_output_of_an_own_command_goes_with_the_next_message_unless_it_is_private(project):
    async with open_app(project) as user:
        await user.submit("!!echo $((111 * 7))")
        await user.see("· private")
        await user.submit("!seq 50000; echo ghp_" + "a1" * 18 + "; exit 1")
        await user.see("goes with your next message")
        await user.submit("/cost")
        await user.submit("fix that")
        text = (await sent(user)).text
        assert "$ seq 50000" in text
        assert re.search(r"characters left out[^$]*50000\n\[masked secret \w+]\n\[Exit status 1.]", text)
        assert len(text) < 11_000
        assert not any(private in text for private in ("ghp_", "111 * 7"))
        await user.submit("again")
        assert (await sent(user)).text == "again"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("written", "name", "content"),
    [
        ("@d/a.txt:2-3", "d/a.txt:2-3", "2\n3"),
        ("@d/a.txt#L2-3,", "d/a.txt:2-3", "2\n3"),
        ("@d/a.txt#L3-L2", "d/a.txt:2-3", "2\n3"),
        ("@d/a.txt:4:17", "d/a.txt:4-4", "4"),
        ("@d/a.txt:3-99", "d/a.txt:3-99", "3\n4"),
        ('@"d/e/b c":1', "d/e/b c:1-1", "x"),
        ("@d/", "d/", "d/a.txt\nd/e/b c"),
        ("@d/e.", "d/e", "d/e/b c"),
    ],
)
async def test_a_mention_takes_a_folder_or_some_lines(project, written, name, content, ending):
    project.write("d/a.txt", "\ufeff" + ending.join("1234") + ending)
    project.write("d/e/b c", "x")
    async with project.agent() as agent:
        message = await agent.build_message("", [Attachment(word) for word in mentioned(written)])
    assert message.text == f'\n\n<attached path="{name}">\n{content}\n</attached>'


async def test_some_lines_of_a_file_obey_the_rules_for_all_of_it(project):
    project.write(".env", "A=1\n")
    project.write("a.txt", f"-----BEGIN PRIVATE KEY-----\n{'Ab1' * 20}\n")
    async with project.agent() as agent:
        assert "Ab1" not in (await agent.build_message("", [Attachment("a.txt:2")])).text
        for word, problem in ((".env:1", "may hold secrets"), ("a.txt:3-4", "ends at line 2")):
            with pytest.raises(UsageError, match=problem):
                await agent.build_message("", [Attachment(word)])


async def test_a_folder_is_completed_and_a_missing_path_is_reported(project):
    project.write("docs/a.md", "x")
    async with open_app(project) as user:
        await user.press(*"@src/gone.py @doc")
        await user.see("▸ @docs/")
        await user.press("tab", "enter")
        assert '<attached path="docs/">' in (await sent(user)).text
        await user.see("@src/gone.py is not a file")


@pytest.mark.parametrize(
    ("pasted", "typed"),
    [
        ("one\r!touch ran\r\r\t/clear\r", "one\n!touch ran\n\n\t/clear\n"),
        ("!touch ran\r", "!touch ran\n"),
        ("one\r\ntwo", "one\ntwo"),
        ("line\r" * 99 + "end", "[Text 1: 100 lines]"),
        ("a first line that is partly shown at once\r" * 50, "[Text 1: 51 lines]"),
        ("one line\r", None),
    ],
)
async def test_keys_that_come_at_once_are_one_message(project, pasted, typed):
    names = {"\r": "enter", "\n": "ctrl+j", "\t": "tab", " ": "space"}
    async with open_app(project) as user:
        with mock.patch.multiple("pygent.tui.input.bursts", GAP=0.5, SILENCE=0.5):
            for character in pasted:
                user.app.post_message(events.Key(names.get(character, character), character))
            if typed is None:
                assert (await sent(user)).text == "one line"
                return
            await user.until(lambda: user.typed == typed)
        assert not user.requests
        assert not (project.root / "ran").exists()


async def test_the_start_of_a_burst_shows_before_the_burst_ends(project):
    async with open_app(project) as user:
        with mock.patch.multiple("pygent.tui.input.bursts", GAP=600, SILENCE=600):
            for character in "typing":
                user.app.post_message(events.Key(character, character))
            await user.until(lambda: user.typed == "typing")


def test_an_editor_that_fails_is_named(monkeypatch):
    monkeypatch.setenv("EDITOR", "false")
    with pytest.raises(UsageError, match="false ended with status 1"):
        edit_in_editor("typed")
