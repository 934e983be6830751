import re

import pytest

from pygent.config.folders import project_state
from pygent.testing import ScriptedProvider, call
from pygent.workspace import spill


def page_on(request):
    line, path = re.search(r"from line (\d+)\. .* in (\S+) \]", request.messages[-1].text).groups()
    return call("read_file", path=path, offset=int(line))


@pytest.mark.parametrize(("window", "limit"), [(None, 30_000), (1_000_000, 30_000), (8000, 4000)])
async def test_a_long_result_keeps_its_ends_and_the_rest_can_be_paged(project, monkeypatch, window, limit):
    monkeypatch.setattr(ScriptedProvider, "context_window", window)
    capped, page = (await project.run(call("shell", command="seq 50000"), page_on)).outputs
    assert limit * 0.9 < len(capped) <= limit
    assert capped.startswith("1\n2\n")
    assert capped.endswith("\n50000\n")
    following = int(capped.partition("\n[")[0].split()[-1]) + 1
    assert page.startswith(f"{following}\t{following}\n")
    assert "left out" not in page


def test_spilled_files_are_private_and_bounded(project, monkeypatch):
    monkeypatch.setattr(spill, "MAX_FILES", 3)
    monkeypatch.setattr(spill, "MAX_FILE_CHARACTERS", 5000)
    for number in range(6):
        assert spill.shorten(f"{number}\n" * 9000, 1000, project.root) == spill.shorten(
            f"{number}\n" * 9000, 1000, project.root
        )
    kept = [path.stat() for path in (project_state(project.root) / "output").iterdir()]
    assert 0 < len(kept) <= 3
    assert all(status.st_mode & 0o777 == 0o600 and status.st_size < 5100 for status in kept)


def test_a_result_is_capped_even_if_it_cannot_be_kept(project):
    (project_state(project.root) / "output").write_text("in the way")
    assert "could not be kept" in spill.shorten("x" * 9000, 1000, project.root)


async def test_a_vast_diff_is_not_stored_whole(project):
    project.write("f", "x" * 2_000_000 + "a")
    run = await project.run(call("edit_file", path="f", old_string="a", new_string="b"))
    assert len(run.requests[1].messages[-1].diff) < 1_000_100
    assert project.read("f").endswith(b"xb")


async def test_a_secret_is_masked_before_it_is_spilled(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-dummy0123456789abcdefghijklmnop")
    project.write("log", "line\n" * 9000 + f"{key}\n" + "line\n" * 9000)
    await project.run(call("shell", command="cat log"))
    [kept] = (project_state(project.root) / "output").iterdir()
    assert key not in kept.read_text()
