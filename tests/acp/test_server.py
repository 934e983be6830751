import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema

from pygent.acp.translate import block, mcp_settings, update_for
from pygent.events import PlanUpdated
from pygent.testing import call
from tests.support.project import PYGENT, until
from tests.support.server import HttpError

QUIET_PLUGIN = "from pygent.extensions import command\n@command('quiet')\ndef quiet(text): print(text)\n"


class Editor:
    """Answers each permission request with the next of `answers`; with none left, it never answers."""

    def __init__(self):
        self.updates, self.questions, self.answers = [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        assert self.of("tool_call")[-1].tool_call_id == tool_call.tool_call_id
        self.questions.append(tool_call)
        if not self.answers:
            await asyncio.Event().wait()
        kind = self.answers.pop(0)
        chosen = next(option.option_id for option in options if option.kind == kind)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def said(self):
        return "".join(update.content.text for update in self.of("agent_message_chunk"))


@asynccontextmanager
async def connect(project, server):
    editor = Editor()
    command = [*PYGENT, "acp", *server.flags]
    options = {"env": dict(os.environ), "cwd": project.home, "transport_kwargs": {"shutdown_timeout": 60}}
    async with acp.spawn_agent_process(editor, *command, **options) as (agent, process):
        assert (await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)).agent_capabilities.load_session
        yield agent, editor
    assert process.returncode == 0


def words(text):
    return [schema.TextContentBlock(text=text)]


async def test_an_editor_approves_a_diff_and_loads_the_session_later(project, server):
    path = project.write("a b.txt", "old\n")
    edit = call("edit_file", path="a b.txt", old_string="old", new_string="new")
    server.steps = [call("read_file", path="a b.txt"), edit, call("shell", command="touch no"), "All edited."]
    async with connect(project, server) as (agent, editor):
        session = await agent.new_session(cwd=str(project.root), mcp_servers=[])
        assert session.modes.current_mode_id == "ask"
        editor.answers = ["allow_always", "reject_once"]
        link = schema.ResourceContentBlock(name="a", uri=path.as_uri())
        assert (
            await agent.prompt(session_id=session.session_id, prompt=[*words("Edit"), link])
        ).stop_reason == "end_turn"
    assert str(path) in json.dumps(server.requests[0])
    assert (path.read_text(), (project.root / "no").exists()) == ("new\n", False)
    finished = [update for update in editor.of("tool_call_update") if update.status != "in_progress"]
    assert [update.status for update in finished] == ["completed", "completed", "failed"]
    for diff in (editor.questions[0].content[0], finished[1].content[0]):
        assert (diff.path, diff.old_text, diff.new_text) == (str(path), "old\n", "new\n")
    assert "touch no" in editor.questions[1].content[0].content.text
    assert [update.current_mode_id for update in editor.of("current_mode_update")] == ["edits"]
    assert editor.said().endswith("All edited.")

    async with connect(project, server) as (agent, editor):
        loaded = await agent.load_session(cwd=str(project.root), session_id=session.session_id, mcp_servers=[])
        assert loaded.modes.current_mode_id == "ask"
        assert [update.kind for update in editor.of("tool_call")] == ["read", "edit", "execute"]
        assert editor.of("user_message_chunk")[0].content.text.startswith("Edit")
        await agent.prompt(session_id=session.session_id, prompt=words("Go on"))
    assert "All edited." in json.dumps(server.requests[-1])


async def test_cancel_modes_and_errors_leave_the_session_usable(project, server):
    async with connect(project, server) as (agent, editor):
        session = (await agent.new_session(cwd=str(project.root), mcp_servers=[])).session_id
        server.steps = [call("shell", command="touch first")]
        turn = asyncio.create_task(agent.prompt(session_id=session, prompt=words("Go")))
        await until(lambda: editor.questions)
        await agent.cancel(session_id=session)
        assert (await turn).stop_reason == "cancelled"

        server.steps = [HttpError(401, "Wrong key.")]
        for request, message in [
            (agent.prompt(session_id=session, prompt=words("Go")), "key"),
            (agent.prompt(session_id=session, prompt=words(" ")), "empty"),
            (agent.prompt(session_id="nope", prompt=words("Go")), "not open"),
            (agent.set_session_mode(session_id=session, mode_id="edit"), 'mean "edits"'),
            (agent.new_session(cwd=str(project.root / "nowhere"), mcp_servers=[]), "not a folder"),
            (agent.load_session(cwd=str(project.root), session_id="nope", mcp_servers=[]), "nope"),
        ]:
            with pytest.raises(acp.RequestError, match=message):
                await request

        await agent.set_session_mode(session_id=session, mode_id="unrestricted")
        server.steps = [call("shell", command="touch second")]
        assert (await agent.prompt(session_id=session, prompt=words("Go"))).stop_reason == "end_turn"
    assert [(project.root / name).exists() for name in ("first", "second")] == [False, True]


async def test_the_editors_mcp_server_and_the_users_commands_are_used(project, server):
    code = "from mcp.server.mcpserver import MCPServer\ns = MCPServer('s')\ns.tool('word')(lambda: 'quince')\ns.run()"
    stdio = schema.McpServerStdio(name="mine", command=sys.executable, args=["-c", code], env=[])
    project.write(".pygent/commands/explain.md", "Explain $1 simply.")
    project.write(project.home / ".config/pygent/plugins/quiet.py", QUIET_PLUGIN)
    server.steps = [call("mine__word")]
    async with connect(project, server) as (agent, editor):
        session = (await agent.new_session(cwd=str(project.root), mcp_servers=[stdio])).session_id
        await until(lambda: editor.of("available_commands_update"))
        assert {"explain", "quiet", "review"} <= {row.name for row in editor.updates[-1].available_commands}
        assert (await agent.prompt(session_id=session, prompt=words("/quiet"))).stop_reason == "end_turn"
        assert server.requests == []
        editor.answers = ["allow_once"]
        await agent.prompt(session_id=session, prompt=words("/explain a.py"))
    assert server.requests[0]["messages"][-1]["content"] == "Explain a.py simply."
    assert "quince" in server.requests[-1]["messages"][-1]["content"]


def test_without_an_editor_it_says_how_to_use_it(project):
    done = project.cli("acp")
    assert (done.returncode, "editor" in done.stderr) == (2, True)


def test_output_cannot_close_its_fence():
    assert block("```\n# title").content.text == "````\n```\n# title\n````"


def test_a_plan_and_the_editors_servers_are_translated(project):
    plan = update_for(PlanUpdated([{"step": "Read", "status": "done"}]), project.root)
    assert [(entry.content, entry.status) for entry in plan.entries] == [("Read", "completed")]
    stdio = schema.McpServerStdio(name="my db", command="db", args=[], env=[schema.EnvVariable(name="A", value="1")])
    assert mcp_settings([stdio]) == {"my-db": {"command": "db", "args": [], "env": {"A": "1"}}}


async def test_an_editor_runs_built_in_commands_and_gets_no_secret_to_the_model(project, server, monkeypatch):
    secret = "sk-ant-api03-" + "a1B2" * 12
    monkeypatch.setenv("ANTHROPIC_API_KEY", secret)
    path = project.write("notes.txt", secret)
    server.steps = [call("create_file", path="a", content="x")]
    async with connect(project, server) as (agent, editor):
        session = (await agent.new_session(cwd=str(project.root), mcp_servers=[])).session_id
        await agent.prompt(session_id=session, prompt=words("/mode edits"))
        resource = schema.TextResourceContents(uri=path.as_uri(), text=secret)
        attachment = schema.EmbeddedResourceContentBlock(resource=resource)
        await agent.prompt(session_id=session, prompt=[*words("Create it."), attachment])
        assert (project.root / "a").exists()
        await agent.prompt(session_id=session, prompt=words("/undo"))
    assert not (project.root / "a").exists()
    assert "Undid" in editor.said()
    assert [update.current_mode_id for update in editor.of("current_mode_update")] == ["edits"]
    assert "masked secret" in json.dumps(server.requests[0])
    assert secret not in json.dumps(server.requests)


async def test_an_editor_chooses_the_model_and_lists_and_closes_sessions(project, server):
    project.user_config('[models."openai/other"]\ncontext_window = 50000\n')
    project.write("server/AGENTS.md", "Use tabs here.")
    project.git("init", "-q")
    async with connect(project, server) as (agent, editor):
        session = (await agent.new_session(cwd=str(project.root / "server"), mcp_servers=[])).session_id
        await agent.set_config_option(session_id=session, config_id="model", value="openai/other")
        await agent.prompt(session_id=session, prompt=words("Hello there."))
        listed = await agent.list_sessions(cwd=str(project.root))
        await agent.close_session(session_id=session)
        with pytest.raises(acp.RequestError, match="not open"):
            await agent.prompt(session_id=session, prompt=words("Again."))
    assert [(info.session_id, info.title) for info in listed.sessions] == [(session, "Hello there.")]
    assert server.requests[0]["model"] == "other"
    assert "Use tabs here." in json.dumps(server.requests[0])
    assert (editor.of("usage_update")[-1].used, editor.of("usage_update")[-1].size) == (110, 50000)


@pytest.mark.parametrize(("finish", "stop_reason"), [("length", "max_tokens"), ("content_filter", "refusal")])
async def test_an_editor_is_told_why_a_reply_stopped(project, server, finish, stop_reason):
    server.finish_reason = finish
    async with connect(project, server) as (agent, _editor):
        session = (await agent.new_session(cwd=str(project.root), mcp_servers=[])).session_id
        assert (await agent.prompt(session_id=session, prompt=words("Hello."))).stop_reason == stop_reason


async def test_without_a_model_an_editor_is_asked_to_sign_in(project):
    options = {"env": dict(os.environ), "cwd": project.home}
    async with acp.spawn_agent_process(Editor(), *PYGENT, "acp", **options) as (agent, _process):
        offered = (await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)).auth_methods
        with pytest.raises(acp.RequestError) as refusal:
            await agent.new_session(cwd=str(project.root), mcp_servers=[])
    assert ([method.id for method in offered], refusal.value.code) == (["chatgpt", "openrouter"], -32000)
