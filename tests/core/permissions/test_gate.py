import pytest

from pygent import Decision, Settings
from pygent.config.folders import project_state
from pygent.core.permissions.gate import Gate
from pygent.core.permissions.rule_store import RuleStore
from pygent.errors import UsageError
from pygent.messages import ToolRisk
from pygent.testing import call
from pygent.tools.effects import Assessment, Effect
from tests.support.sandbox import user as answering

CREATE = call("create_file", path="a.txt", content="a\n")


@pytest.mark.parametrize(
    ("mode", "oks"),
    [
        ("plan", [True, False, False]),
        ("ask", [True, False, False]),
        ("edits", [True, True, False]),
        ("unrestricted", [True, True, True]),
    ],
)
async def test_each_mode_runs_its_own_tiers_when_nobody_can_be_asked(project, mode, oks):
    run = await project.run(call("list_files"), CREATE, call("shell", command="touch ran"), mode=mode)
    assert run.oks == oks
    assert [(project.root / name).exists() for name in ("a.txt", "ran")] == oks[1:]


async def test_a_refusal_carries_its_reason_and_the_request_shows_the_diff(project):
    user = answering(Decision(False, reason="use b.txt"))
    run = await project.run(CREATE, mode="ask", approval_callback=user)
    assert "+a\n" in user.requests[0].diff
    assert "use b.txt" in run.requests[-1].messages[-1].text


async def test_approving_edits_for_the_session_leaves_commands_asking(project):
    user = answering(Decision(True, allow_edits=True), False)
    steps = CREATE, call("delete_file", path="a.txt"), call("shell", command="touch ran")
    assert (await project.run(*steps, mode="ask", approval_callback=user)).oks == [True, True, False]
    assert user.requests[1].command == "touch ran"


async def test_what_the_user_changes_while_approving_is_what_runs(project):
    user = answering(Decision(True, contents={"a.txt": b"mine\n"}), Decision(True, arguments={"command": "echo mine"}))
    run = await project.run(CREATE, call("shell", command="touch ran"), mode="ask", approval_callback=user)
    assert project.read("a.txt") == b"mine\n"
    assert not (project.root / "ran").exists()
    assert all("The user changed" in output and "mine" in output for output in run.outputs)


async def test_a_failed_edit_outside_the_project_tells_nothing_without_approval(project):
    path = project.write(project.home / "private.txt", "x\nx\n")
    run = await project.run(call("edit_file", path=str(path), old_string="x", new_string="y"), mode="edits")
    assert run.results[0].refused


async def test_low_risk_calls_can_be_made_to_ask(project):
    run = await project.run(call("list_files"), mode="ask", config={"permissions": {"auto_approve_low_risk": False}})
    assert run.oks == [False]


def test_a_looser_mode_can_be_forbidden(project):
    project.user_config("[permissions]\nsession_override_allowed = false\n")
    with pytest.raises(UsageError, match="session_override_allowed"):
        project.agent(mode="edits")
    assert project.agent(mode="plan").parts.gate.mode == "plan"


@pytest.mark.parametrize(("scope", "lasts"), [("session", False), ("project", True)])
async def test_a_kept_rule_ends_the_asking(project, scope, lasts):
    user = answering(Decision(True, rules=("shell(echo *)", "no rule"), scope=scope))
    steps = call("shell", command="echo a"), call("shell", command="echo b")
    run = await project.run(*steps, mode="ask", approval_callback=user)
    assert (run.oks, [request.rules for request in user.requests]) == ([True, True], [("read-only commands",)])
    assert any("is not a rule" in getattr(event, "text", "") for event in run.events)
    assert (await project.run(steps[0], mode="ask")).oks == [lasts]
    assert not list(project.root.rglob("rules.json"))


def test_two_sessions_keep_and_remove_rules_without_losing_each_other_s(project):
    first, second = (RuleStore(Settings.load()) for _ in range(2))
    first.add("tool(a)", "project")
    second.add("tool(b)", "project")
    first.remove(first.entries[0])
    assert [str(rule) for rule in RuleStore(Settings.load()).rules("allow")] == ["tool(b)"]


@pytest.mark.parametrize(("text", "message"), [('{"version": 2}', "Upgrade pygent"), ("{", "damaged")])
def test_stored_rules_that_cannot_be_read_are_named(project, text, message):
    (project_state(project.root) / "rules.json").write_text(text)
    with pytest.raises(UsageError, match=f"rules.json: .*{message}"):
        project.agent()


async def test_a_long_run_of_without_approval_calls_ends_in_a_question(project):
    user = answering(False, True, True)
    steps = [step for n in range(7) for step in (call("shell", command=f"echo {n}"), call("list_files"))]
    config = {"permissions": {"max_consecutive_auto_approvals": 2}}
    await project.run(*steps, config=config, approval_callback=user)
    assert [request.command for request in user.requests] == ["echo 2", "echo 3", "echo 6"]


def test_a_child_follows_its_parent_and_never_has_more_rights(project):
    gate = Gate(Settings.load(), None)
    child, reader = gate.child(), gate.child(read_only=True).child()
    gate.set_mode("edits")
    assert (child.mode, reader.mode) == ("edits", "plan")
    assert child.matches("shell(make *)", "shell", Assessment(ToolRisk.HIGH, (Effect("shell", "ls; make a"),)))


async def test_in_the_home_folder_every_path_is_outside(project):
    project.root = project.home
    project.write("a.txt", "a")
    run = await project.run(call("read_file", path="a.txt"), call("shell", command="true"), mode="auto")
    assert [result.refused for result in run.results] == [True, True]


async def test_shell_rules_bind_the_git_and_test_tools_too(project):
    project.git("init", "-q")
    steps = call("git", args=["status"]), call("git", args=["log"]), call("run_tests")
    config = {"permissions": {"allow": ["shell(echo *)"], "deny": ["shell(git log *)"]}}
    run = await project.run(*steps, mode="ask", config=config | {"project": {"test_command": "echo fine"}})
    assert [result.refused for result in run.results] == [False, True, False]


async def test_with_nobody_to_ask_the_refusal_names_flags_that_work(project):
    run = await project.run(call("shell", command="make all | wc -l"), mode="ask")
    assert "--allow 'shell(make all *)' --allow 'read-only commands'" in run.outputs[0]
    flags = "--allow", "shell(make all *)", "--allow", "read-only commands"
    assert project.cli(*flags, "config", "explain", "make all | wc -l").stdout.startswith("allow")


async def test_a_decision_cannot_allow_all_edits_unless_that_was_offered(project):
    user = answering(Decision(True, allow_edits=True), False)
    run = await project.run(call("shell", command="true"), CREATE, mode="ask", approval_callback=user)
    assert (run.oks, user.requests[0].offers_edits) == ([True, False], False)


@pytest.mark.parametrize(("mode", "is_started"), [("edits", False), ("auto", True)])
def test_only_auto_mode_starts_the_writable_sandbox(project, monkeypatch, mode, is_started):
    gate = Gate(Settings.load(permissions={"mode": mode}), None)
    starts = []
    monkeypatch.setattr(gate.sandbox, "start", lambda kind: starts.append(kind) or "")
    gate.verdict("shell", Assessment(ToolRisk.HIGH, (Effect("shell", "true"),), sandboxable=True))
    assert bool(starts) is is_started
