"""A full disk, a full store, a deleted state folder and a moved project lose nothing."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from pygent.workspace.undo.journal import CallRecord
from pygent.workspace.undo.recorder import Recorder
from tests.support.project import PYGENT, require
from tests.support.undo import history, notices, sh, tree


def with_own_state_disk(project, server, script, options="size=4m"):
    """Run a script in which the state folder is a small disk of its own, and `task` runs the scripted turn."""
    require("unshare")
    state = project.home / ".local/state"
    state.mkdir(parents=True, exist_ok=True)
    mount = f"mount -t tmpfs -o {options} tmpfs {state}"
    shell = ["unshare", "--user", "--map-root-user", "--mount", "bash", "-c"]
    if subprocess.run([*shell, mount], capture_output=True).returncode:
        pytest.skip("this system has no user namespaces")
    task = f"pygent -p Go. --mode unrestricted {' '.join(server.flags)}"
    setup = f'{mount}; pygent() {{ {" ".join(PYGENT)} "$@"; }}; task() {{ {task}; }}'
    done = subprocess.run([*shell, f"{setup}; {script}"], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.mark.parametrize("files", [5, 3000], ids=["the record fits the reserve", "it is recovered"])
def test_undo_works_once_there_is_room_again(project, server, files):
    for number in range(files):
        project.write(f"src/{number}", "mine")
    before = tree(project.root)
    server.steps.append(sh("rm -r src; cat /dev/zero > ~/.local/state/fill"))
    done = with_own_state_disk(project, server, "task; rm ~/.local/state/fill; pygent undo")
    assert tree(project.root) == before, done.stdout + done.stderr


def test_with_a_read_only_state_folder_the_task_runs_with_a_warning(project, server):
    server.steps.append(sh("touch made"))
    done = with_own_state_disk(project, server, "task", "ro")
    assert (done.returncode, list(tree(project.root))) == (0, ["made"])
    assert "undo history lasts only until pygent exits" in done.stderr


async def test_a_turn_that_fills_the_store_can_be_undone(project):
    project.write("app.db", mine := os.urandom(200_000))
    await project.run(*[sh("echo row >> app.db")] * 8, config={"storage": {"undo_max_total_mb": 1}})
    assert history(project, undo_max_total_mb=1).undo().complete
    assert project.read("app.db") == mine


async def test_a_deleted_state_folder_is_made_again(project):
    def wipe(_request):
        shutil.rmtree(project.home / ".local/state")
        return sh("rm notes")

    project.write("notes", "mine")
    assert not notices(await project.run(sh("true"), wipe))
    history(project).undo()
    assert project.read("notes") == b"mine"


async def test_a_command_that_deletes_the_state_folder_is_reported_and_the_next_is_covered(project):
    project.write("notes", "mine")
    assert "Undo cannot record" in notices(await project.run(sh("rm -r ~/.local/state"), sh("rm notes")))
    history(project).undo()
    assert project.read("notes") == b"mine"


def to_another_disk(source, destination):
    shutil.copytree(source, destination)
    shutil.rmtree(source)


@pytest.mark.parametrize("move", [os.rename, to_another_disk])
async def test_history_follows_a_moved_project_and_not_its_path(project, move, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project.write(".env", "mine")
    await project.run(sh("rm .env"))
    move(project.root, tmp_path / "moved")
    project.root.mkdir()
    assert history(project).undo().headline == "Nothing to undo."
    project.root = tmp_path.resolve() / "moved"
    history(project).undo()
    assert project.read(".env") == b"mine"


async def test_a_copy_of_a_project_does_not_take_its_history(project, tmp_path):
    await project.run(sh("touch a"))
    original = project.root
    project.root = shutil.copytree(original, tmp_path.resolve() / "copy")
    assert history(project).undo().headline == "Nothing to undo."
    project.root = original
    history(project).undo()
    assert tree(original) == {}


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
def test_the_before_state_is_on_the_disk_before_a_call_runs(project, monkeypatch):
    store, synced = history(project).store, []
    recorder = Recorder(store)
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(Path(os.readlink(f"/proc/self/fd/{descriptor}"))))
    recorder.begin(CallRecord("turn", "Edit", "session", "entry"), [project.write("a", "mine")], scan=False)
    assert (synced[0].read_text(), synced[1], synced[2].parent.name) == ("mine", store.contents.folder, "running")
    recorder.close()
