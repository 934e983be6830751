import os
import shutil
from pathlib import Path

import pytest

from pygent.config.folders import project_state
from pygent.errors import UsageError
from pygent.testing import call
from pygent.workspace.undo import history as history_module
from tests.support.undo import history, notices, sh, tree


@pytest.fixture
def repository(project):
    project.write("src/a.py", "committed\n")
    project.write(".gitignore", ".env\nbuild/\n")
    project.git("init", "-q", "-b", "main")
    project.git("add", ".")
    project.git("commit", "-qm", "First")
    project.write("src/a.py", "uncommitted\r\n").chmod(0o755)
    project.write(".env", "KEY=1").chmod(0o600)
    project.write(os.fsdecode(b"notes/caf\xe9\n.txt"), b"\x00\xff")
    (project.root / "empty").mkdir(0o700)
    (project.root / "link").symlink_to("src")
    return project


@pytest.mark.parametrize(
    "command",
    [
        "git reset -q --hard",
        "git clean -qfdx",
        "rm -rf src notes empty link",
        "sed -i s/un/UN/ src/a.py",
        "cp -p src/a.py x; printf UN | dd of=src/a.py conv=notrunc; touch -r x src/a.py; rm x",
        "chmod 644 src/a.py; chmod 500 src",
        "mv src lib; ln -s lib src",
        "rm -r src link; echo file > src; mkdir -p link/deep; echo x > link/deep/x",
        "mkdir -p locked/in; echo x > locked/in/x; chmod -R a-w locked",
        "echo src/ >> .gitignore; echo more >> src/a.py",
    ],
)
async def test_undo_and_redo_give_back_the_same_bytes_and_modes(repository, command):
    before = tree(repository.root)
    run = await repository.run(sh(command))
    after = tree(repository.root)
    assert run.oks == [True]
    assert after != before
    for _ in range(2):
        report = history(repository).undo()
        assert tree(repository.root) == before, report
        assert "in part" not in report.headline, report
        history(repository).redo()
        assert tree(repository.root) == after


async def test_undo_brings_back_a_project_that_was_deleted_whole(repository, monkeypatch):
    monkeypatch.chdir(repository.home)
    before = tree(repository.root)
    await repository.run(sh('rm -rf "$PWD"'))
    assert list(history(repository).undo().plan.uncovered) == [".git/"]
    assert tree(repository.root) == before


async def test_a_folder_that_cannot_be_read_is_neither_emptied_nor_new(project):
    project.write("locked/mine", "mine")
    project.write("open/mine", "mine")
    before = tree(project.root)
    (project.root / "locked").chmod(0)
    await project.run(sh("chmod 755 locked; chmod 0 open"))
    history(project).undo()
    (project.root / "locked").chmod(before["locked"][0])
    assert tree(project.root) == before


async def test_file_tools_are_covered_in_ignored_folders_and_outside_the_project(repository, tmp_path):
    repository.write("build/old", "old")
    before, outside = tree(repository.root), tmp_path.resolve() / "deep/outside"
    await repository.run(
        call("move_file", source="build/old", destination="new/folder/old"),
        call("create_file", path=str(outside), content="x"),
    )
    assert outside.exists()
    history(repository).undo()
    assert tree(repository.root) == before
    assert not outside.parent.exists()


async def test_turns_go_back_one_by_one(project):
    for text in "abc":
        await project.run(sh(f"echo {text} > f"), task=f"Write {text}")
    await project.run(sh("true"))
    assert history(project).undo().headline == 'Undid "Write c".'
    history(project).undo()
    assert project.read("f") == b"a\n"
    history(project).redo()
    assert project.read("f") == b"b\n"
    history(project).undo()
    history(project).undo()
    assert tree(project.root) == {}
    assert history(project).undo().headline == "Nothing to undo."


async def test_what_the_user_does_between_calls_stays(project):
    def user_works(_request):
        project.write("mine", "mine")
        project.write("shared", "the agent's and mine\n")
        return sh("echo more >> shared; echo x > other")

    run = await project.run(sh("echo agent > shared"), user_works)
    assert run.result.files_changed == ["other", "shared"]
    assert "your own edit" in str(history(project).undo())
    assert {name: data for name, (_, data) in tree(project.root).items()} == {
        "mine": b"mine",
        "shared": b"the agent's and mine\n",
    }


async def test_force_takes_what_was_kept_and_redo_gives_it_back(project):
    await project.run(sh("echo 1 > earlier"))
    await project.run(sh("mkdir d; echo agent > d/f"))
    project.write("d/f", "mine")
    assert history(project).undo().plan.kept == {"d/f": "changed since"}
    assert project.read("d/f") == b"mine"
    history(project).undo(force=True)
    assert list(tree(project.root)) == ["earlier"]
    history(project).redo()
    assert project.read("d/f") == b"mine"


async def test_redo_keeps_a_later_edit_and_waits_for_force_after_new_work(project):
    await project.run(sh("echo agent | tee a > b"))
    history(project).undo()
    project.write("a", "mine")
    await project.run(sh("echo x > c"))
    assert "--force" in str(history(project).redo())
    assert list(history(project).redo(force=True).plan.kept) == ["a"]
    assert (project.read("a"), project.read("b")) == (b"mine", b"agent\n")


@pytest.mark.parametrize("harm", [os.unlink, lambda path: path.write_bytes(b""), lambda path: path.write_bytes(b"OLD")])
async def test_a_file_whose_stored_content_is_harmed_is_left_and_named(project, harm):
    project.write("f", "old")
    await project.run(sh("echo new | tee f > g"))
    harm(next(path for path in history(project).store.contents.folder.iterdir() if path.read_bytes() == b"old"))
    assert "f (its stored content is missing or damaged)" in str(history(project).undo())
    assert list(tree(project.root)) == ["f"]
    assert project.read("f") == b"new\n"


async def test_content_that_went_missing_is_stored_again_by_the_next_agent(project):
    project.write("f", "old")
    await project.run(sh("sleep 0.05"), sh("true"))
    shutil.rmtree(history(project).store.contents.folder)
    await project.run(sh("rm f"))
    history(project).undo()
    assert project.read("f") == b"old"


@pytest.mark.parametrize("command", ["rm .gitignore", "mv build built"])
async def test_files_that_only_come_into_view_are_not_deleted(repository, command):
    repository.write("build/precious", "mine")
    await repository.run(sh(command))
    history(repository).undo()
    assert [data for name, (_, data) in tree(repository.root).items() if "precious" in name] == [b"mine"]


async def test_a_folder_is_covered_once_the_user_stops_ignoring_it(repository):
    repository.write("build/f", "mine")

    def user_works(_request):
        repository.write(".gitignore", "")
        return sh("rm -r build")

    await repository.run(sh("true"), user_works)
    history(repository).undo()
    assert repository.read("build/f") == b"mine"


@pytest.mark.parametrize(
    "ignore", [sh("echo notes/ >> .gitignore"), call("create_file", path="notes/.gitignore", content="*\n")]
)
async def test_a_folder_of_the_users_stays_covered_when_the_agent_ignores_it(repository, ignore):
    before = tree(repository.root)
    await repository.run(sh("true"), ignore, sh("git clean -fdX"))
    assert not any("caf" in name for name in tree(repository.root))
    history(repository).undo()
    assert tree(repository.root) == before


async def test_a_folder_that_the_agent_makes_and_then_ignores_is_left_out(repository):
    run = await repository.run(sh("mkdir dist"), sh("echo dist/ >> .gitignore"), sh("touch dist/x"))
    assert run.result.files_changed == [".gitignore"]


async def test_a_failed_path_can_be_tried_again(project):
    project.write("f", "old")
    await project.run(sh("rm f"))
    (stored,) = history(project).store.contents.folder.iterdir()
    stored.write_text("bad")
    assert "The next undo tries what failed again" in str(history(project).undo())
    stored.write_text("old")
    history(project).undo()
    assert project.read("f") == b"old"


async def test_force_gives_up_what_fails_for_good(project):
    project.write("f", "old")
    await project.run(sh("touch earlier"))
    await project.run(sh("rm f"))
    next(path for path in history(project).store.contents.folder.iterdir() if path.read_bytes() == b"old").unlink()
    assert [list(history(project).undo(force=force).plan.failed) for force in (False, False, True)] == [["f"]] * 3
    history(project).undo()
    assert tree(project.root) == {}


async def test_a_deleted_repository_is_named_for_what_it_is(repository):
    run = await repository.run(sh("rm -rf .git"))
    assert ".git/: part of git's own data" in notices(run)
    assert history(repository).undo().plan.uncovered == {".git/": "part of git's own data"}


async def test_a_turns_title_leaves_out_what_was_attached(repository):
    await repository.run(sh("touch new"), task='Make it.\n\n<attached path="a">\nwords\n</attached>')
    assert history(repository).undo().headline == 'Undid "Make it.".'


async def test_what_is_not_covered_is_said_at_once_and_at_undo(repository):
    repository.write("build/x", "x")
    repository.write("big", b"x" * 2000)
    command = "rm -r build; echo more >> big; mkdir __pycache__; touch __pycache__/x"
    run = await repository.run(sh(command), config={"storage": {"undo_max_file_mb": 0.001}})
    assert "big: larger than storage.undo_max_file_mb" in notices(run)
    assert "build/" not in notices(run)
    assert "undo does not cover big" in run.result.record
    assert run.result.files_changed == ["big"]
    assert list(history(repository).undo().plan.uncovered) == ["big", "build/"]
    assert len(repository.read("big")) == 2005


async def test_nothing_is_written_through_a_link_that_took_a_folders_place(project, tmp_path):
    project.write("d/f", "old")
    await project.run(sh("rm d/f"))
    (project.root / "d").rmdir()
    (project.root / "d").symlink_to(tmp_path)
    assert list(history(project).undo().plan.failed) == ["d/f"]
    assert not (tmp_path / "f").exists()


async def test_hard_links_stay_joined_and_a_new_one_is_not_written_through(project, tmp_path):
    os.link(project.write("a", "old"), project.root / "b")
    project.write("c", "mine")
    (tmp_path / "cached").write_text("cached")
    await project.run(sh(f"echo new > a; ln -f {tmp_path}/cached c"))
    assert not history(project).undo().plan.kept
    assert (project.root / "a").samefile(project.root / "b")
    assert (project.read("b"), project.read("c"), (tmp_path / "cached").read_text()) == (b"old", b"mine", "cached")


async def test_an_undo_that_is_cut_short_is_finished_by_the_next(project, monkeypatch):
    await project.run(sh("echo 1 > earlier"))
    await project.run(sh("echo x | tee a > b"))

    def cut_short(*_arguments):
        (project.root / "a").unlink()
        project.write(".pygent-0123456789ab.tmp", "half a draft")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(history_module, "carry_out", cut_short)
        with pytest.raises(KeyboardInterrupt):
            history(project).undo()
    history(project).undo()
    assert list(tree(project.root)) == ["earlier"]
    history(project).redo()
    assert sorted(tree(project.root)) == ["a", "b", "earlier"]


async def test_a_damaged_journal_line_costs_only_itself(project):
    await project.run(sh("echo x > a"))
    with (history(project).store.folder / "journal.jsonl").open("a") as file:
        file.write('{"type": "ca')
    await project.run(sh("echo x > b"))
    assert "1 damaged line" in str(history(project).undo())
    history(project).undo()
    assert tree(project.root) == {}


def test_a_store_of_version_1_still_redoes_and_undoes(project):
    shutil.copytree(Path(__file__).parents[2] / "fixtures/released_undo_store", project_state(project.root) / "undo")
    project.write("a.txt", "new\n").chmod(0o644)
    assert history(project).redo().complete
    assert (os.readlink(project.root / "d/link"), tree(project.root)["a.txt"][0]) == ("a.txt", 0o100600)
    assert history(project).undo().complete
    assert set(history(project).undo().plan.uncovered) == {"HEAD", "build/", "large"}
    assert tree(project.root) == {"a.txt": (0o100644, b"old\n")}


async def test_a_newer_store_is_refused_and_the_agent_still_works(project):
    about = history(project).store.folder / "about.json"
    about.write_text('{"version": 3}')
    run = await project.run(sh("echo x > a"))
    assert run.oks == [True]
    assert "newer pygent" in notices(run)
    with pytest.raises(UsageError, match="newer pygent"):
        history(project)
    assert about.read_text() == '{"version": 3}'


async def test_a_file_that_the_user_saves_while_undo_runs_is_not_removed(project, monkeypatch):
    await project.run(sh("echo agent > a.txt"))
    carry_out = history_module.carry_out

    def save_first(*arguments):
        project.write("a.txt", "mine\n")
        carry_out(*arguments)

    monkeypatch.setattr(history_module, "carry_out", save_first)
    assert not history(project).undo().complete
    assert project.read("a.txt") == b"mine\n"


async def test_a_new_folder_that_holds_the_users_file_stays_and_is_no_failure(project):
    await project.run(sh("mkdir new; echo agent > new/a.txt"))
    project.write("new/mine.txt", "mine\n")
    assert not history(project).undo().plan.failed
    assert sorted(tree(project.root)) == ["new", "new/mine.txt"]


async def test_undo_prefers_the_turn_of_the_given_session(project):
    first = await project.run(sh("echo x > a"))
    await project.run(sh("echo x > b"))
    history(project).undo(first.result.session_id)
    assert list(tree(project.root)) == ["b"]


async def test_an_undo_that_had_no_copy_of_a_file_says_that_it_is_partial(project):
    project.write("large", b"x" * 3000)
    await project.run(sh("rm large; touch a"), config={"storage": {"undo_max_file_mb": 0.001}})
    assert "in part" in str(history(project, undo_max_file_mb=0.001).undo())
