import asyncio
from dataclasses import dataclass
from datetime import date

from pydantic import BaseModel

from pygent.testing import call
from pygent.tools import ReadPath, ToolContext, ToolRisk, tool


def test_the_schema_comes_from_hints_and_docstring():
    @tool
    def greet(title: str, json: int | None = None) -> str:
        """Greet someone.

        Args:
            title: How to address them.
        """
        return title

    assert greet("Dr") == "Dr"
    assert greet.risk is ToolRisk.HIGH
    assert greet.spec["function"] == {
        "name": "greet",
        "description": "Greet someone.",
        "parameters": {
            "type": "object",
            "properties": {
                "title": {"type": "string", "description": "How to address them."},
                "json": {"type": "integer"},
            },
            "required": ["title"],
        },
    }


async def test_methods_of_an_object_are_tools_that_share_its_state(project):
    class Counter:
        total = 0

        @tool
        def add(self, amount: int = 1) -> int:
            self.total += amount
            return self.total

    run = await project.run(call("add", amount="2"), call("add", amount=None), tools=[Counter()])
    assert run.outputs == ["2", "3"]


def test_slips_of_small_models_are_undone():
    @tool
    def write(content: str, lines: list[int], options: dict[str, str]): ...

    given = {"content": {"type": "string", "value": "[1]"}, "lines": "[1, 2]", "options": {"value": "kept"}}
    assert write.validate(given) == {"content": "[1]", "lines": [1, 2], "options": {"value": "kept"}}


async def test_rules_bind_the_paths_inside_a_list_or_a_model(project):
    class Page(BaseModel):
        path: ReadPath
        title: str = "secret/not-a-path"

    @tool(risk=ToolRisk.LOW)
    def look(paths: list[ReadPath] | None = None, pages: tuple[Page, ...] = ()): ...

    steps = [call("look", paths=["a", "secret/a"]), call("look", pages=[{"path": "secret/a"}])]
    steps.append(call("look", paths=["a"], pages=[{"path": "b"}]))
    run = await project.run(*steps, tools=[look], config={"permissions": {"deny": ["read(secret/**)"]}})
    assert run.oks == [False, False, True]


async def test_a_path_in_a_dataclass_is_judged_and_bytes_come_back_as_text(project):
    @dataclass
    class Page:
        path: ReadPath

    @tool(risk=ToolRisk.LOW)
    def look(page: Page):
        return b"caf\xe9"

    steps = [call("look", page={"path": path}) for path in ("secret/a", "a")]
    run = await project.run(*steps, tools=[look], config={"permissions": {"deny": ["read(secret/**)"]}})
    assert (run.oks, run.outputs[1]) == ([False, True], "caf\ufffd")


async def test_positional_parameters_strict_models_and_an_optional_context(project):
    class Visit(BaseModel, strict=True):
        day: date

    def book(visit: Visit, /, context: ToolContext | None = None):
        return [visit.day.year, bool(context)]

    run = await project.run(call("book", visit={"day": "2020-01-02"}), call("book", visit={"day": 3}), tools=[book])
    assert (run.oks, run.outputs[0]) == ([True, False], "[2020, true]")


async def test_a_cancellation_inside_a_tool_fails_only_its_call(project):
    async def race():
        (loser := asyncio.Future()).cancel()
        await loser

    run = await project.run(call("race"), tools=[race])
    assert (run.oks, run.result.status) == ([False], "finished")
