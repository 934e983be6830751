import json
import os
import resource
import signal
from contextlib import contextmanager

import pytest

from pygent.errors import ToolError
from pygent.testing import call
from pygent.workspace.changes import FileChange, Proposal

SJIS = "# coding: shift_jis\n# \u8868\u793a\n".encode("shift_jis")


def edit(old, new, path="f", **more):
    return call("edit_file", path=path, old_string=old, new_string=new, **more)


def edits(*triples):
    return call(
        "edit_files", edits=[{"path": path, "old_string": old, "new_string": new} for path, old, new in triples]
    )


def after(action, step):
    return lambda request: (action(), step)[1]


@pytest.mark.parametrize(
    ("before", "old", "new", "expected"),
    [
        (b"a\r\nb\nc\r\nd", "a\nb\nc", "a\nb\nB\nc", b"a\r\nb\nB\nc\r\nd"),
        (b"a\nb\r\nc\n", "b", "b\nx", b"a\nb\r\nx\r\nc\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
        (b"a\rb\r", "a\nb", "a\nx\nb", b"a\rx\rb\r"),
        ("k = 1\n".encode("utf-16-le"), "1", "\u4e2d", "k = \u4e2d\n".encode("utf-16-le")),
        (b"\x81 caf\xe9\n", "caf\xe9", "\u20ac", b"\x81 \x80\n"),
        (b"\xc3\xa9 \xff x\n", "\ufffd x", "\u4e2d", b"\xc3\xa9 \xe4\xb8\xad\n"),
        (SJIS, "\u793a", "\u8868", SJIS.replace(b"\x8e\xa6", b"\x95\\")),
        ("wait\u2026 \u2014 x\n".encode(), "wait... - x", "go", b"go\n"),
        (b"\tif a:\n\t\tb\n\n\tc\n", "if a:\n\tb\n\nc\n", "if a:\n\tb\n\n\tz\n", b"\tif a:\n\t\tb\n\n\t\tz\n"),
        (b"it's\nit\xe2\x80\x99s\n", "it's", "x", b"x\nit\xe2\x80\x99s\n"),
        (b"", "", "first\n", b"first\n"),
        (b"a\r\nb", "a\nb\n", "a\nc\nd\n", b"a\r\nc\r\nd"),
        (b"a\nb", "b\n", "", b"a\n"),
        (b'f("a", 1)\n', "f(\u201ca\u201d, 1)", "f(\u201ca\u201d, 2)", b'f("a", 2)\n'),
        (b'f("a")\n', 'f("a")', 'f("\u201ca\u201d")', 'f("\u201ca\u201d")\n'.encode()),
        (b"\xc3\xa9\xc3\xa9 \xff\xfe 1\n", "\ufffd\ufffd 1", "\ufffd\ufffd 2", b"\xc3\xa9\xc3\xa9 \xff\xfe 2\n"),
        (b"\x81 = 1\n", "\ufffd = 1", "\ufffd = 2", b"\x81 = 2\n"),
        (b"x 1%\r2%\n", "x", "x\ny", b"x\ny 1%\r2%\n"),
    ],
)
async def test_only_the_match_changes(project, before, old, new, expected):
    project.write("f", before)
    run = await project.run(edit(old, new))
    assert project.read("f") == expected, run.outputs


@pytest.mark.parametrize(
    ("before", "old", "new", "words"),
    [
        (b"caf\xe9\n", "caf", "\u4e2d", "Windows-1252"),
        (b"x\ny\nx\n", "x", "z", "2 places (lines 1, 3)"),
        (b"x\nx\nx\n", "x\nx", "z", "2 places (lines 1, 2)"),
        (b"a \nb\na\t\nb\n", "a\nb", "z", "2 places"),
        (b"x\n" * 99, "x", "z", "over 10 places"),
        (b"import os\ntotal = price * count\n", "total = price * amount", "z", "2\ttotal = price * count"),
        (b"if a:\n\tb()\n", "if a:\n    b()", "z", r"line 2 is '\tb()'"),
        (b"if a:\n  b\n  c\n", "b\n    c", "z", "Only white space"),
        (b"first\nsecond\n", "2\tsecond", "z", "line numbers"),
        (b"limit = 200_000\n", "limit = 100_000", "limit = 200_000", "already at line 1"),
        (b"a\n", "    a", "b", "shifted left"),
        (b"a\n", "", "b", "empty"),
        (b"x\ry\rx\r", "x", "z", "2 places (lines 1, 3)"),
        (b"a\rtotal = 12\r", "total = 13", "z", "2\ttotal = 12"),
        ("cafe\u0301 = 1\n".encode(), "caf\xe9 = 1", "z", r"line 1 is 'cafe\u0301 = 1'"),
        ("a\u200b = 1\n".encode(), "a = 1", "z", r"line 1 is 'a\u200b = 1'"),
        (b"a = 1\nb = 2\n", r"a = 1\nb = 2", "z", "real line breaks"),
        (b"a\nb\n", "\na\nb", "z", "line breaks at the ends"),
        (b"\x81 \x8d\n", "\ufffd \ufffd", "\ufffd", "invalid byte"),
        (b"a\n", "a", "a", "the same"),
        (b"a\0\1\2", "a", "b", "binary"),
    ],
)
async def test_a_refusal_says_why_and_changes_nothing(project, before, old, new, words):
    project.write("f", before)
    run = await project.run(edit(old, new))
    assert run.oks == [False]
    assert words in run.outputs[0]
    assert project.read("f") == before


async def test_replace_all_reaches_every_line_ending(project):
    project.write("f", b"a\nb\na\r\nb\r\n")
    run = await project.run(edit("a\nb", "a\nc", replace_all=True))
    assert run.outputs == ["Edited f (2 places)."]
    assert project.read("f") == b"a\nc\na\r\nc\r\n"


async def test_modes_and_links_survive_and_read_only_is_refused(project):
    project.write("script", "one\n").chmod(0o751)
    os.symlink("script", "soft")
    os.link(project.write("shared", "one, and more\n"), "hard")
    project.write("locked", "one\n").chmod(0o444)
    run = await project.run(
        edit("one", "two", "soft"),
        edit("one, and more", "two", "hard"),
        edit("one", "two", "locked"),
        call("create_file", path="locked", content="", overwrite=True),
        edits(("hard", "t", "T"), ("shared", "o", "O")),
    )
    assert run.oks == [True, True, False, False, False]
    assert "read-only" in run.outputs[2]
    assert [project.read(name) for name in ("script", "shared", "locked")] == [b"two\n", b"two\n", b"one\n"]
    assert os.path.islink("soft")
    assert os.stat("script").st_mode & 0o777 == 0o751


async def test_overwriting_keeps_the_encoding_and_the_endings(project):
    project.write("f", "a\r\nb\r\n".encode("utf-16"))
    await project.run(call("create_file", path="f", content="a\n\xe9\nb\n", overwrite=True))
    assert project.read("f") == "a\r\n\xe9\r\nb\r\n".encode("utf-16")


async def test_a_save_after_the_read_is_never_lost(project):
    project.write("f", "a\n")
    overwrite = call("create_file", path="f", content="model\n", overwrite=True)
    run = await project.run(
        call("read_file", path="f"),
        after(lambda: project.write("f", "a\nmine\n"), overwrite),
        edit("a", "b"),
        overwrite,
        call("delete_file", path="f"),
        call("read_file", path="f"),
        edit("b", "c"),
        overwrite,
    )
    assert run.oks == [True, False, True, False, False, True, True, True]
    assert run.outputs[5] == "1\tb\n2\tmine"


async def test_a_save_between_two_runs_of_a_session_is_never_lost(project):
    for name in ("saved", "edited", "moved"):
        project.write(name, "a\n")
    reads = [call("read_file", path=name) for name in ("saved", "edited", "moved")]
    await project.run(reads, edit("a", "b", "edited"), call("move_file", source="moved", destination="there"))
    for name in ("saved", "there", "moved"):
        project.write(name, "mine\n")
    names = ("saved", "there", "edited", "moved")
    run = await project.run([call("create_file", path=n, content="x", overwrite=True) for n in names], resume=True)
    assert run.oks == [False, False, True, True]
    assert project.read("saved") == project.read("there") == b"mine\n"


async def test_what_was_read_after_a_checkpoint_is_unknown_after_a_rewind_to_it(project):
    project.write("f", "a\n")
    read, overwrite = call("read_file", path="f"), call("create_file", path="f", content="x", overwrite=True)
    async with project.agent(read, "Read.", read, "Read again.", overwrite) as agent:
        await agent.execute_task("One.")
        project.write("f", "mine\n")
        await agent.execute_task("Two.")
        agent.parts.session.rewind(agent.parts.session.checkpoints[-1])
        await agent.execute_task("Three.")
    assert project.read("f") == b"mine\n"


async def test_a_save_during_approval_stops_every_edit(project):
    async def approve(request):
        project.write("b", "y mine")
        return True

    project.write("a", "x"), project.write("b", "y")
    run = await project.run(edits(("a", "x", "1"), ("b", "y", "2")), mode="ask", approval_callback=approve)
    assert "b changed in the meantime" in run.outputs[0]
    assert (project.read("a"), project.read("b")) == (b"x", b"y mine")
    assert not list(project.root.glob(".pygent-*"))


async def test_many_edits_take_one_approval_and_are_all_or_none(project):
    asked = []

    async def approve(request):
        asked.append("".join(change.diff for change in request.changes))
        return True

    project.write("a", "x\n"), project.write("b", "y\n")
    good = ("a", "x", "1"), ("b", "y", "2"), ("./a", "1", "11")
    run = await project.run(edits(*good, ("b", "nope", "")), edits(*good), mode="ask", approval_callback=approve)
    assert run.outputs[0].startswith("No file was changed: edit 4 of 4 failed.")
    assert asked == ["--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+11\n--- a/b\n+++ b/b\n@@ -1 +1 @@\n-y\n+2\n"]
    assert (project.read("a"), project.read("b")) == (b"11\n", b"2\n")


@contextmanager
def no_room_beyond(size):
    old, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, old[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, old)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("linked", [False, True])
def test_a_full_disk_leaves_every_file_whole(project, tmp_path, linked):
    small, large = project.write("small", "old"), project.write("large", "old")
    if linked:
        os.link(large, tmp_path / "other")
    changes = (
        FileChange(small, "small", b"old", b"new"),
        FileChange(project.root / "made/deep/new", "new", None, b"new"),
        FileChange(large, "large", b"old", b"x" * 100_000),
    )
    with no_room_beyond(50_000), pytest.raises(ToolError, match="large could not be written"):
        Proposal(changes, "").apply()
    assert {path.name: path.read_bytes() for path in project.root.iterdir()} == {"small": b"old", "large": b"old"}


async def test_a_notebook_is_edited_by_the_text_of_its_cells(project):
    def notebook(*source):
        cells = [{"cell_type": "code", "source": source, "outputs": [{"text": ['print("a")\n']}]}]
        return json.dumps({"cells": cells, "metadata": {"by": "\xe9"}}, indent=1).encode()

    project.write("n.ipynb", notebook("# \xe9\n", 'print("a")\n', "x = 1"))
    run = await project.run(
        edit('print("a")\nx = 1', 'print("b")\ny = 2\nx = 1', "n.ipynb"), edit('"cells":', "", "n.ipynb")
    )
    assert run.oks == [True, False]
    assert project.read("n.ipynb") == notebook("# \xe9\n", 'print("b")\n', "y = 2\n", "x = 1")


async def test_moving_and_deleting_touch_only_what_is_named(project):
    project.write("a", "a"), project.write("folder/b", "b")
    os.symlink("folder", "link")
    run = await project.run(
        call("move_file", source="a", destination="folder/b"),
        call("move_file", source="folder", destination="other"),
        call("delete_file", path="folder"),
        call("create_file", path="a/under", content=""),
        call("create_file", path="a", content=""),
        call("delete_file", path="link"),
        call("move_file", source="a", destination="new/place"),
    )
    assert run.oks == [False] * 5 + [True] * 2
    assert (project.read("new/place"), project.read("folder/b"), os.path.lexists("link")) == (b"a", b"b", False)
