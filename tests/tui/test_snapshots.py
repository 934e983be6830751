"""The main screens, as text. SNAPSHOT_UPDATE=1 stores them anew."""

from dataclasses import replace

import pytest

from pygent import Agent, Settings, events
from pygent.core.permissions.approval import ApprovalRequest, Decision
from pygent.messages import AssistantMessage, ToolRisk, Usage, UserMessage
from pygent.session.models import Summary
from pygent.tui.app import PygentApp
from pygent.tui.screens.help import Help
from pygent.tui.screens.sessions import Sessions
from pygent.workspace.changes import FileChange
from tests.support.app import open_app, running

BEFORE = '''def median(values):
    """The middle value."""
    ordered = sorted(values)
    middle = len(ordered) // 2
    return ordered[middle]


def mean(values):
    return sum(values) / 2
'''
AFTER = BEFORE.replace("/ 2\n", "/ len(values)\n").replace("// len(values)", "// 2")
AFTER = AFTER.replace("ordered[middle]", "(ordered[middle] + ordered[~middle]) / 2")
REPLY = """## What was wrong

With an even count, `median` must average the **two** middle values:

```python
return (ordered[middle] + ordered[~middle]) / 2  # 中央値
```

- `mean` divided by 2 as well.
- 両方のテストが通りました 🎉
"""
PLAN = [("Run the tests", "done"), ("Fix median and mean", "in_progress"), ("Run the tests again", "pending")]


@pytest.fixture(autouse=True)
def steady(monkeypatch):
    monkeypatch.setattr("pygent.tui.app.welcome", lambda *_: "pygent 1.0 · ~/stats")
    monkeypatch.setattr(events.Result, "record", "1 file changed (stats.py) · tests passed")


def change(project):
    return FileChange(project.root / "stats.py", "stats.py", BEFORE.encode(), AFTER.encode())


def tell_a_turn(app, project):
    usage, failure = Usage(11_000, 400, 0, 0.042), "FAILED test_even - assert 3 == 2.5\n1 failed, 1 passed"
    app.agent.parts.provider.context_window = 200_000
    for event in (
        events.MessageSent("The test of median() fails. 直してください 🙏"),
        events.ReasoningDelta("The even case is probably missing."),
        events.ReplyFinished("I'll run the tests to see the failure.", Usage()),
        events.PlanUpdated([{"step": step, "status": status} for step, status in PLAN]),
        events.ToolCalled("1", "shell", {"command": "pytest -q"}, ToolRisk.HIGH),
        events.ToolFinished("1", "shell", False, failure, seconds=1.2),
        events.ToolCalled("2", "delegate", {"task": "Find the callers of median"}, ToolRisk.LOW),
        events.ToolCalled("3", "read_file", {"path": "文書/統計.md"}, ToolRisk.LOW, parent="2"),
        events.ToolFinished("3", "read_file", True, "…"),
        events.ToolFinished("2", "delegate", True, "Only the tests.", seconds=8.4),
        events.ToolCalled("4", "edit_file", {"path": "stats.py"}, ToolRisk.MEDIUM),
        events.ToolFinished("4", "edit_file", True, "Edited stats.py.", diff=change(project).diff),
        events.ReplyFinished(REPLY, usage),
        events.Result("finished", REPLY, "id", 3, usage, ["stats.py"], "passed"),
    ):
        app.show(event)
    app.show_status()


@pytest.mark.parametrize(("size", "theme"), [((80, 24), "dark"), ((200, 60), "dark"), ((120, 44), "light")])
async def test_a_conversation(project, size, theme):
    async with open_app(project, size=size, mode="ask", config={"tui": {"theme": theme}}) as user:
        tell_a_turn(user.app, project)
        await user.matches(f"conversation-{size[0]}x{size[1]}")
        assert user.app.current_theme.dark == (theme == "dark")


async def test_a_resize_hides_the_panel(project):
    async with open_app(project, size=(200, 60), mode="ask") as user:
        tell_a_turn(user.app, project)
        await user.see("Tool calls")
        await user.pilot.resize_terminal(80, 50)
        await user.matches("conversation-80x50")
        await user.pilot.resize_terminal(80, 24)
        await user.matches("conversation-80x24")
        await user.press("ctrl+o")
        await user.matches("call-80x24")


async def test_an_approval_and_its_hunks(project):
    reason, changes = "MEDIUM risk calls need approval in ask mode", (change(project),)
    request = ApprovalRequest("1", "edit_file", {}, ToolRisk.MEDIUM, reason, "", changes, True, ("write(stats.py)",))
    async with open_app(project, size=(80, 24), mode="ask") as user:
        user.app.show_message("Fix median and mean.", "user")
        user.app.run_worker(user.app.agent.approval_callback(request))
        await user.matches("approval-80x24")
        await user.answer("h")
        await user.press("n")
        await user.matches("hunks-80x24")
        await user.press("escape")
        await user.answer("e")
        await user.matches("edit-80x24")


async def test_a_host_is_approved_for_the_project_and_leaving_the_sandbox_looks_different(project):
    rules = ("net(registry.example.invalid)", "net(files.example.invalid)")
    place = {"host": "registry.example.invalid", "port": 443}
    host = ApprovalRequest("1", "network", place, ToolRisk.HIGH, "no rule allows it", "npm install", rules=rules)
    arguments = {"command": "docker ps", "outside_sandbox": True}
    leaving = ApprovalRequest("2", "shell", arguments, ToolRisk.HIGH, "no rule", "docker ps", leaves_sandbox=True)
    async with open_app(project, size=(80, 24), mode="ask") as user:
        ask = user.app.agent.approval_callback
        first = user.app.run_worker(ask(replace(host, host=place["host"])))
        await user.matches("host-80x24")
        user.app.run_worker(ask(leaving))
        await user.answer("w")
        await user.answer("p")
        assert await first.wait() == Decision(approved=True, rules=rules, scope="project")
        await user.matches("leave-sandbox-80x24")


async def test_the_sessions_screen(project):
    class Store:
        def summaries(self):
            return [
                Summary("a1b2c3d4e5f6", 9e12, "Fix median and mean"),
                Summary("0f9e8d7c6b5a", 9e12, "統計の文書を書く"),
            ]

        def read(self, _id):
            self.messages = [UserMessage("Fix median and mean"), AssistantMessage(REPLY)]
            return self

    async with open_app(project, size=(80, 24)) as user:
        user.app.push_screen(Sessions(Store(), current=""))
        await user.matches("sessions-80x24")


async def test_help_and_completion(project):
    async with open_app(project, size=(80, 24), mode="ask") as user:
        rows = {name: user.app.commands()[name] for name in ("clear", "copy", "mode", "resume")}
        user.app.main.suggestions.commands = lambda: rows
        await user.press("/")
        await user.matches("completion-80x24")
        user.app.push_screen(Help(rows.values(), user.app.keymap))
        await user.matches("help-80x24")


async def test_the_first_run(project):
    async with running(PygentApp(lambda: Agent(Settings.load())), (80, 24), opened=False) as user:
        await user.see("Welcome")
        await user.matches("first-run-80x24")
