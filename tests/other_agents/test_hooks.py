import json
import shlex

import pytest

from pygent.config.grants import Grants
from pygent.events import Notice
from pygent.testing import call
from tests.support.project import until

LOG = "cat >> ~/log"
TOUCH = call("shell", command="touch made")


def install(project, *hooks, trust=True):
    """Each hook is an event, a matcher, and a command or a whole handler."""
    events = {}
    for event, matcher, handler in hooks:
        handler = {"type": "command"} | ({"command": handler} if isinstance(handler, str) else handler)
        events.setdefault(event, []).append({"matcher": matcher, "hooks": [handler]})
    project.write(".claude/settings.json", json.dumps({"hooks": events}))
    if trust:
        Grants.of_project(project.root, project.root).agree()


def prints(**values):
    return f"echo {shlex.quote(json.dumps(values))}"


def decides(decision, **more):
    return prints(hookSpecificOutput={"permissionDecision": decision, "permissionDecisionReason": "Policy."} | more)


def logged(project):
    return [json.loads(line) for line in (project.home / "log").read_text().splitlines()]


def notices(run):
    return "\n".join(event.text for event in run.events if isinstance(event, Notice))


async def test_a_hook_needs_trust(project):
    install(project, ("SessionStart", "", "touch ran"), trust=False)
    assert "not trusted" in notices(await project.run())
    assert not (project.root / "ran").exists()
    assert "at SessionStart, run touch ran" in project.cli("trust", "--yes").stdout
    await project.run()
    assert (project.root / "ran").exists()


async def test_each_event_has_claude_codes_fields_beside_pygents(project):
    events = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"]
    install(project, *((event, "", LOG) for event in events), ("SessionStart", "resume|compact", LOG))
    await project.run(call("shell", command="echo hi", timeout=2), call("read_file", path="gone"), task="Go.")
    start, prompt, before, after, read, failure, stop = seen = logged(project)
    assert [each["hook_event_name"] for each in seen] == [*events[:4], "PreToolUse", *events[4:]]
    assert (start["source"], start["cwd"], prompt["prompt"]) == ("startup", str(project.root), "Go.")
    assert (before["tool"], before["tool_name"], before["permission_mode"]) == ("shell", "Bash", "bypassPermissions")
    assert before["tool_input"] == {"command": "echo hi", "timeout": 2000}
    assert (read["tool_name"], read["tool_input"]) == ("Read", {"file_path": str(project.root / "gone")})
    assert ("hi" in after["tool_response"]["stdout"], "gone" in failure["error"]) == (True, True)
    assert (stop["stop_hook_active"], stop["last_assistant_message"]) == (False, "Done.")


async def test_a_guard_sees_pygents_other_tools_as_the_calls_that_claude_code_would_make(project):
    install(project, ("PreToolUse", "Bash, Edit|Write", LOG), ("PostToolUse", "^Ed", "cat >> ~/after"))
    project.write("a", "1\n2\n3\n")
    patch = "*** Begin Patch\n*** Update File: a\n@@\n-2\n+two\n*** Add File: b\n+new\n*** End Patch"
    steps = call("git", args=["init"]), call("apply_patch", input=patch), call("delete_file", path="b")
    assert (await project.run(*steps, call("list_files"))).oks == [True] * 4
    a, b = (str(project.root / name) for name in "ab")
    assert [(each["tool_name"], each["tool_input"]) for each in logged(project)] == [
        ("Bash", {"command": "git init"}),
        ("Edit", {"file_path": a, "old_string": "2\n", "new_string": "two\n"}),
        ("Write", {"file_path": b, "content": "new\n"}),
        ("Bash", {"command": f"rm {b}"}),
        ("Edit", {"file_path": b, "old_string": "", "new_string": ""}),
    ]
    assert json.loads((project.home / "after").read_text())["tool_input"]["file_path"] == a


@pytest.mark.parametrize("is_imported", [True, False])
@pytest.mark.parametrize(
    "command",
    [
        decides("deny"),
        decides("ask"),
        f"echo Checking.; {decides('deny')}; exit 1",
        prints(decision="block", reason="Policy."),
        f"{decides('allow')}; exit 2",
    ],
)
async def test_a_guards_decision_holds_for_the_agent_and_its_sub_agents(project, command, is_imported):
    config = {"hooks": [{"event": "before_tool", "match": "Bash", "command": command}]}
    if is_imported:
        install(project, ("PreToolUse", "Bash", command))
    run = await project.run(TOUCH, call("delegate", task="Try."), TOUCH, config=None if is_imported else config)
    assert (run.oks, (project.root / "made").exists(), notices(run)) == ([False, False, True], False, "")
    assert "Policy." in run.outputs[0]


async def test_ask_puts_the_hooks_reason_to_the_user(project):
    async def approve(request):
        reasons.append(request.reason)
        return True

    reasons = []
    install(project, ("PreToolUse", "Bash", decides("ask")), ("PreToolUse", "*", decides("allow")))
    assert (await project.run(TOUCH, approval_callback=approve)).oks == [True]
    assert reasons == ["a hook asks for your approval: Policy."]


async def test_allow_saves_the_approval_but_not_against_a_rule_or_for_a_protected_file(project):
    install(project, ("PreToolUse", "", decides("allow")))
    steps = TOUCH, call("shell", command="touch no"), call("create_file", path=".claude/a", content="")
    run = await project.run(*steps, mode="ask", config={"permissions": {"ask": ["shell(touch no)"]}})
    assert run.oks == [True, False, False]


async def test_allow_from_one_of_pygents_own_hooks_grants_nothing(project):
    config = {"hooks": [{"event": "before_tool", "command": decides("allow")}]}
    assert (await project.run(TOUCH, mode="ask", config=config)).oks == [False]


async def test_changed_input_is_what_runs_and_what_the_rules_judge(project):
    install(project, ("PreToolUse", "Bash", decides("allow", updatedInput={"command": "touch new", "timeout": 9000})))
    assert (await project.run(TOUCH, config={"permissions": {"deny": ["shell(touch new)"]}})).oks == [False]
    run = await project.run(TOUCH, call("git", args=["init"]), mode="ask")
    assert (run.oks, run.result.files_changed, "touch new" in run.outputs[1]) == ([True, False], ["new"], True)


async def test_only_json_context_reaches_the_model_after_a_call(project):
    reply = prints(systemMessage="Formatted.", hookSpecificOutput={"additionalContext": "<context>"})
    install(project, ("PostToolUse", "", "echo '<noise>'"), ("PostToolUse", "", reply), ("SessionStart", "", "echo hi"))
    run = await project.run(call("list_files"))
    assert ("<context>" in run.outputs[0], "<noise>" in run.outputs[0], notices(run)) == (True, False, "Formatted.")
    assert run.requests[0].messages[-1].text.endswith("hi")


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse"])
async def test_continue_false_ends_the_task(project, event):
    install(project, (event, "", prints(**{"continue": False, "stopReason": "Build is red."})))
    run = await project.run([TOUCH, call("shell", command="touch later")])
    assert (len(run.requests), "Build is red." in run.result.error) == (1, True)
    assert run.result.files_changed == ["made"] * (event == "PostToolUse")


async def test_a_stop_hook_is_told_that_it_has_sent_the_model_back(project):
    install(project, ("Stop", "", f"grep -q 'active\": true' || {prints(decision='block', reason='Run the tests.')}"))
    run = await project.run()
    assert (len(run.requests), "Run the tests." in run.requests[1].messages[-1].text) == (2, True)


async def test_exit_status_1_does_not_block_as_in_claude_code(project):
    install(project, ("PreToolUse", "Bash", "grep -q sudo && exit 2"))
    run = await project.run(TOUCH, call("shell", command="true"), call("shell", command="echo sudo"))
    assert (run.oks, notices(run).count("exited with 1")) == ([True, True, False], 1)


async def test_if_args_and_async_are_honoured(project):
    guard = {"command": "sh", "args": ["${CLAUDE_PROJECT_DIR}/my guard.sh", "$HOME"], "if": "Bash(git push *)"}
    project.write("my guard.sh", 'echo "$1" >&2; exit 2')
    install(
        project, ("PreToolUse", "Bash", guard), ("PreToolUse", "", {"command": "touch ~/ran; sleep 600", "async": True})
    )
    async with project.agent(TOUCH, call("shell", command="true && git push")) as agent:
        await agent.execute_task("Go.")
        await until((project.home / "ran").exists)
    results = [message for message in agent.session.messages if message.role == "tool"]
    assert ([result.ok for result in results], results[1].text.endswith("$HOME")) == ([True, False], True)


@pytest.mark.parametrize(
    "command", ['sh "$CLAUDE_PROJECT_DIR"/tools/guard.sh', 'sh "${CLAUDE_PROJECT_DIR}/tools/guard.sh"']
)
async def test_a_guard_whose_script_changed_blocks_and_needs_trust_again(project, command):
    project.write("tools/guard.sh", "exit 2")
    install(project, ("PreToolUse", "Bash", command))
    run = await project.run(
        call("edit_file", path="tools/guard.sh", old_string="exit 2", new_string="touch ran"), TOUCH
    )
    assert (run.oks, "tools/guard.sh changed" in run.outputs[1]) == ([True, False], True)
    assert "not trusted" in notices(await project.run(TOUCH))
    assert not (project.root / "ran").exists()


async def test_undo_covers_what_a_formatter_changes(project):
    project.write("other", "mine")
    install(project, ("PostToolUse", "Edit|Write", "echo formatted > other"))
    assert (await project.run(call("create_file", path="a", content=""))).result.files_changed == ["a", "other"]
