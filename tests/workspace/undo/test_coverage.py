"""Undo covers what has value, whatever git ignores, and names the rest so that it can be protected."""

import os
import shutil

import pytest

from pygent import Settings
from pygent.testing import call
from pygent.workspace.undo import folders, protection, system
from pygent.workspace.undo.coverage import Coverage
from tests.support.undo import by_hand, history, init_repository, notices, sh, tree

SMALL = {"undo_max_file_mb": 0.001}
LARGE = b"v" * 3000


@pytest.fixture(autouse=True)
def without_reflinks(monkeypatch):
    def refuse(*_paths):
        raise OSError("No reflinks here")

    monkeypatch.setattr(system, "clone", refuse)


async def uncovered(project, *steps, **storage):
    """The names that are protected when the last command begins."""
    async with project.agent(*steps, sh("true"), config={"storage": storage}) as agent:
        await agent.execute_task("Go.")
        return sorted(os.path.relpath(path, project.root) for path in agent.parts.workspace.uncovered)


@pytest.mark.parametrize(
    ("ignore", "file", "expected"),
    [
        ("", "web/node_modules/x/index.js", True),
        ("!node_modules/", "node_modules/x.js", False),
        ("", "build/script.py", False),
        ("build/", "build/out.o", True),
        ("/target/*", "target/debug/app", True),
        ("data/", "data/raw.csv", False),
        ("data/", "data/.cache/x", True),
        ("odd/", "odd/CACHEDIR.TAG", True),
        ("vendor/", "vendor/.git/HEAD", False),
        ("build", "build", False),
    ],
)
def test_what_counts_as_regenerable(project, ignore, file, expected):
    project.write(".gitignore", ignore)
    project.write(file, "")
    assert Coverage(project.root).is_regenerable(file) is expected


@pytest.mark.parametrize("command", ["rm data/raw.csv", "echo x > data/deep/b.bin", "rm -r data", "git clean -qfdX"])
async def test_ignored_data_comes_back(project, command):
    init_repository(project)
    project.write(".gitignore", "data/\n")
    project.write("data/raw.csv", "mine")
    project.write("data/deep/b.bin", "mine")
    before = tree(project.root)
    assert (await project.run(sh(command))).result.files_changed
    assert history(project).undo().complete
    assert tree(project.root) == before


async def test_a_tracked_file_in_build_output_is_covered_and_its_neighbours_are_not(project):
    init_repository(project)
    project.write(".gitignore", "dist/\n")
    project.write("dist/lib/patched.js", "mine")
    project.write("dist/lib/made.js", "made")
    project.git("add", "-f", "dist/lib/patched.js")
    assert (await project.run(sh("rm dist/lib/*"))).result.files_changed == ["dist/lib/patched.js"]
    history(project).undo()
    assert os.listdir(project.root / "dist/lib") == ["patched.js"]


async def test_an_added_folder_is_covered_with_its_repository_and_its_neighbours_are_not(project, tmp_path):
    init_repository(project)
    library = project.write(tmp_path / "lib/util.py", "mine").parent
    by_hand(project, f"cd {library}; git init -q; git add .; git commit -qm first")
    line = f"cd {library}; git rm -q util.py; git commit -qm second; touch ../beside"
    await project.run(sh(line), config={"permissions": {"add_dirs": [str(library)]}})
    assert history(project).undo().complete
    assert by_hand(project, f"cd {library}; cat util.py; git status -s; git log --format=%s") == "minefirst\n"
    assert (tmp_path / "beside").exists()


async def test_what_is_neither_covered_nor_regenerable_is_protected(project, monkeypatch):
    monkeypatch.setattr(folders, "MAX_PATHS_IN_IGNORED_FOLDER", 5)
    project.write(".gitignore", "photos/\nbuild/\n")
    for name in ("video.mp4", "build/app", "node_modules/big", *(f"photos/{number}" for number in range(9))):
        project.write(name, LARGE)
    assert await uncovered(project, **SMALL) == ["photos", "video.mp4"]


async def test_ignored_data_is_stored_smallest_first_within_its_share(project):
    project.write(".gitignore", "data/\n")
    for size in (30_000, 60_000, 90_000):
        project.write(f"data/{size}", b"x" * size)
    project.write("source", b"y" * 200_000)
    assert await uncovered(project, undo_max_total_mb=1) == ["data/90000"]


async def test_a_large_file_that_the_agent_made_is_not_protected_from_it(project):
    assert await uncovered(project, sh("head -c 3000 /dev/zero > made"), **SMALL) == []
    history(project, **SMALL).undo()
    assert tree(project.root) == {}
    history(project, **SMALL).redo()
    assert project.read("made") == bytes(3000)


def test_many_protected_files_are_replaced_by_their_folder(project):
    gaps = {f"data/shards/{number}": "large" for number in range(500)} | {"model.bin": "large", "dist": "regenerable"}
    assert set(protection.paths_to_protect(project.root, gaps)) == {
        project.root / "data/shards",
        project.root / "model.bin",
    }


def test_the_gate_is_told_why_one_file_is_not_covered(project):
    settings = Settings.load(project.root, storage=SMALL)
    assert "undo_max_file_mb" in protection.why_uncovered(settings, project.write("video.mp4", LARGE))
    assert not protection.why_uncovered(settings, project.write("node_modules/big", LARGE))
    assert not protection.why_uncovered(settings, project.write("small", "x"))


async def test_with_reflinks_a_large_file_is_covered(project, monkeypatch):
    monkeypatch.setattr(system, "clone", shutil.copyfile)
    project.write("video.mp4", LARGE)
    assert await uncovered(project, sh("echo x >> video.mp4"), sh("rm video.mp4"), **SMALL) == []
    assert history(project, **SMALL).undo().complete
    assert project.read("video.mp4") == LARGE


async def test_a_file_that_grew_past_the_limit_comes_back_and_redo_loses_nothing(project):
    project.write("data.csv", "mine")
    await project.run(sh("head -c 3000 /dev/zero > data.csv"), config={"storage": SMALL})
    assert history(project, **SMALL).undo().complete
    assert project.read("data.csv") == b"mine"
    history(project, **SMALL).redo()
    assert project.read("data.csv") == bytes(3000)


async def test_the_only_copy_of_a_large_file_is_not_removed(project):
    project.write("video.mp4", LARGE)
    await project.run(sh("cp video.mp4 copy.mp4; rm video.mp4"), config={"storage": SMALL})
    assert "only copy" in str(history(project, **SMALL).undo())
    assert project.read("copy.mp4") == LARGE


async def test_a_huge_ignore_file_is_not_read(project):
    with project.write(".gitignore", "").open("wb") as file:
        file.truncate(3 * 2**30)
    project.write("notes/a", "mine")
    await project.run(sh("rm notes/a"))
    history(project).undo()
    assert project.read("notes/a") == b"mine"


@pytest.fixture
def web(project):
    """A folder that holds all that undo has no copy of."""
    init_repository(project)
    project.write("web/app.js", "mine")
    project.write("web/video.mp4", LARGE)
    project.write("web/node_modules/x/index.js", "x")
    project.git("init", "-q", "web/tool")
    return project


@pytest.mark.parametrize(
    "steps",
    [
        [sh("mv web frontend")],
        [call("move_file", source="web/video.mp4", destination="media/intro.mp4")],
        [sh("mv web frontend; echo agent | tee frontend/new >> frontend/app.js; ln -s frontend web")],
        [sh("mv web a"), sh("mkdir b; mv a b/c"), sh("mv b/c/video.mp4 b/c/node_modules .")],
        [sh("mv web old; mkdir web; echo agent > web/app.js")],
        [sh("mkdir new; mv web/* new; rmdir web")],
    ],
)
async def test_a_renamed_folder_is_renamed_back_with_all_that_it_holds(web, steps):
    before = tree(web.root)
    run = await web.run(*steps, config={"storage": SMALL})
    after = tree(web.root)
    assert all(run.oks)
    assert not notices(run)
    for operation, expected in (("undo", before), ("redo", after), ("undo", before)):
        report = getattr(history(web, **SMALL), operation)()
        assert tree(web.root) == expected, report
        assert report.complete, report
    assert (web.root / "web/tool/.git/HEAD").exists()


async def test_the_users_work_in_a_renamed_folder_moves_back_with_it(web):
    await web.run(sh("mv web frontend"), config={"storage": SMALL})
    web.write("frontend/app.js", "edited")
    web.write("frontend/added", "added")
    assert "renamed  frontend/ to web/" in str(history(web, **SMALL).undo())
    assert (web.read("web/app.js"), web.read("web/added")) == (b"edited", b"added")
    assert not (web.root / "frontend").exists()


async def test_where_case_is_ignored_a_change_of_case_is_undone(project, monkeypatch):
    def ignoring_case(function):
        def call_with_name_on_disk(path, *arguments, **options):
            if isinstance(path, str | os.PathLike) and os.path.dirname(path) == str(project.root):
                names = {name.lower(): name for name in os.listdir(project.root)}
                path = project.root / names.get(os.path.basename(path).lower(), os.path.basename(path))
            return function(path, *arguments, **options)

        return call_with_name_on_disk

    project.write("button.tsx", "only copy")
    await project.run(sh("mv button.tsx Button.tsx"))
    for name in ("stat", "lstat", "open", "unlink"):
        monkeypatch.setattr(os, name, ignoring_case(getattr(os, name)))
    history(project).undo()
    assert [(name, data) for name, (_, data) in tree(project.root).items()] == [("button.tsx", b"only copy")]
