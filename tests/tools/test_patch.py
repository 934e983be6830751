import pytest
from hypothesis import given
from hypothesis import strategies as st

from pygent import Agent, Decision, Settings
from pygent.testing import ScriptedProvider, call
from pygent.workspace import patches
from tests.support.undo import history, tree
from tests.support.wire_server import refusal, sse


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])


def apply(*lines):
    return call("apply_patch", input=patch(*lines))


UPDATE = ("*** Update File: a.py", "@@", "-x = 1", "+x = 2")
EVERYTHING = apply(
    *UPDATE,
    *("*** Add File: new/b.py", "+b", "+"),
    "*** Delete File: old.py",
    *("*** Update File: run.sh", "*** Move to: bin/run.sh", "@@", "-echo a", "+echo b"),
)


@pytest.fixture
def files(project):
    project.write("a.py", "x = 1\n")
    project.write("old.py", "old\n")
    project.write("run.sh", "echo a\n").chmod(0o755)
    return project


async def test_one_patch_adds_changes_moves_and_deletes_and_undo_restores_all(files):
    before = tree(files.root)
    run = await files.run(EVERYTHING, mode="edits")
    assert run.result.files_changed == ["a.py", "bin/run.sh", "new/b.py", "old.py", "run.sh"]
    after = {name: value for name, value in tree(files.root).items() if value[1] is not None}
    assert {name: data for name, (_, data) in after.items()} == {
        "a.py": b"x = 2\n",
        "new/b.py": b"b\n\n",
        "bin/run.sh": b"echo b\n",
    }
    assert after["bin/run.sh"][0] == before["run.sh"][0]
    history(files).undo()
    assert tree(files.root) == before


@pytest.mark.parametrize(
    ("last", "words"),
    [
        (("*** Update File: run.sh", "-echo z", "+y"), "run.sh: These lines are not there"),
        (("*** Update File: run.sh", "@@ def gone():", "-echo a"), "after @@ is not there"),
        (("*** Delete File: gone.py",), "does not exist"),
        (("*** Update File: old.py",), "changes nothing"),
        (("*** Update File: run.sh", "*** Move to: old.py"), "old.py exists"),
        (("*** Add File: b.py", "no plus"), "Line 7"),
        (("*** Delete File: link",), "symlink"),
    ],
)
async def test_a_patch_with_one_bad_part_changes_nothing(files, last, words):
    (files.root / "link").symlink_to("old.py")
    before = tree(files.root)
    run = await files.run(apply(*UPDATE, *last))
    assert words in run.outputs[0]
    assert tree(files.root) == before


async def test_a_save_during_the_approval_rolls_back_deletions_too(files):
    async def save_then_approve(request):
        assert "--- a/old.py\n+++ /dev/null" in request.diff
        files.write("run.sh", "mine\n")
        return True

    run = await files.run(EVERYTHING, mode="ask", approval_callback=save_then_approve)
    assert (run.oks, sorted(tree(files.root))) == ([False], ["a.py", "old.py", "run.sh"])


async def test_a_rejected_deletion_keeps_the_file(files):
    async def keep_old(_request):
        return Decision(True, contents={"old.py": b"old\n"})

    await files.run(apply(*UPDATE, "*** Delete File: old.py"), mode="ask", approval_callback=keep_old)
    assert (files.read("a.py"), files.read("old.py")) == (b"x = 2\n", b"old\n")


@pytest.mark.parametrize("section", [("*** Delete File: .env",), ("*** Update File: a.py", "*** Move to: ../a.py")])
async def test_each_path_of_a_patch_passes_the_gate(files, section):
    files.write(".env", "A=1\n")
    assert (await files.run(apply(*section), mode="edits")).results[0].refused


@pytest.mark.parametrize(
    ("before", "lines", "after"),
    [
        (b"a\r\nb  \r\nc", (" b", "+new", " c"), b"a\r\nb  \r\nnew\r\nc"),
        (b"a\nb", ("-b", "+c", "+d"), b"a\nc\nd"),
        (b"\xef\xbb\xbfa\n", ("-a", "+b"), b"\xef\xbb\xbfb\n"),
        (b"caf\xe9\nb\n", (" café", "-b", "+é"), b"caf\xe9\n\xe9\n"),
        ("\u201ca\u201d\nb\n".encode(), (' "a"', "-b"), "\u201ca\u201d\n".encode()),
        (b"def f():\n  x\ndef g():\n  x\n", ("@@ def g():", "-  x", "+  y"), b"def f():\n  x\ndef g():\n  y\n"),
        (b"A\n f\n  x\nB\n f\n  x\n", ("@@ B", "@@  f", "-  x"), b"A\n f\n  x\nB\n f\n"),
        (b"x\ny\nx\n", ("-x", "+z", "*** End of File"), b"x\ny\nz\n"),
        (b"x\nx\n", ("@@", "-x", "+1", "@@", "-x", "+2"), b"1\n2\n"),
        (b"a\n", ("@@", "+b", ""), b"a\nb\n"),
        (b"a\n\nb\n", ("@@ -1,3 +1,3 @@", " a", "", "-b", "+c"), b"a\n\nc\n"),
        (b"", ("+a",), b"a\n"),
    ],
)
async def test_a_patch_changes_only_its_own_lines(project, before, lines, after):
    project.write("f", before)
    run = await project.run(apply("*** Update File: f", *lines))
    assert project.read("f") == after, run.outputs


@given(st.lists(st.sampled_from(["\n", "\r\n"]), min_size=1, max_size=8), st.data())
def test_lines_that_a_chunk_does_not_remove_keep_their_endings(endings, data):
    lines = [f"line {number}{ending}" for number, ending in enumerate(endings)]
    gone = data.draw(st.integers(0, len(lines) - 1))
    [file] = patches.parse(patch("*** Update File: f", f"-line {gone}"))
    assert patches.apply_chunks("".join(lines), file.chunks) == "".join(lines[:gone] + lines[gone + 1 :])


@pytest.mark.parametrize(
    "command",
    [
        f"cd sub && apply_patch <<'EOF'\n{patch(*UPDATE)}EOF\n",
        ["bash", "-lc", f"cd sub && applypatch <<E\n{patch(*UPDATE)}E"],
    ],
)
async def test_a_patch_in_a_shell_line_is_an_edit_and_not_a_command(project, command):
    project.write("sub/a.py", "x = 1\n")
    await project.run(call("shell", command=command), mode="edits")
    assert project.read("sub/a.py") == b"x = 2\n"


async def test_only_models_that_were_trained_on_patches_are_offered_them(project):
    async def offered(agent, model):
        agent.parts.provider.model = model
        await agent.execute_task("Hello.")
        names = [tool["function"]["name"] for tool in agent.parts.provider.requests[-1].tools]
        return [name for name in names if name in ("apply_patch", "edit_file")]

    async with Agent(Settings.load(), provider=ScriptedProvider()) as agent:
        assert await offered(agent, "openai/gpt-6.2-sol") == ["apply_patch"]
        assert await offered(agent, "anthropic/claude-sonnet-5-5") == ["apply_patch", "edit_file"]
        assert await offered(agent, "openai/gpt-6.2-sol") == ["apply_patch", "edit_file"]
    for model in ("openai/gpt-4o", "ollama_chat/gpt-oss:20b"):
        async with Agent(Settings.load(), provider=ScriptedProvider()) as agent:
            assert await offered(agent, model) == ["edit_file"]


async def test_on_the_responses_api_a_patch_is_free_form(project, wire):
    project.write("a.py", "x = 1\n")
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-x = 1\n+x = 2\n*** End Patch"
    item = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "call_1", "name": "apply_patch", "input": patch}
    closing = {"type": "response.completed", "response": {"status": "completed", "output": [item], "usage": {}}}
    wire.answers = [sse({"type": "response.output_item.done", "output_index": 0, "item": item}, closing, named=True)]
    wire.otherwise = lambda _: refusal(401, "That is all.")
    llm = {"model": "openai/responses/gpt-6.2-sol", "base_url": wire.url, "api_key": "dummy"}
    async with Agent(Settings.load(project.root, llm=llm, permissions={"mode": "edits"})) as agent:
        await agent.execute_task("Change it.")
    assert project.read("a.py") == b"x = 2\n"
    assert [tool["name"] for tool in wire.requests[0]["tools"] if tool["type"] == "custom"] == ["apply_patch"]
    sent, result = wire.requests[1]["input"][-2:]
    assert (sent["input"], result["type"]) == (patch, "custom_tool_call_output")


@pytest.mark.parametrize(
    "config",
    [
        {"hooks": [{"event": "before_tool", "match": "edit_file|create_file", "command": "exit 2"}]},
        {"permissions": {"deny": ["tool(create_file)"]}},
        {"tools": {"disabled": ["delete_file"]}},
    ],
)
async def test_it_is_no_way_past_settings_that_name_only_the_other_file_tools(project, config):
    run = await project.run(
        call("apply_patch", input="*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"), config=config
    )
    assert ("There is no tool" in run.outputs[0], (project.root / "a").exists()) == (True, False)
