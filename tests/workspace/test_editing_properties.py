"""Over generated files and edits: bytes outside the match never change, and a refused edit changes nothing."""

import asyncio
import subprocess
from contextlib import suppress

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pygent import Settings
from pygent.config.text import BinaryError, decode
from pygent.errors import ToolError
from pygent.workspace.changes import Proposal
from pygent.workspace.diff import unified
from pygent.workspace.files import Edit, plan_edits
from pygent.workspace.paths import Workspace
from tests.support.project import require

MARKED = [(encoding, "\ufeff") for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le")]
FORMS = st.sampled_from([("utf-8", ""), ("cp1252", ""), *MARKED])
ENDINGS = st.sampled_from([["\n"], ["\r\n"], ["\n", "\r\n"]])
INDENTS = st.sampled_from(["", "  ", "    ", "\t", "\t\t"])
SPACES = st.sampled_from(["", "", " ", "\t "])
WORDS = st.lists(st.sampled_from(["x = 1", "caf\xe9", "\u201cq\u201d", "it\u2019s", "(a|b)*", "\\n"]), max_size=3)
STRAIGHT = str.maketrans("\u201c\u201d\u2019", '""\'')


def edit(project, before, old, new, replace_all=False):
    """The file's bytes after an edit, and whether it was made."""
    project.write("file", before)
    with suppress(ToolError):
        planned = asyncio.run(
            plan_edits(Workspace(Settings(), lambda _name: True), [Edit("file", old, new, replace_all)])
        )
        Proposal((planned[0][0],), "").apply()
        return project.read("file"), True
    return project.read("file"), False


@st.composite
def documents(draw):
    """Lines as (indent, body, trailing spaces, ending). No two bodies are alike."""
    endings = st.sampled_from(draw(ENDINGS))
    lines = [
        (draw(INDENTS), " ".join([f"<{number}", *draw(WORDS), ">"]), draw(SPACES), draw(endings))
        for number in range(draw(st.integers(1, 6)))
    ]
    return [*lines[:-1], (*lines[-1][:3], draw(st.sampled_from([lines[-1][3], ""])))]


@settings(max_examples=300)
@given(FORMS, documents(), st.data())
def test_a_quote_however_sloppy_changes_only_its_own_lines(project, form, lines, data):
    encoding, mark = form
    first = data.draw(st.integers(0, len(lines) - 1))
    last = data.draw(st.integers(first, len(lines) - 1))
    changed = data.draw(st.integers(first, last))
    extra, trim, straighten = data.draw(st.tuples(st.sampled_from(["", "   "]), st.booleans(), st.booleans()))
    quoted = [
        extra + indent + (body.translate(STRAIGHT) if straighten else body) + ("" if trim else spaces)
        for indent, body, spaces, _ in lines[first : last + 1]
    ]
    wanted = [*quoted]
    wanted[changed - first] = extra + lines[changed][0] + "new"

    before = (mark + "".join(map("".join, lines))).encode(encoding)
    after, made = edit(project, before, "\n".join(quoted), "\n".join(wanted))

    indent, _, spaces, ending = lines[changed]
    outside = spaces if trim and changed == last else ""
    expected = [*lines[:changed], (indent, "new", outside, ending), *lines[changed + 1 :]]
    assert made
    assert after == (mark + "".join(map("".join, expected))).encode(encoding)


SCRAPS = st.text("ab \t\r\n\xe9\u2019'\u4e2d", max_size=6)


@settings(max_examples=250)
@given(FORMS, st.lists(SCRAPS, min_size=3, max_size=3), SCRAPS, st.booleans())
def test_any_edit_keeps_what_lies_around_it_or_changes_nothing(project, form, middle, new, replace_all):
    encoding, mark = form
    head, tail = (mark + "HEAD caf\xe9 \r\n;").encode(encoding), ";\t\n\xe9 TAIL".encode(encoding)
    before = head + "".join(middle).encode(encoding, "ignore") + tail
    after, made = edit(project, before, f"b{middle[1]}".strip(), new, replace_all)
    assert (after.startswith(head) and after.endswith(tail)) if made else after == before


@settings(max_examples=500)
@given(st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"# coding: shift_jis\n"]), st.binary())
def test_any_bytes_come_back_the_same_or_are_called_binary(start, rest):
    with suppress(BinaryError):
        decoded = decode(start + rest)
        assert decoded.encode(decoded.text) == start + rest


TEXTS = st.lists(st.sampled_from(["a\n", "b\r\n", "\n", "c\x0c\u2028\r", *(f"{n}\n" for n in range(9))])).map("".join)


@settings(max_examples=60)
@given(TEXTS, TEXTS, st.sampled_from([1, 150]))
def test_git_makes_the_new_file_from_the_diff(project, old, new, times):
    require("git")
    assume(old != new)
    old, new = ("".join(f"part {n}\n" * (n % 3 == 0) + text for n in range(times)) for text in (old, new))
    project.write("file", old)
    subprocess.run(
        ["git", "apply"], input=unified(old, new, "a/file", "b/file").encode(), check=True, capture_output=True
    )
    assert project.read("file") == new.encode()
