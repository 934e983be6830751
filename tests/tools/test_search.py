import pytest

from pygent.testing import call


@pytest.mark.parametrize("with_git", [True, False])
async def test_listing_and_search_honour_gitignore_and_exclude(project, with_git):
    if with_git:
        project.git("init", "-q")
    project.write(".gitignore", "build/\n*.log\n")
    project.write("src/.gitignore", "!kept.log\n/local.py\n")
    for name in ("src/a.py", "src/kept.log", "src/local.py", "src/deep/local.py", "build/b.py", "c.log", "vendor/d.py"):
        project.write(name, "needle\n")
    steps = call("list_files", path="src", pattern="*.py"), call("search", pattern="need.e")
    run = await project.run(*steps, config={"context": {"exclude": ["**/vendor/**"]}})
    assert run.outputs[0].split() == ["src/a.py", "src/deep/local.py"]
    assert run.outputs[1].split() == ["src/a.py:1:needle", "src/deep/local.py:1:needle", "src/kept.log:1:needle"]
