import pytest

from pygent import Decision
from pygent.errors import UsageError
from pygent.testing import call

CREATE = call("create_file", path="a.txt", content="a\n")


def answering(*decisions):
    async def callback(request):
        callback.requests.append(request)
        return decisions[len(callback.requests) - 1]

    callback.requests = []
    return callback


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
