import pytest

from pygent.context.code.syntax import new_error
from pygent.testing import call


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("a.py", "if a:\n    b\n", "if a:\nb\n"),
        ("a.py", "def f():\n    return\n", "def f(): ...\nreturn\n"),
        ("a.ts", "let a = 1;\nf(a);\n", "let a = 1;\nf(a;\n"),
        ("a.go", "package a\nfunc f() {}\n", "package a\nfunc f( {}\n"),
        ("a.c", "int a;\nint b = 1;\n", "int a;\nint b = ;\n"),
        ("a.json", '{\n"a": 1}', '{\n"a" 1}'),
        ("a.toml", "a = 1\nb = 2\n", "a = 1\nb = = 2\n"),
    ],
)
def test_only_a_new_error_is_told(name, good, bad):
    assert f"{name}:2" in new_error(name, good.encode(), bad.encode())
    assert new_error(name, bad.encode(), f"\n\n{bad}".encode()) is None
    assert new_error(name, None, good.encode()) is None


async def test_the_error_comes_with_the_edit_which_stands(project):
    run = await project.run(call("create_file", path="a.py", content="x = (1\n"))
    assert run.oks == [True]
    assert "Syntax error at a.py:1" in run.outputs[0]
    assert project.read("a.py") == b"x = (1\n"
