import pytest

from pygent.messages import ToolCall
from pygent.testing import call
from pygent.tools.aliases import translate


@pytest.mark.parametrize(
    ("name", "arguments", "own_name", "own_arguments"),
    [
        ("Bash", {"command": "ls", "timeout": 5000, "description": "List"}, "shell", {"command": "ls", "timeout": 5}),
        ("shell", {"command": "ls", "timeout": 50}, "shell", {"command": "ls", "timeout": 50}),
        ("shell", {"command": "ls", "timeout_ms": 2000}, "shell", {"command": "ls", "timeout": 2}),
        ("shell_command", {"command": "ls", "timeout_ms": 2000}, "shell", {"command": "ls", "timeout": 2}),
        ("exec_command", {"cmd": "ls", "yield_time_ms": 9}, "shell", {"command": "ls"}),
        ("shell", {"command": ["ls", "a b"]}, "shell", {"command": "ls 'a b'"}),
        ("Write", {"file_path": "a", "content": ""}, "create_file", {"path": "a", "content": "", "overwrite": True}),
        ("create_file", {"file_path": "a", "content": ""}, "create_file", {"path": "a", "content": ""}),
        (
            "Grep",
            {"pattern": "a", "-i": True, "-A": 3, "-B": 1, "-n": True, "output_mode": "content"},
            "search",
            {"pattern": "a", "ignore_case": True, "context": 3, "files_only": False},
        ),
        (
            "MultiEdit",
            {"file_path": "a", "edits": [{"old_string": "x", "new_string": "y"}]},
            "edit_files",
            {"edits": [{"path": "a", "old_string": "x", "new_string": "y"}]},
        ),
        (
            "TodoWrite",
            {"todos": [{"content": "Fix", "status": "completed", "activeForm": "Fixing"}]},
            "update_plan",
            {"steps": [{"step": "Fix", "status": "completed"}]},
        ),
    ],
)
async def test_other_agents_names_become_pygents(project, name, arguments, own_name, own_arguments):
    async with project.agent() as agent:
        assert translate(ToolCall("1", name, arguments), agent.parts.tools) == ToolCall("1", own_name, own_arguments)


async def test_rules_apply_under_another_name_and_the_result_keeps_that_name(project):
    config = {"permissions": {"deny": ["shell(touch *)"]}}
    run = await project.run(call("Bash", command="touch a"), config=config)
    assert run.results[0].refused
    assert (run.results[0].name, run.requests[-1].messages[-1].name) == ("shell", "Bash")


@pytest.mark.parametrize("extra", [{"dangerouslyDisableSandbox": True}, {"cmd": "touch b"}])
async def test_a_key_that_could_change_what_runs_is_an_error(project, extra):
    run = await project.run(call("shell", command="touch a", **extra))
    assert (run.oks, run.result.files_changed) == ([False], [])


async def test_a_tool_of_the_users_with_the_same_name_wins(project):
    def Read(file_path: str) -> str:
        return f"mine {file_path}"

    assert (await project.run(call("Read", file_path="a"), tools=[Read])).outputs == ["mine a"]
