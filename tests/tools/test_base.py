from pygent.testing import call
from pygent.tools import ToolRisk, tool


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
