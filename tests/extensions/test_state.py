import subprocess
import sys

import pytest

from pygent.errors import UsageError
from pygent.testing import call

KEY = "sk-test-0123456789abcdefghij"
PLUGIN = """
from pygent.tools import tool
seen = []
def state_dict(): return {"seen": seen}
def load_state_dict(state): seen[:] = state["seen"]
@tool
def note(word: str):
    seen.append(word)
    return " ".join(seen)
"""


@pytest.mark.parametrize("name", ["state.json", "deep/state.yaml"])
async def test_another_agent_continues_from_a_saved_state(project, tmp_path, name):
    project.write(project.home / ".config/pygent/plugins/notes.py", PLUGIN)
    steps = call("note", word="no"), call("update_plan", steps=["Pick."]), "yes: \u2028 2024-01-01"
    async with project.agent(*steps) as first:
        await first.execute_task("Note it.")
        first.save(tmp_path / name)
    second = project.agent(call("note", word="pear"))
    second.load(tmp_path / name)  # Before the plugin is imported.
    assert second.parts.session.messages == first.parts.session.messages
    assert [entry.data["steps"][0]["step"] for entry in second.parts.session.branch if entry.type == "plan"] == [
        "Pick."
    ]
    async with second:
        await second.execute_task("Again.")
        assert second.parts.provider.requests[-1].messages[-1].text == "no pear"
        assert second.features.tool_counts.calls["note"] == 2


async def test_no_key_is_saved_even_one_that_the_user_typed(project, tmp_path):
    async with project.agent(config={"llm": {"api_key": KEY}}) as agent:
        await agent.execute_task(f"My key is {KEY}.")
        agent.save(tmp_path / "state.json")
    assert KEY not in (tmp_path / "state.json").read_text()


@pytest.mark.parametrize(
    "change", [{"version": 2}, {"format": "other"}, {"session": []}, {"parts": {"ToolCounts": {"calls": 3}}}]
)
async def test_a_state_that_cannot_be_used_changes_nothing(project, change):
    async with project.agent(call("list_files")) as agent:
        await agent.execute_task("Look.")
        before = agent.state_dict()
        with pytest.raises(UsageError):
            agent.load_state_dict(before | change)
        assert agent.state_dict() == before


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.json", "{"), ("a.yaml", "!!python/object/apply:os.mkdir [made]"), ("a.yaml", "a: &a [1]\nb: *a"), ("a", None)],
)
def test_a_broken_file_is_named_and_nothing_in_it_runs(project, name, text):
    path = project.write(name, text) if text else project.root / name
    with pytest.raises(UsageError, match=name):
        project.agent().load(path)
    assert not (project.root / "made").exists()


def test_the_api_imports_neither_the_app_nor_the_mcp_sdk(project):
    code = """
import asyncio, sys
from pygent import Agent, console_approval
from pygent.testing import ScriptedProvider
asyncio.run(Agent(provider=ScriptedProvider()).execute_task("Hello."))
print({"textual", "mcp", "yaml"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_marks_for_plugins_import_nothing_heavy():
    code = "import sys, pygent.extensions; print({'pydantic', 'asyncio'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
