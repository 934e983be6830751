import base64
import json
import os

import pytest

from pygent.testing import ScriptedProvider, call

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


async def read(project, content, name="f", **arguments):
    project.write(name, content)
    return (await project.run(call("read_file", path=name, **arguments))).outputs[0]


@pytest.mark.parametrize(
    ("content", "arguments", "expected"),
    [
        (b"a\r\n\nb\x0cc", {}, "1\ta\n2\t\n3\tb\x0cc"),
        (b"a\rb\r", {}, "1\ta\n2\tb"),
        ("caf\xe9\n".encode("utf-16"), {}, "1\tcaf\xe9"),
        (b"caf\xe9\n", {"offset": 0}, "1\tcaf\xe9"),
        (b"", {}, "[The file is empty.]"),
        (b"a\nb\nc\nd", {"offset": 2, "limit": 2}, "2\tb\n3\tc\n[The file has 4 lines. Continue with offset=4.]"),
        (b"a\nb\n", {"offset": 2, "limit": 1}, "2\tb"),
        (b"a\nb\n", {"offset": 9}, "[The file has 2 lines, so none is at offset 9.]"),
        (b"\x1f\x8b\0\0\1", {}, "f is a binary file (gzip data) of 5 bytes. Look into it with a command."),
    ],
)
async def test_pages(project, content, arguments, expected):
    assert await read(project, content, **arguments) == expected


async def test_a_huge_file_is_paged_by_lines_and_a_huge_line_by_columns(project):
    project.write("f", "line\n" * 4_000_000 + "x" * 16_000_000 + "END\nlast\n")
    run = await project.run(
        call("read_file", path="f", limit=1),
        call("read_file", path="f", offset=4_000_001),
        call("read_file", path="f", offset=4_000_001, limit=1, column=16_000_000),
        call("edit_file", path="f", old_string="END", new_string=""),
    )
    assert run.outputs[0] == "1\tline\n[The file has 36,000,009 bytes. Continue with offset=2.]"
    assert run.outputs[1].endswith("x [The line continues: offset=4000001, limit=1, column=2001.]\n4000002\tlast")
    assert run.outputs[2].startswith("4000001\txEND\n")
    assert "the limit for editing" in run.outputs[3]


async def test_what_is_no_file_is_named_at_once(project):
    os.mkfifo("pipe"), os.mkdir("folder")
    run = await project.run(*(call("read_file", path=path) for path in ("pipe", "/dev/null", "folder")))
    for output, words in zip(run.outputs, ("a pipe", "a device", "list_files"), strict=True):
        assert words in output


@pytest.mark.parametrize(
    ("path", "real"),
    [("VERSIONS/VERSION.txt", "VERSION.txt"), ("/no/such/calc.py", "src/calc.py"), ("src\\Calk.py", "src/calc.py")],
)
async def test_a_path_that_is_nearly_right_names_the_real_one(project, path, real):
    for name in ("VERSION.txt", "src/calc.py", "docs/index.md"):
        project.write(name, "x")
    run = await project.run(call("read_file", path=path), call("edit_file", path=path, old_string="x", new_string=""))
    assert run.outputs == [f"{path} does not exist. Closest: {real}"] * 2


async def test_a_notebook_is_shown_as_cells(project):
    outputs = [{"data": {"image/png": "AAAA", "text/plain": ["<Figure>"]}}, {"traceback": ["\x1b[31mOops\x1b[0m"]}]
    cells = [
        {"cell_type": "markdown", "source": "# T"},
        {"cell_type": "code", "source": ["a\n", "b"], "outputs": outputs},
    ]
    lines = (await read(project, json.dumps({"cells": cells}), "n.ipynb")).split("\n")
    assert [line.partition("\t")[2] for line in lines] == [
        *("[Cell 1: markdown]", "# T", "[Cell 2: code]", "a", "b"),
        *("[Output; image/png left out]", "<Figure>", "[Output]", "Oops"),
    ]
    assert await read(project, "{broken", "n.ipynb") == "1\t{broken"


async def test_an_image_continuesly_to_a_model_that_takes_it(project, monkeypatch):
    assert "takes no images" in await read(project, PNG)
    monkeypatch.setattr(ScriptedProvider, "takes_images", True)
    [image] = (await project.run(call("read_file", path="f"))).requests[1].messages[-1].images
    assert (image.media_type, base64.b64decode(image.data)) == ("image/png", PNG)
    assert "smaller copy" in await read(project, PNG + bytes(4_000_000))
