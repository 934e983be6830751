"""Over generated trees: listing agrees with git, and search gives the same with and without rg."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from threading import Event
from unittest.mock import patch

from hypothesis import example, given, settings
from hypothesis import strategies as st

from pygent import Settings
from pygent.workspace import ripgrep
from pygent.workspace.listing import list_files
from pygent.workspace.paths import Workspace
from pygent.workspace.search import Query, matching_lines
from tests.support.project import Project, require

PIECES = ["foo", "Foo", "bar", "\xe9", "12", " ", "\n", "\r\n", "\r", "-x", "a.b", "\u0130t", "it", "\u212a", "k"]
CONTENTS = st.tuples(
    st.lists(st.sampled_from(PIECES), max_size=12).map("".join),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
)
ATOMS = ["foo", "bar", "\xe9", r"\d+", r"\s", r"\b", "^", "$", ".", ".*", "|", "(foo|12)", "(?:bar)?", "o{2}", "-x"]
MORE = [r"a\.b", "[^f]", "(?<=o)", "(?!bar)", r"\A", r"\Z", "(o)+", "it", "k", "(?:Foo|)"]
PATTERNS = st.tuples(st.sampled_from(["", "(?i)"]), *[st.sampled_from(["", *ATOMS, *MORE])] * 3).map("".join)


@settings(max_examples=150)
@given(st.lists(CONTENTS, min_size=5, max_size=5), PATTERNS)
def test_search_gives_the_same_with_and_without_rg(project, contents, pattern):
    require("rg")
    names, expected = ["-", "--help", "a b", "sub/\xe9", "z\nz"], []
    for name, (text, encoding) in zip(names, contents, strict=True):
        text = f"start\n{text.encode(encoding, 'ignore').decode(encoding)}"
        project.write(name, text.encode(encoding))
        lines = enumerate(text.replace("\r\n", "\n").removesuffix("\n").split("\n"), 1)
        expected += [(name, number, line, True) for number, line in lines if re.search(pattern, line)]
    workspace = Workspace(Settings(), lambda _name: True)
    with_rg = list(matching_lines(workspace, names, Query(pattern), Event()))
    with patch.dict(os.environ, PATH=""):
        assert list(matching_lines(workspace, names, Query(pattern), Event())) == with_rg
    if "(?i)" not in pattern:
        assert with_rg == expected


def test_rg_does_rule_files_out(project):
    require("rg")
    for name in "abc":
        project.write(name, f"def {name}_thing\n")
    assert list(ripgrep.candidates(project.root, list("abc"), r"(?<=def )\w?(b_|c_)+", lambda: 30)) == ["b", "c"]
    assert list(ripgrep.candidates(project.root, list("abc"), r"(?i)\bB_THIN\w", lambda: 30)) == ["b"]


PARTS = ["a", "b", "ab", "a.c", "#x", "!x", "x y", "[a]", "B"]
FILES = st.lists(st.lists(st.sampled_from(PARTS), min_size=1, max_size=4).map("/".join), min_size=8, max_size=20)
SETS = ["[ab]", "[!a]*", "a[!x]", "[a-c]b", "[[:upper:]]", "[", "[[]a]", "[*a]"]
GLOBS = [*PARTS, *SETS, "*", "**", "a*", "*.c", "?", r"\#x", r"\!x", r"\[a]", "*a*c", "a ", r"x\ y"]
RULES = st.lists(
    st.tuples(
        st.sampled_from(["", "", "!", "/", "!/"]),
        st.lists(st.sampled_from(GLOBS), min_size=1, max_size=3).map("/".join),
        st.sampled_from(["\n", "\n", "/\n", "\r\n"]),
    ).map("".join),
    max_size=6,
).map("".join)


@settings(max_examples=120)
@example(["a/b/a.c", "ab/a"], "*.c\n!a/\n", "")
@example(["ab/b/a.c", "ab/a"], "ab/**\n!ab/a\n", "")
@example(["a/a", "b"], "", "[/[*a]\n")
@given(FILES, RULES, RULES)
def test_listing_without_git_agrees_with_git(home, names, rules, inner_rules):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder).resolve(), home)
        for name, text in {".gitignore": rules, "a/.gitignore": inner_rules, **dict.fromkeys(names, "")}.items():
            with suppress(OSError):
                project.write(name, text)
        (project.root / "b.c").symlink_to("a")
        workspace = Workspace(Settings(), lambda _name: True)
        workspace.root = project.root
        walked = list_files(workspace)
        project.git("init", "-q", "--template=")
        assert walked == sorted(project.git("ls-files", "-zo", "--exclude-standard").split("\0")[:-1])
        assert walked == list_files(workspace)


def test_links_and_pipes_are_not_opened(project):
    project.write("file", "needle\n")
    os.mkfifo("pipe"), os.symlink("pipe", "link"), os.symlink("file", "twin")
    found = matching_lines(
        Workspace(Settings(), lambda _name: True), ["file", "link", "pipe", "twin"], Query("needle"), Event()
    )
    assert list(found) == [("file", 1, "needle", True)]
