from pygent.testing import call


def told(run):
    return "\n".join(message.text for message in run.requests[-1].messages)


async def test_instructions_come_once_with_the_first_read_below_them(project):
    for name in ("a/AGENTS.md", "a/b/CLAUDE.md", "other/AGENTS.md", "a/b/one", "a/two"):
        project.write(name, f"<{name}>")
    run = await project.run([call("read_file", path="a/b/one"), call("read_file", path="a/two")])
    assert told(run).index("<a/AGENTS.md>") < told(run).index("<a/b/CLAUDE.md>")
    run = await project.run(call("read_file", path="a/b/one"), resume=True)
    assert [told(run).count(f"<{name}>") for name in ("a/AGENTS.md", "a/b/CLAUDE.md", "other/AGENTS.md")] == [1, 1, 0]


async def test_instructions_that_lead_out_of_the_project_are_not_sent(project, tmp_path):
    (tmp_path / "private").write_text("<private>")
    project.write("a/one", "")
    (project.root / "a/AGENTS.md").symlink_to(tmp_path / "private")
    run = await project.run(call("read_file", path="a/one"))
    assert run.oks == [True]
    assert "<private>" not in told(run)
