import pytest

from pygent.events import Notice
from pygent.testing import call


def notices(run):
    return [event.text for event in run.events if isinstance(event, Notice)]


def tool_names(request):
    return {spec["function"]["name"] for spec in request.tools}


@pytest.mark.parametrize(
    ("file", "name"),
    [
        (".claude/commands/spec.plan.md", "spec.plan"),
        (".claude/commands/git/pr/open.md", "git:pr:open"),
        (".cursor/commands/open.md", "open"),
        ("~/.claude/commands/open.md", "open"),
        ("~/.codex/prompts/open.md", "open"),
    ],
)
async def test_a_command_is_named_by_its_path(project, file, name):
    project.write(file.replace("~", str(project.home)), "---\nname: Git: Open\ntags: [a]\n---\nOpen $ARGUMENTS.")
    assert await project.agent().parts.commands[name].expand("it") == "Open it."
    assert name not in project.agent(config={"other_agents": {"enabled": False}}).parts.commands


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Move $1 to $2 for $0.50.", "Move a to b for $0.50."),
        ("Move $0 to $1.", "Move a to b."),
        ("Move $ARGUMENTS[1] of $ARGUMENTS.", "Move b of a b."),
        ("---\narguments: [issue, branch]\n---\nFix $issue on $branch.", "Fix a on b."),
        ("Status: !`touch ran` $1", "Status: [run `touch ran` and use its output here] a"),
    ],
)
async def test_a_commands_placeholders_are_filled_and_nothing_runs(project, text, message):
    project.write(".claude/commands/do.md", text)
    assert await project.agent().parts.commands["do"].expand("a b") == message
    assert not (project.root / "ran").exists()


async def test_what_is_not_used_is_named_the_first_time(project):
    for name in "ab":
        project.write(f".claude/commands/{name}.md", "---\nallowed-tools: Bash(git add:*)\n---\nCommit.")
    project.write(".claude/agents/c.md", "---\nname: c\ncolor: red\nmemory: user\ntools: Read, Cron\n---\nLook.")
    project.write(".claude/agents/README.md", "About these agents.")
    assert notices(await project.run()) == [
        "Not used in these commands and skills: `allowed-tools` (a, b).",
        "Not used in these sub-agents: `memory` (c).",
        'The sub-agent c names the tool "Cron", which does not exist. `pygent tools` lists the tools.',
    ]
    assert notices(await project.run()) == []


@pytest.mark.parametrize("asked", ["team:scout", "scout"])
@pytest.mark.parametrize(("model", "light"), [("opus", False), ("haiku", True), ("claude-sonnet-4-5", False)])
async def test_a_sub_agent_gets_pygents_tools_and_models(project, asked, model, light):
    description = 'Use when: lost. Examples:\n<example>\nuser: "Where?" twice\n</example>'
    head = f"name: scout\ndescription: {description}\ntools: Read, Glob, WebSearch, mcp__db\nmodel: {model}\ncolor: red"
    project.write(".claude/agents/team/finder.md", f"---\n{head}\n---\nReport only file names.")
    run = await project.run(call("delegate", task="Look.", agent=asked), "Found.")
    assert run.outputs == ["Found."]
    assert (tool_names(run.requests[1]) - {"web_search"}, run.requests[1].light) == ({"read_file", "list_files"}, light)
    assert not any("does not exist" in text for text in notices(run))


@pytest.mark.parametrize("limit", ["disallowedTools: Write, Edit, Bash", "permissionMode: plan", "readonly: true"])
async def test_a_sub_agents_restrictions_hold(project, limit):
    project.write("a", "1")
    project.write(".claude/agents/scout.md", f"---\nname: scout\n{limit}\n---\nLook.")
    patch = "*** Begin Patch\n*** Add File: b\n+1\n*** End Patch"
    steps = call("delete_file", path="a"), call("apply_patch", input=patch), call("git", args=["init"])
    run = await project.run(call("delegate", task="Try.", agent="scout"), *steps, call("read_file", path="a"))
    assert run.oks == [False, False, False, True, True]


async def test_max_turns_stops_only_the_sub_agent(project):
    project.write(".claude/agents/scout.md", "---\nname: scout\nmaxTurns: 1\n---\nLook.")
    run = await project.run(call("delegate", task="Try.", agent="scout"), call("list_files"))
    assert (run.oks, run.result.status, "limit of 1 steps" in run.outputs[1]) == ([True, False], "finished", True)


async def test_claude_codes_built_in_sub_agents_have_equivalents(project):
    steps = [call("Task", prompt="Look.", subagent_type=name) for name in ("Explore", "general-purpose")]
    run = await project.run(steps[0], "One.", steps[1], "Two.")
    assert (run.outputs, run.requests[1].light, run.requests[3].light) == (["One.", "Two."], True, False)
