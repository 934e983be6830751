from pygent import Settings
from pygent.context.prompt import DEFAULT_PROMPT, system_prompt


def test_the_prompt_holds_the_users_and_the_projects_words(project):
    project.write(".pygent/prompt.md", "project-rule".encode("utf-16"))
    project.write("CLAUDE.md", "other-rule")
    project.write("AGENTS.md", "agents-rule")
    prompt = system_prompt(Settings.load(system_prompt={"content": "user-rule"}))
    assert all(text in prompt for text in (DEFAULT_PROMPT, "user-rule", "project-rule", "agents-rule", "other-rule"))
    assert DEFAULT_PROMPT not in system_prompt(Settings.load(system_prompt={"replace": True}))


def test_instructions_that_link_out_of_the_project_are_not_read(project):
    (project.root / "AGENTS.md").symlink_to(project.write(project.home / "private", "private-words"))
    assert "private-words" not in system_prompt(Settings.load())


async def test_a_stray_byte_in_the_instructions_garbles_nothing_else(project):
    project.write("AGENTS.md", "Größe prüfen, naïve café ".encode() + b"\xff")
    assert "Größe prüfen, naïve café" in (await project.run()).requests[0].messages[0].text
