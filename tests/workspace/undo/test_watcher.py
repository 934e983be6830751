"""A scan that asks the kernel what changed finds all that a full scan does."""

import mmap
import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pygent.testing import call
from pygent.tools import tool
from pygent.workspace.undo import recorder, scan, watcher
from pygent.workspace.undo.contents import Contents
from tests.support.project import Project
from tests.support.undo import by_hand, history, sh, tree

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")

PATHS = st.sampled_from(["a", "b", "a/b", "b/a", "a/b/c", "a/node_modules", "../outside"])
COMMANDS = [
    "echo x >> {0}",
    "mkdir -p {0}; echo x > {0}/b",
    "mkdir -p {0}/a/b; echo x > {0}/a/b/c",
    "rm -rf {0}",
    "mv -T {0} {1}",
    "mv -T {0} swap; mv -T {1} {0}; mv -T swap {1}",
    "cp -pr {0} {1}",
    "chmod go-r {0}",
    "ln -sT nowhere/at/all {0}",
]
LINES = st.builds(str.format, st.sampled_from(COMMANDS), PATHS, PATHS)


def watching_scanner(project, store):
    scanner = scan.Scanner(project.root, [], Contents(store, 2**20, 2**30), [])
    scanner.watch()
    scanner.scan(in_call=False)
    if not scanner.is_watching:
        pytest.skip("this file system gives no events")
    return closing(scanner)


@settings(max_examples=50)
@given(st.lists(st.lists(LINES, min_size=1, max_size=4).map("; ".join), min_size=2, max_size=6))
def test_a_full_scan_finds_nothing_more(lines):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder).resolve() / "project", Path.home())
        project.write("a/b/c", "x")
        with watching_scanner(project, Path(folder)) as scanner:
            for line in lines:
                by_hand(project, line, check=False)
                scanner.scan(in_call=True)
                assert scanner.scan(in_call=True, full=True) == []


def test_only_the_folders_with_events_are_listed(project, tmp_path, monkeypatch):
    for name in ("one/a", "two/b"):
        project.write(name, "x")
    listed, list_folder = [], scan.list_folder
    with watching_scanner(project, tmp_path) as scanner:
        monkeypatch.setattr(scan, "list_folder", lambda path, leaves: listed.append(path) or list_folder(path, leaves))
        project.write("two/b", "y")
        assert [change.name for change in scanner.scan(in_call=True)] == ["two/b"]
    assert listed == [str(project.root / "two")]


def test_after_the_kernels_queue_overflows_everything_is_scanned(project, tmp_path):
    paths = [project.write(name, "x") for name in ("a", "b", "deep/last")]
    with watching_scanner(project, tmp_path) as scanner:
        for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
            paths[number % 2].touch()
        project.write("deep/last", "y")
        assert [change.name for change in scanner.scan(in_call=True)] == ["deep/last"]


def test_when_watches_run_out_everything_is_scanned(project, tmp_path):
    with watching_scanner(project, tmp_path) as scanner:
        scanner._watcher._limit = 2
        for content in "xy":
            for folder in "abc":
                project.write(f"{folder}/file", content)
            assert {change.name for change in scanner.scan(in_call=True)} >= {"a/file", "b/file", "c/file"}
        assert not scanner.is_watching


def test_a_network_file_system_is_not_watched(project, monkeypatch):
    monkeypatch.setattr(watcher, "_file_systems", lambda _folders: {"ext4", "nfs4"})
    assert watcher.start_watcher([project.root]) is None


async def test_a_write_that_gives_no_event_is_found_when_the_turn_ends(project, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "WATCH_FROM", 0)
    os.link(project.write("linked", "mine"), tmp_path / "other name")
    with project.write("mapped", "mine").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:

        @tool
        def scribble() -> str:
            """Write through a memory map that stays open."""
            mapped[:] = b"ours"
            return "Done."

        before = tree(project.root)
        steps = sh(f"echo agent > '{tmp_path}/other name'"), call("scribble")
        assert (await project.run(*steps, tools=[scribble])).result.files_changed == ["linked", "mapped"]
    history(project).undo()
    assert tree(project.root) == before


async def test_a_write_of_the_users_that_gives_no_event_is_not_the_next_turns(project, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "WATCH_FROM", 0)
    os.link(project.write("linked", "old"), tmp_path / "other name")
    async with project.agent(sh("true"), "Done.", sh("true")) as agent:
        await agent.execute_task("One.")
        (tmp_path / "other name").write_text("mine")
        assert (await agent.execute_task("Two.")).files_changed == []
