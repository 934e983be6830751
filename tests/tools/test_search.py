import asyncio
import threading

import pytest

from pygent.testing import call
from tests.support.project import until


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


async def test_listing_follows_git_through_inner_repositories_and_links(project, tmp_path):
    (tmp_path / "old.txt").write_text("needle outside\n")
    project.git("init", "-q")
    project.write(".gitignore", "*.log\n")
    for name in ("forced.log", "gone.txt", "swapped/old.txt", "now_folder", "module/m.txt", "inner/own.log"):
        project.write(name, "needle\n")
    project.git("-C", "module", "init", "-q")
    project.git("-C", "module", "add", ".")
    project.git("-C", "module", "commit", "-qm", "First")
    project.git("add", "-f", "--no-warn-embedded-repo", "forced.log", "gone.txt", "swapped", "now_folder", "module")
    project.git("-C", "inner", "init", "-q")
    for name in ("gone.txt", "swapped/old.txt", "now_folder"):
        (project.root / name).unlink()
    (project.root / "swapped").rmdir()
    project.write("now_folder/new.txt", "")
    for name, target in (("swapped", tmp_path), ("broken", "nowhere"), ("out.txt", tmp_path / "old.txt")):
        (project.root / name).symlink_to(target)
    run = await project.run(call("list_files"), call("search", pattern="needle"))
    listed = [name for name in run.outputs[0].split() if not name.startswith(".")]
    assert listed == [
        "broken",
        "forced.log",
        "inner/own.log",
        "module/m.txt",
        "now_folder/new.txt",
        "out.txt",
        "swapped",
    ]
    assert run.outputs[1].split() == ["forced.log:1:needle", "inner/own.log:1:needle", "module/m.txt:1:needle"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pattern": "*.{py,ts}"}, "a.py src/b.ts src/deep/c.py"),
        ({"pattern": "./src/*.ts"}, "src/b.ts"),
        ({"path": "src", "pattern": "deep/*.py"}, "src/deep/c.py"),
        ({"path": "src", "pattern": "!*.py"}, "src/b.ts"),
        ({"pattern": "app/[id]/*.tsx"}, "app/[id]/page.tsx"),
    ],
)
async def test_globs(project, arguments, expected):
    for name in ("a.py", "src/b.ts", "src/deep/c.py", "d.md", "app/[id]/page.tsx"):
        project.write(name, "")
    assert (await project.run(call("list_files", **arguments))).outputs[0].split() == expected.split()


async def test_a_long_listing_shows_the_top_and_the_sizes_of_folders(project):
    for number in range(400):
        project.write(f"a/{number}.txt", "x\n")
    project.write("z.txt", "")
    run = await project.run(call("list_files", pattern="*.txt"), call("search", pattern="x"))
    assert run.outputs[0].endswith("z.txt\n[101 more. Narrow the path or the pattern. Files by folder: a/ 400]")
    assert run.outputs[1].count(":1:x") == 100
    assert "There are more" in run.outputs[1]


async def test_search_passes_over_files_that_may_not_be_quoted(project):
    project.write("open.txt", "needle\n")
    project.write("closed.txt", "needle\n")
    steps = call("search", pattern="needle"), call("search", pattern="needle", path="closed.txt")
    async with project.agent(*steps) as agent:
        agent.parts.workspace.searchable = lambda name: name != "closed.txt"
        await agent.execute_task("Search.")
        folder, named = (message.text for message in agent.parts.session.messages if message.role == "tool")
    assert folder == "open.txt:1:needle\n[Skipped 1 secret or protected file.]"
    assert named == "closed.txt:1:needle"


async def test_a_catastrophic_pattern_is_stopped_and_keeps_what_was_found(project, monkeypatch):
    monkeypatch.setattr("pygent.workspace.search.MAX_LINE_SECONDS", 0.2)
    project.write("a.txt", "aa\n" + "a" * 5000 + "!\n")
    run = await project.run(call("search", pattern="^(a|aa|a?)+$"))
    assert run.oks == [False]
    assert run.outputs[0].startswith("a.txt:1:aa\n[The search took too long")


@pytest.mark.parametrize(
    ("pattern", "words"), [("(", "not a valid"), ("a\nb", "line break"), ("((a{999}){999}){999}", "too large")]
)
async def test_a_bad_pattern_is_explained(project, pattern, words):
    assert words in (await project.run(call("search", pattern=pattern))).outputs[0]


async def test_a_match_far_into_a_large_file_is_shown_with_its_surroundings(project):
    project.write("big.js", "line\r\n" * 300_000 + "x" * 3_000_000 + "needle" + "y" * 1000)
    [output] = (await project.run(call("search", pattern="needle"))).outputs
    assert output == f"big.js:300001:[...]{'x' * 100}needle{'y' * 194}[...]"


@pytest.mark.parametrize("with_git", [True, False])
async def test_an_ignored_folder_is_searched_when_it_is_named(project, with_git):
    if with_git:
        project.git("init", "-q")
    project.write(".gitignore", "node_modules/\n")
    for name in ("node_modules/lib/a.js", "node_modules/lib/.env"):
        project.write(name, "needle\n")
    run = await project.run(call("search", pattern="needle"), call("search", pattern="needle", path="node_modules/lib"))
    assert run.outputs == ["No matches.", "node_modules/lib/a.js:1:needle\n[Skipped 1 secret or protected file.]"]


async def test_an_interrupt_ends_the_work_of_a_search(project, monkeypatch):
    workers = []

    def endless(path):
        workers.append(threading.current_thread())
        while True:
            yield "hay\n"

    monkeypatch.setattr("pygent.config.text.stream", endless)
    monkeypatch.setattr("pygent.workspace.search.MAX_SECONDS", 120)
    project.write("a.txt", "")
    async with project.agent(call("search", pattern="needle", path="a.txt")) as agent:
        turn = asyncio.create_task(agent.execute_task("Search."))
        await until(lambda: workers)
        turn.cancel()
        await asyncio.wait([turn])
        await until(lambda: not workers[0].is_alive())


async def test_tracked_files_that_are_gone_do_not_trouble_a_search(project):
    for name in ("a", "b", "c", "gone", "folder/gone"):
        project.write(name, "needle\n")
    project.git("init", "-q"), project.git("add", ".")
    run = await project.run(call("shell", command="rm -r gone folder"), call("search", pattern="needle"))
    assert run.outputs[1] == "a:1:needle\nb:1:needle\nc:1:needle"


async def test_search_can_ignore_case_add_context_and_list_only_files(project):
    project.write("a.txt", "far\nbefore\nNeedle\nneedle\nafter\nfar\n")
    options = [{}, {"ignore_case": True, "context": 1}, {"ignore_case": True, "files_only": True}]
    run = await project.run(*(call("search", pattern="needle", **one) for one in options))
    assert run.outputs == ["a.txt:4:needle", "a.txt-2-before\na.txt:3:Needle\na.txt:4:needle\na.txt-5-after", "a.txt"]


async def test_a_name_that_only_looks_the_same_is_found_if_it_is_unique(project):
    project.write("cafe\u0301/9\u202fAM.txt", "found")
    for space in "\u202f\u00a0":
        project.write(f"two{space}ways", "")
    run = await project.run(call("read_file", path="caf\u00e9/9 AM.txt"), call("read_file", path="two ways"))
    assert (run.oks, "found" in run.outputs[0]) == ([True, False], True)


async def test_a_secret_is_redacted_wherever_a_page_or_an_excerpt_ends(project):
    secret = "ghp_" + "Ab1" * 12
    project.write("a.txt", "x" * 1985 + f" {secret} " + "y" * 3000)
    run = await project.run(call("read_file", path="a.txt"), call("read_file", path="a.txt", column=1995))
    assert "Ab1Ab1" not in "".join(run.outputs)
