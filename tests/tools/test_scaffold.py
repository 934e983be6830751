import subprocess
import sys

import pytest

from pygent.testing import call
from tests.support.project import require


@pytest.mark.parametrize("template", ["python-library", "python-cli", "node-package"])
async def test_a_new_project_passes_its_own_tests(project, monkeypatch, template):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    command = ["node", "--test"] if template == "node-package" else [sys.executable, "-m", "pytest"]
    require(command[0])
    run = await project.run(call("scaffold", template=template, name="my-app"), mode="edits")
    assert "my-app/.gitignore" in run.result.files_changed
    done = subprocess.run(command, cwd=project.root / "my-app", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "1 passed" in done.stdout or "pass 1" in done.stdout


async def test_nothing_is_written_if_any_file_exists(project):
    project.write("README.md", "mine")
    run = await project.run(call("scaffold", template="python-cli", name="app", path="."))
    assert "README.md" in run.outputs[0]
    assert (run.oks, run.result.files_changed) == ([False], [])


async def test_the_users_template_is_filled_in_without_its_links(project):
    folder = project.home / ".config/pygent/templates/service"
    project.write(folder / "{{package}}/a.txt", "{{name}} ${HOME} {{other}}")
    (folder / "link").symlink_to(project.write(project.home / "private", "private"))
    run = await project.run(call("scaffold", template="service", name="My-App"), mode="edits")
    assert run.result.files_changed == ["My-App/my_app/a.txt"]
    assert project.read("My-App/my_app/a.txt") == b"My-App ${HOME} {{other}}"


async def test_bad_names_and_outside_templates_are_refused(project):
    outside = project.write(project.home / "elsewhere/a.txt", "").parent
    cases = ("python-cl", "app"), ("python-cli", "../up"), ("python-cli", "json"), (str(outside), "app")
    run = await project.run(*(call("scaffold", template=kind, name=name) for kind, name in cases), mode="edits")
    assert run.oks == [False] * 4
    assert 'Did you mean "python-cli"' in run.outputs[0]
    assert run.results[3].refused
