import os

import pytest

from pygent.config.folders import project_state
from pygent.context.code import index
from pygent.context.code.store import FILE_NAME
from pygent.testing import call

SOURCES = {
    "a.py": "class Shape:\n    def area(self): ...\nLIMIT = 3\n",
    "a.js": "class Shape {\n  area() {} }\nexport const LIMIT = 3;\n",
    "a.ts": "export interface Shape {\n  area(): number }\nconst LIMIT = 3;\n",
    "a.tsx": "class Shape {\n  area() { return <b /> } }\nconst LIMIT = () => 3;\n",
    "b.jsx": "class Shape {\n  area = () => 1 }\nconst LIMIT = 3;\n",
    "b.ts": "class Shape {\n  private area = () => 1 }\nconst LIMIT = 3;\n",
    "a.go": "package a; type Shape struct{}\nfunc (s *Shape) area() {}\nconst LIMIT = 3\n",
    "a.rs": "struct Shape;\nimpl Shape { fn area() {} }\nconst LIMIT: u8 = 3;\n",
    "A.java": "class Shape {\n  void area() {}\n  int LIMIT = 3; }\n",
    "a.c": "struct Shape { int n; };\nint *area(void) { return 0; }\n#define LIMIT 3\n",
}


def places(output):
    return {line.partition(": ")[0] for line in output.splitlines()}


def find(name):
    return call("find_symbol", name=name)


@pytest.mark.parametrize("thread_bytes", [index.THREAD_BYTES, 0], ids=["thread", "processes"])
async def test_symbols_are_found_in_every_language(project, monkeypatch, thread_bytes):
    monkeypatch.setattr(index, "THREAD_BYTES", thread_bytes)
    for name, text in SOURCES.items():
        project.write(name, text)
    project.write("sqlite3.py", "raise SystemExit('the project was imported')\n")
    run = await project.run(*map(find, ["Shape", "area", "LIMIT", "Shape.area()"]), mode="plan")
    assert places(run.outputs[0]) == {f"{name}:1" for name in SOURCES} | {"a.rs:2"}
    assert places(run.outputs[1]) == {f"{name}:2" for name in SOURCES}
    assert places(run.outputs[2]) == {f"{name}:3" for name in SOURCES}
    assert places(run.outputs[3]) == places(run.outputs[1]) - {"a.c:2"}


async def test_the_index_follows_the_files_and_survives_damage(project):
    path = project.write("a.py", "def one(): ...\n")
    project.write("b.py", "def gone(): ...\n")
    await project.run(find("one"))
    before = path.stat()
    path.write_text("def two(): ...\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    (project.root / "b.py").unlink()
    run = await project.run(find("one"), find("gone"), find("two"), find("TW"))
    assert ["a.py:1" in output or "b.py" in output for output in run.outputs] == [False, False, True, True]
    (project_state(project.root) / FILE_NAME).write_text("damaged" * 999)
    assert "a.py:1" in (await project.run(find("two"))).outputs[0]


async def test_odd_files_do_not_stop_the_index(project):
    project.write("wide.py", "def wanted(): ...\r\n".encode("utf-16"))
    project.write("broken.py", "def wanted(): ...\ndef (((\n")
    project.write("binary.py", b"\0\1\2def wanted(): ...")
    project.write(os.fsdecode(b"caf\xe9.py"), b"# caf\xe9\ndef wanted(): ...\n")
    run = await project.run(
        find("wanted"), *(call("outline", path=name) for name in ("broken.py", "binary.py", "no.py"))
    )
    assert len(places(run.outputs[0])) == 3
    assert "Syntax error near line 2" in run.outputs[1]
    assert run.oks == [True, True, False, False]


async def test_files_that_a_search_would_not_show_are_not_told_of(project):
    project.write(".gitignore", "ignored.py\n")
    for name in ("ignored.py", "private/a.py", "excluded.py", "node_modules/a.py", "shown.py"):
        project.write(name, "import shown\ndef wanted(): ...\n")
    (project.root / "link.py").symlink_to(project.write(project.home / "a.py", "def wanted(): ...\n"))
    config = {"context": {"exclude": ["excluded.py"]}, "permissions": {"deny": ["read(private/**)"]}}
    steps = find("wanted"), call("find_references", name="wanted"), call("repo_map"), call("imports", path="shown.py")
    outputs = (await project.run(*steps, config=config)).outputs
    assert [output.count(".py") for output in outputs] == [1, 1, 1, 0]


async def test_references_leave_out_comments_strings_and_longer_names(project):
    project.write("a.py", "def area(): ...\n# area\nx = 'area'\nareas = 1\ny = f'{area()}'\nz = [x.area]\n")
    assert places((await project.run(call("find_references", name="area"))).outputs[0]) == {
        "a.py:1",
        "a.py:5",
        "a.py:6",
    }


async def test_an_outline_nests(project):
    project.write("a.py", SOURCES["a.py"])
    output = (await project.run(call("outline", path="a.py"))).outputs[0]
    assert output == "1\tclass Shape\n2\t  def area(self): ...\n3\tLIMIT = 3"


@pytest.mark.parametrize(
    ("importer", "text", "imported"),
    [
        ("tests/t.py", "import json\nfrom pkg.calc import add", "src/pkg/calc.py"),
        ("pkg/a/b.py", "from .. import calc", "pkg/calc.py"),
        ("pkg/b.py", "from .calc import *", "pkg/calc/__init__.py"),
        ("web/a.ts", "import {a} from '../lib/calc.js'", "lib/calc.ts"),
        ("a.js", "const a = require('./calc')", "calc/index.js"),
        ("main.go", 'package main\nimport "example.invalid/m/calc"', "calc/add.go"),
        ("src/a/b.rs", "use crate::{calc::add, other};", "src/calc.rs"),
        ("src/lib.rs", "mod calc;", "src/calc/mod.rs"),
        ("src/a/A.java", "import static b.Calc.add;", "src/b/Calc.java"),
        ("src/a.c", '#include "calc.h"', "include/calc.h"),
    ],
)
async def test_imports_are_followed_both_ways(project, importer, text, imported):
    project.write("go.mod", "module example.invalid/m\n")
    project.write("scripts/json.py", "")
    project.write(importer, f"{text}\n")
    project.write(imported, "")
    run = await project.run(call("imports", path=importer), call("imports", path=imported))
    assert run.outputs[0].startswith(f"Imports from the project:\n{imported}\nOther")
    assert run.outputs[1].endswith(f"Imported by:\n{importer}")


async def test_the_map_ranks_by_use_and_by_include_and_keeps_its_budget(project):
    project.write("zcore.py", "class Engine: ...\n")
    for number in range(60):
        project.write(f"m{number}.py", f"from zcore import Engine\ndef job{number}(): ...\n")
    step = call("repo_map", tokens=100)
    output = (await project.run(step)).outputs[0]
    assert output.startswith("zcore.py\n  1 class Engine")
    assert 300 < len(output) <= 400
    assert (await project.run(step, config={"context": {"include": ["m42.py"]}})).outputs[0].startswith("m42.py")
