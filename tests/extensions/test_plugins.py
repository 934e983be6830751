import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from pygent.errors import PygentError, UsageError
from pygent.events import Notice
from pygent.extensions import hook
from pygent.testing import call
from pygent.tools import ReadPath, ToolRisk, tool

SHOUT = '''
import os
from pygent.tools import tool
print("loading")
os.system("echo from a program")

@tool(risk="low")
def shout(text: str) -> str:
    """Shout."""
    print("shouting")
    return text.upper()
'''


def plugin(project, name, text):
    return project.write(project.home / f".config/pygent/plugins/{name}.py", text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("import os\nimport no_such_module", "line 2: ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "end the process"),
        ("from pygent.tools import tool\n@tool\ndef shell(): ...", "Two tools"),
        ("from pygent.tools import tool\n@tool(name='a b')\ndef f(): ...", "refuse the tool name"),
        ("from pygent.tools import tool\n@tool\ndef f(x: 'Nope'): ...", "type hints"),
        ("from pygent.extensions import hook\nhook('before_tol')", '"before_tool"'),
    ],
)
async def test_a_broken_plugin_is_named_once_and_the_rest_work(project, text, words):
    plugin(project, "broken", text)
    plugin(project, "good", SHOUT)
    run = await project.run(call("shout", text="a"))
    (notice,) = [event.text for event in run.events if isinstance(event, Notice) and "plugin" in event.text]
    assert ("broken.py" in notice, words in notice, run.outputs) == (True, True, ["A"])


async def test_a_package_with_an_entry_point_is_a_plugin(project, tmp_path, monkeypatch):
    project.write(tmp_path / "loud_package.py", SHOUT)
    project.write(tmp_path / "loud-1.dist-info/METADATA", "Name: loud\nVersion: 1\n")
    project.write(tmp_path / "loud-1.dist-info/entry_points.txt", "[pygent]\nloud = loud_package\n")
    monkeypatch.syspath_prepend(tmp_path)
    async with project.agent() as agent:
        assert agent.parts.tools.get("shout").source == "plugin loud"


async def test_an_untrusted_projects_plugin_is_never_run(project):
    project.write(".pygent/plugins/mark.py", "open('ran', 'w')")
    await project.run()
    assert not (project.root / "ran").exists()


async def test_a_command_that_raises_is_an_error_in_words(project):
    plugin(project, "sums", "from pygent.extensions import command\n@command('half')\ndef half(text): return 1 / 0")
    async with project.agent() as agent:
        with pytest.raises(PygentError, match="/half failed: ZeroDivisionError"):
            await agent.parts.commands["half"].expand("")


def test_prints_stay_out_of_standard_output_and_tools_lists_sources(project, server):
    plugin(project, "loud", SHOUT)
    project.user_config('[tools]\ndisabled = ["delete_*"]\n')
    server.steps = [call("shout", text="a")]
    lines = project.cli("-p", "go", "--json", *server.flags).stdout.splitlines()
    assert [json.loads(line)["type"] for line in lines][-1] == "result"
    rows = {line.split()[0]: line.split()[1:] for line in project.cli("tools").stdout.splitlines()}
    assert (rows["shout"], rows["read_file"]) == (["LOW", "plugin", "loud"], ["LOW", "built-in"])
    assert not {"delete_file", "loading"} & rows.keys()


class Order(BaseModel):
    size: Literal["small", "large"]


@tool(name="tally", risk=ToolRisk.LOW)
class Tally:
    """Add to a total.

    :param step: How much.
    """

    total = 0

    def __call__(self, step: int = Field(1, gt=0)) -> int:
        self.total += step
        return self.total


def order(items: list[Order]):
    """Order things.

    Parameters
    ----------
    items : list
        What to get.
    """
    return items[0].size


async def test_a_class_is_a_tool_with_state_for_each_agent(project):
    for _ in range(2):
        run = await project.run(call("tally"), call("tally", step=2), call("tally", step=0), tools=[Tally])
        assert (run.outputs[:2], run.oks[2]) == (["1", "3"], False)
    (spec,) = [spec["function"] for spec in run.requests[0].tools if spec["function"]["name"] == "tally"]
    assert (spec["description"], spec["parameters"]["properties"]["step"]["description"]) == (
        "Add to a total.",
        "How much.",
    )


async def test_a_plain_function_is_a_high_risk_tool_and_is_counted(project):
    steps = call("order", items=[{"size": "small"}]), call("order", items=[{"size": "vast"}])
    async with project.agent(*steps, tools=[order]) as agent:
        await agent.execute_task("Order.")
        assert "What to get." in json.dumps(agent.parts.tools.get("order").spec)
        table = agent.features.tool_counts.table(counts=True)
    assert ["order", "HIGH", "Agent(tools=...)", "2", "1"] in [line.split() for line in table.splitlines()]


async def test_a_path_parameter_is_judged_by_where_it_leads(project):
    @tool(risk=ToolRisk.LOW)
    def peek(path: ReadPath | None = None):
        return "seen"

    run = await project.run(call("peek"), call("peek", path="a"), call("peek", path="../a"), tools=[peek], mode="ask")
    assert run.oks == [True, True, False]


async def test_an_objects_hooks_are_bound_to_it(project):
    class Listener:
        heard = ""

        @hook("user_message")
        def listen(self, event):
            self.heard = event["text"]

    await project.run(task="Hello.", tools=[listener := Listener()])
    assert listener.heard == "Hello."


@pytest.mark.parametrize("wrong", ["shout", 3, lambda: 1, range])
def test_what_is_no_tool_is_refused(project, wrong):
    with pytest.raises(UsageError):
        project.agent(tools=[wrong])


async def test_a_plugins_objects_and_classes_give_their_methods(project):
    text = """
from functools import partial
from pygent.tools import tool
from pygent.tools.shell import shell

class Named:
    def __init__(self, name): self.name = name
    @tool
    def who(self): return self.name

class Plain:
    @tool
    def what(self): return "plain"

def scale(factor: int, number: int): return factor * number

named, double = Named("pear"), tool(name="double")(partial(scale, 2))
"""
    plugin(project, "objects", text)
    assert (await project.run(call("who"), call("what"), call("double", number="4"))).outputs == ["pear", "plain", "8"]
