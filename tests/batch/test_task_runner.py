import json
import os
import subprocess

import pytest

from pygent import Settings
from pygent.batch.task_runner import BatchOptions, run_task
from pygent.batch.tasks import sample_tasks
from pygent.session.storage import SessionStore
from pygent.testing import call
from tests.support.inline import pygent
from tests.support.project import PYGENT, until


def test_a_batch_gives_patches_and_skips_what_is_done(project, server, batch):
    project.git("tag", "first")
    project.write("later.txt", "x")
    project.git("add", ".")
    project.git("commit", "-qm", "Two")
    first = {"id": "[/a]", "ref": "first", "check": "test -f b.txt && test ! -f later.txt"}
    server.steps = [call("create_file", path="b.txt", content="two\n"), "Made it."]
    assert pygent(*batch(first)).returncode == 0

    done = pygent(*batch(first, {"id": "b", "check": "echo no; false"}), "--predictions", str(project.home / "p"))
    made, idle = batch.results()
    assert (done.returncode, len(server.requests)) == (0, 3)
    assert (made["status"], made["text"], made["passed"], made["steps"]) == ("finished", "Made it.", True, 2)
    assert (idle["passed"], idle["check_output"], idle["patch"]) == (False, "no\n", "")
    assert all(words in done.stdout for words in ("[/a]", "1/2 passed", "300"))
    assert project.git("status", "--porcelain") == ""
    prediction = json.loads((project.home / "p").read_text().splitlines()[0])
    assert prediction == {"instance_id": "[/a]", "model_name_or_path": "openai/scripted", "model_patch": made["patch"]}
    subprocess.run(["git", "apply"], input=made["patch"], text=True, check=True)
    assert project.git("status", "--porcelain") == "?? b.txt\n"


def test_a_task_that_crashes_fails_alone(project, server, batch):
    project.user_config("")
    crash = "import os\nfrom pygent.tools import tool\n@tool(description='End.')\ndef end() -> str: os._exit(9)\n"
    project.write(project.home / ".config/pygent/plugins/crash.py", crash)
    server.steps = [call("end")]
    tasks = [{"id": "lost", "repo": "nowhere"}, {"id": "crash"}, {"id": "fine"}]
    assert pygent(*batch(*tasks), "--mode", "unrestricted").returncode == 0
    lost, crashed, fine = batch.results()
    assert [result["status"] for result in (lost, crashed, fine)] == ["failed", "failed", "finished"]
    assert ("git clone" in lost["error"], "status 9" in crashed["error"]) == (True, True)


def test_a_task_that_hangs_is_stopped(project, server, batch):
    server.steps = [call("shell", command="sleep 500")]
    pygent(*batch({"id": "a", "check": "sleep 500"}), "--mode", "unrestricted", "--timeout", "1")
    [result] = batch.results()
    assert (result["status"], result["passed"], "stopped" in result["check_output"]) == ("limit", False, True)


def test_a_wrong_line_stops_everything_before_it_starts(project, server, batch):
    done = pygent(*batch({"id": "a"}, {"id": ""}))
    assert (done.returncode, "line 2" in done.stderr, server.requests) == (2, True, [])


def test_a_folder_for_the_predictions_is_refused_before_anything_runs(project, server, batch):
    done = pygent(*batch({"id": "a"}), "--predictions", str(project.home))
    assert (done.returncode, "is a directory" in done.stderr, server.requests) == (2, True, [])


async def test_an_interrupt_ends_the_tasks_and_stores_no_result(project, server, batch):
    mark = project.home / "pid"
    server.steps = [call("shell", command=f"echo $$ > {mark}; exec sleep 500")]
    with subprocess.Popen([*PYGENT, *batch({"id": "a"}), "--mode", "unrestricted"]) as process:
        await until(lambda: mark.exists() and mark.read_text(), 90)
        process.terminate()
    assert (process.returncode, batch.results()) == (130, [])
    with pytest.raises(ProcessLookupError):
        os.kill(int(mark.read_text()), 0)


async def test_a_sample_runs_in_a_clone_that_can_be_kept(project, server):
    edit = call("edit_file", path="basket.py", old_string="= items", new_string="= list(items)")
    server.steps = [call("read_file", path="basket.py"), edit]
    result = await run_task(
        sample_tasks()[1], BatchOptions((*server.flags, "--mode=edits"), keep=project.home / "kept")
    )
    assert (result["passed"], result["files_changed"]) == (True, ["basket.py"])
    assert SessionStore(Settings.load(result["clone"])).read(result["session_id"]).messages


def test_a_spent_budget_exits_3_and_a_larger_one_continues(project, server, batch):
    arguments = [*batch({"id": "a"}, {"id": "b"}), "--model", "openai/gpt-4o"]
    assert pygent(*arguments, "--budget", "nan").returncode == 2
    done = pygent(*arguments, "--budget", "0.00001")
    assert (done.returncode, "is spent" in done.stderr, len(batch.results())) == (3, True, 1), done.stderr
    assert pygent(*arguments, "--budget", "1").returncode == 0
    assert [result["id"] for result in batch.results()] == ["a", "b"]
