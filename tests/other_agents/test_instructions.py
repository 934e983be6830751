import pytest

from pygent.context.instructions import BUDGET
from pygent.events import Notice
from pygent.slash.command import TextUI
from pygent.slash.table import submit
from pygent.testing import call

RULE = "Money is counted in whole cents."


def told(run, step=-1):
    return "\n".join(message.text for message in run.requests[step].messages)


def notices(run):
    return "\n".join(event.text for event in run.events if isinstance(event, Notice))


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("CLAUDE.md", ""),
        ("CLAUDE.local.md", ""),
        ("AGENTS.override.md", ""),
        (".claude/CLAUDE.md", ""),
        (".claude/rules/deep/money.md", ""),
        (".cursorrules", ""),
        (".cursor/rules/money.mdc", "---\ndescription:\nglobs: *.py\nalwaysApply: true\n---\n"),
        (".github/copilot-instructions.md", ""),
        (".github/instructions/money.instructions.md", '---\napplyTo: "**"\n---\n'),
        ("~/.claude/CLAUDE.md", ""),
        ("~/.claude/rules/money.md", ""),
        ("~/.codex/AGENTS.md", ""),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_each_agents_file_is_sent_beside_agents_md_unless_that_is_off(project, name, head, encoding):
    project.write("AGENTS.md", "Proposals go in specs/.")
    text = (head + RULE).replace("\n", "\n" if encoding == "utf-8" else "\r\n")
    project.write(name.replace("~", str(project.home)), text.encode(encoding))
    run = await project.run()
    assert ("specs/" in told(run), RULE in told(run), "---" in told(run), notices(run)) == (True, True, False, "")
    run = await project.run(config={"other_agents": {"enabled": False}})
    assert ("specs/" in told(run), RULE in told(run)) == (True, False)


async def test_a_claude_md_above_the_project_counts_only_in_the_home_folder(project):
    project.root = project.home / "work/shop"
    project.write(".git/HEAD", "")
    project.write("../CLAUDE.md", f"{RULE} @~/.ssh/config")
    project.write(project.home / ".ssh/config", "<private>")
    run = await project.run()
    assert (RULE in told(run), "<private>" in told(run)) == (True, False)


async def test_each_text_is_sent_once(project):
    project.write("AGENTS.md", f"# AGENTS.md\n\n{RULE}\n@CLAUDE.md")
    project.write("CLAUDE.md", "@AGENTS.md\n")
    project.write(".claude/CLAUDE.md", f"# CLAUDE.md\n<!-- A copy. -->\n{RULE}\n\n@CLAUDE.md\n")
    (project.root / ".cursorrules").symlink_to("AGENTS.md")
    project.write("src/CLAUDE.md", "@../AGENTS.md")
    project.write("src/a.py", "")
    assert told(await project.run(call("read_file", path="src/a.py"))).count(RULE) == 1


async def test_imports_nest_and_are_relative_to_their_file(project):
    project.write(
        "CLAUDE.md", "See @docs/a.md, (@README) and **@my\\ notes.md**. Mail a@b.md about `@no`.\n```\n@no\n```"
    )
    project.write("docs/a.md", "<a> @b.md#part @types/node")
    for name in ("docs/b.md", "README", "my notes.md", "b.md", "no"):
        project.write(name, f"<{name}>")
    run = await project.run()
    assert [f"<{name}>" in told(run) for name in ("a", "docs/b.md", "README", "my notes.md")] == [True] * 4
    assert ("<b.md>" in told(run), "<no>" in told(run), notices(run)) == (False, False, "")


@pytest.mark.parametrize(
    "target", [".env", "a.pem", ".git/config", ".mcp.json", "~/notes.md", "link.md", "denied/a.md"]
)
async def test_a_repository_imports_no_secret_and_nothing_outside_it(project, target):
    for name in (".env", "a.pem", ".git/config", ".mcp.json", project.home / "notes.md", "denied/a.md"):
        project.write(name, "<private>")
    (project.root / "link.md").symlink_to(".env")
    project.write("CLAUDE.md", f"{RULE} @{target}")
    config = {"permissions": {"deny": ["read(denied/**)"]}}
    run = await project.run(config=config)
    assert (RULE in told(run), "<private>" in told(run), notices(run).count(f"Skipped {target}")) == (True, False, 1)
    assert f"Skipped {target}" not in notices(await project.run(config=config))


async def test_the_users_own_file_imports_from_anywhere_and_a_missing_import_is_named(project):
    project.write(project.home / ".claude/CLAUDE.md", "@~/notes.md @./gone.md")
    project.write(project.home / "notes.md", RULE)
    run = await project.run()
    assert (RULE in told(run), "imports ./gone.md, which does not exist" in notices(run)) == (True, True)


async def test_only_the_longest_files_are_cut_to_the_budget(project):
    project.write("AGENTS.md", "Long. " * 100_000)
    project.write("CLAUDE.md", RULE)
    run = await project.run()
    assert BUDGET < len(told(run)) < BUDGET + 5000
    assert (RULE in told(run), "[Read AGENTS.md for the rest.]" in told(run)) == (True, True)
    assert "only the start of: AGENTS.md." in notices(run)


@pytest.mark.parametrize(
    ("name", "head"),
    [
        (".cursor/rules/a.mdc", "description: Money\nglobs: *.go,*.ts\nalwaysApply: false"),
        (".cursor/rules/a.mdc", "globs: **/*.{js,ts}, lib/** # Code."),
        (".cursor/rules/a.mdc", 'globs: ["*.go", "src/**/*.ts"]'),
        (".cursor/rules/a.mdc", "globs: [**/*.go, **/*.ts]"),
        (".cursor/rules/a.mdc", 'globs: "*.go", "*.ts"'),
        (".cursor/rules/a.mdc", "globs:\n  - **/*.go\n  - **/*.ts"),
        ("src/.cursor/rules/a.mdc", "globs: api/*.ts"),
        (".claude/rules/a.md", 'paths:\n  - "src/**/*.{ts,tsx}"'),
        (".github/instructions/a.instructions.md", "applyTo: '**/*.go,**/*.ts'"),
    ],
)
async def test_a_rule_with_globs_comes_once_with_the_first_matching_file(project, name, head):
    project.write(name, f"---\n{head}\n---\n{RULE}")
    steps = [call("read_file", path=str(project.write(path, "1"))) for path in ("src/a.py", "src/api/a.ts")]
    run = await project.run(*steps, call("create_file", path="src/api/b.ts", content=""))
    assert [told(run, step).count(RULE) for step in range(4)] == [0, 0, 1, 1]


async def test_a_rule_with_only_a_description_is_listed_and_context_shows_each_file(project):
    project.write("CLAUDE.md", "Be brief.")
    project.write(".cursor/rules/a.mdc", f"---\ndescription: When handling prices\nglobs:\n---\n{RULE}")
    project.write(".cursor/rules/b.mdc", "---\nglobs: *.py\n---\nUse tabs.")
    project.write(".cursor/rules/c.mdc", "---\nglobs: *.go\n---\nUse gofmt.")
    async with project.agent(call("create_file", path="a.py", content="")) as agent:
        await agent.execute_task("Go.")
        await submit(agent, ui := TextUI(), "/context")
        prompt = agent.parts.provider.requests[0].messages[0].text
    assert (".cursor/rules/a.mdc: When handling prices" in prompt, RULE in prompt) == (True, False)
    assert ui.messages[0][0].partition("Instructions\n")[2].splitlines() == [
        "  CLAUDE.md: in the prompt, 9 characters",
        "  .cursor/rules/a.mdc: listed in the prompt, for the model to read when it fits",
        "  .cursor/rules/b.mdc: sent",
        "  .cursor/rules/c.mdc: sent with the first file that matches *.go",
    ]
