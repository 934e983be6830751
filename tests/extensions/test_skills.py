import pytest

from pygent.context.documents import read_document
from pygent.events import Notice
from pygent.headless.run import run_task
from pygent.testing import call

SKILL = "---\nname: ship\ndescription: {}\n---\nTag it, with $1.\n"


@pytest.mark.parametrize("folder", [".pygent", ".agents", ".claude", "~/.config/pygent", "~/.agents", "~/.claude"])
async def test_a_skill_is_one_line_until_it_is_read(project, folder):
    folder = folder.replace("~", str(project.home))
    project.write(f"{folder}/skills/ship/SKILL.md", SKILL.format("Use when: releasing"))
    project.write(f"{folder}/skills/ship/scripts/tag.sh", "")
    run = await project.run(call("skill", name="ship"), call("skill", name="shop"))
    prompt = run.requests[0].messages[0].text
    assert ("- ship: Use when: releasing" in prompt, "Tag it" in prompt) == (True, False)
    assert ("Tag it" in run.outputs[0], "scripts/tag.sh" in run.outputs[0]) == (True, True)
    assert 'Did you mean "ship"' in run.outputs[1]


async def test_a_skill_as_windows_saves_it_with_a_folded_description(project):
    text = SKILL.format(">\n  Two\n  lines").replace("\n", "\r\n")
    project.write(".pygent/skills/ship/SKILL.md", text.encode("utf-16"))
    assert "- ship: Two lines" in (await project.run()).requests[0].messages[0].text


@pytest.mark.parametrize(
    "text",
    [
        "No front matter.",
        "---\nname: x\n",
        "---\ndescription: [\n---\nText.",
        "---\n- a\n---\nText.",
        "---\nname: ../x\ndescription: y\n---\nText.",
        "---\ndescription: y\n---\n",
        "---\na: &a [x]\ndescription: *a\n---\nText.",
        pytest.param("x" * 1_100_000, id="huge"),
    ],
)
async def test_a_malformed_skill_is_named_once_and_the_rest_work(project, text):
    project.write(".pygent/skills/bad/SKILL.md", text)
    project.write(".pygent/skills/ship/SKILL.md", SKILL.format("Releases"))
    run = await project.run(call("skill", name="ship"))
    assert run.oks == [True]
    assert len([event for event in run.events if isinstance(event, Notice) and "bad/SKILL.md" in event.text]) == 1


async def test_an_untrusted_link_out_of_the_project_is_not_followed(project):
    project.write(project.home / "private/SKILL.md", SKILL.format("Private"))
    project.write(".claude/skills/.keep", "").with_name("ship").symlink_to(project.home / "private")
    request = (await project.run()).requests[0]
    assert "Private" not in request.messages[0].text
    assert "skill" not in [spec["function"]["name"] for spec in request.tools]


@pytest.mark.parametrize(
    ("template", "text", "message"),
    [
        ("Fix $ARGUMENTS now.", r"a\1 $1", r"Fix a\1 $1 now."),
        ("Move $1 to $2$3.", '"a b" c', "Move a b to c."),
        ("Greet $1.", "it's", "Greet it's."),
        ("Costs $10.", "more", "Costs $10.\n\nmore"),
    ],
)
async def test_a_markdown_command_takes_the_users_text(project, template, text, message):
    project.write(".pygent/commands/do.md", template)
    assert await project.agent().parts.commands["do"].expand(text) == message


@pytest.mark.parametrize(
    ("lines", "fields"),
    [
        ("argument-hint: [file] [line]", {"argument-hint": "[file] [line]"}),
        ("description: Use when: #3\nmetadata:\n  v: 1", {"description": "Use when: #3", "metadata": {"v": "1"}}),
        ("# Mine.\nmodel: light # Cheap.\ntools:\n# Few.\n- a\n- b", {"model": "light", "tools": ["a", "b"]}),
        ("description:\xa0Pasted", {"description": "Pasted"}),
        ("tools: [a, b] # Few.", {"tools": ["a", "b"]}),
    ],
)
def test_front_matter_is_read_as_people_write_it(project, lines, fields):
    assert read_document(project.write("a.md", f"---\n{lines}\n---\nText.")).fields == fields


async def test_a_skill_can_be_kept_from_the_model(project):
    project.write(".pygent/skills/ship/SKILL.md", SKILL.format("Releases\ndisable-model-invocation: True"))
    assert "Releases" not in (await project.run()).requests[0].messages[0].text


@pytest.mark.parametrize(("task", "sent"), [("/fix the build", "Fix the build."), ("/tmp is full", "/tmp is full")])
async def test_headless_expands_a_command_and_leaves_a_path_alone(project, task, sent):
    project.write(".pygent/commands/fix.md", "Fix $ARGUMENTS.")
    agent = project.agent()
    assert await run_task(agent, task, as_json=False) == 0
    assert agent.parts.provider.requests[0].messages[-1].text == sent
