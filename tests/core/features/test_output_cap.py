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
