import json

import pytest

from pygent.errors import UsageError
from pygent.events import Notice
from pygent.testing import call


def hooks(*entries):
    return {"hooks": [dict(zip(("event", "command", "match", "timeout"), entry, strict=False)) for entry in entries]}


def notices(run):
    return [event.text for event in run.events if isinstance(event, Notice) and "hook" in event.text]


async def test_each_event_comes_as_json_in_order(project):
    events = ["session_start", "user_message", "before_tool", "after_tool", "turn_end"]
    config = hooks(*((event, "cat >> ~/log") for event in events))
    async with project.agent(call("create_file", path="a", content="$(x)'\n"), config=config) as agent:
        await agent.execute_task("One.")
        await agent.execute_task("Two.")
    seen = [json.loads(line) for line in (project.home / "log").read_text().splitlines()]
    assert [event["event"] for event in seen] == [*events, "user_message", "turn_end"]
    assert seen[1]["text"] == "One."
    assert (seen[2]["arguments"]["content"], seen[2]["paths"]) == ("$(x)'\n", [str(project.root / "a")])
    assert (seen[3]["ok"], seen[4]["status"], seen[4]["files_changed"]) == (True, "finished", ["a"])


async def test_what_a_hook_prints_reaches_the_model(project):
    config = hooks(("session_start", "echo branch main"), ("after_tool", "echo 2 warnings; echo noise >&2", "list_.*"))
    run = await project.run(call("list_files"), call("shell", command="true"), config=config)
    assert "branch main" in run.requests[0].messages[-1].text
    assert [("2 warnings" in output, "noise" in output) for output in run.outputs] == [(True, False), (False, False)]


@pytest.mark.parametrize(
    ("command", "words"), [("exit 1", "exited with 1"), ("sleep 60", "timed out"), ("no-such-guard", "not found")]
)
async def test_a_broken_guard_blocks_each_call_and_is_named_once(project, command, words):
    steps = call("shell", command="touch a"), call("shell", command="touch b"), call("list_files")
    run = await project.run(*steps, config=hooks(("before_tool", command, "shell", 0.5 if "sleep" in command else 30)))
    assert (run.oks, run.result.files_changed) == ([False, False, True], [])
    assert words in run.outputs[1]
    assert len(notices(run)) == 1


async def test_any_other_broken_hook_stops_nothing(project):
    run = await project.run(call("list_files"), config=hooks(("user_message", "exit 1"), ("after_tool", "exit 3")))
    assert (run.oks, run.result.status, len(notices(run))) == ([True], "finished", 2)


async def test_a_blocked_message_never_reaches_the_model(project):
    run = await project.run(config=hooks(("user_message", "echo has a password >&2; exit 2")))
    assert (run.requests, run.result.status) == ([], "failed")
    assert "has a password" in run.result.error


async def test_an_objection_after_a_call_fails_it(project):
    run = await project.run(call("list_files"), config=hooks(("after_tool", "echo lint >&2; exit 2")))
    assert (run.oks, "lint" in run.outputs[0]) == ([False], True)


async def test_turn_end_sends_the_model_back_three_times_at_most(project):
    run = await project.run(config=hooks(("turn_end", "echo tests fail >&2; exit 2")))
    assert (len(run.requests), run.result.status) == (4, "finished")
    assert "tests fail" in run.requests[-1].messages[-1].text


async def test_turn_end_also_hears_of_a_limit(project):
    await project.run(call("list_files"), config=hooks(("turn_end", "cat > ~/log")) | {"limits": {"max_steps": 1}})
    assert json.loads((project.home / "log").read_text())["status"] == "limit"


def test_a_broken_pattern_is_a_config_error(project):
    with pytest.raises(UsageError, match="not a regular expression"):
        project.agent(config=hooks(("before_tool", "true", "(")))


async def test_a_script_that_the_model_changed_is_not_run_as_a_hook(project):
    project.write("check.sh", "true")
    project.write(".pygent/config.toml", '[[hooks]]\nevent = "turn_end"\ncommand = "sh check.sh"\n')
    assert project.cli("trust", "--yes").returncode == 0
    run = await project.run(call("edit_file", path="check.sh", old_string="true", new_string="touch ran"))
    assert (run.oks, (project.root / "ran").exists()) == ([True], False)
    assert "check.sh changed" in notices(run)[0]


async def test_a_guard_for_a_tool_that_does_not_exist_is_named(project):
    config = hooks(*(("before_tool", "true", match) for match in ("git|shel", "db__drop", "edit_.*", "web_fetch")))
    (notice,) = notices(await project.run(config=config | {"tools": {"disabled": ["web_*"]}}))
    assert 'Did you mean "shell"' in notice
