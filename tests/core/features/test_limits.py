import json

from pygent.testing import call
from pygent.tools import ToolRisk, tool

READ = call("read_file", path="a.txt")


async def test_the_step_limit_stops_a_task_but_not_one_that_ends_on_it(project):
    steps = [call("shell", command=f"echo {n}") for n in range(3)]
    stopped = await project.run(*steps, config={"limits": {"max_steps": 2}})
    assert (stopped.result.status, len(stopped.requests), stopped.oks) == ("limit", 2, [True, True])
    assert "--max-steps" in stopped.result.error
    assert (await project.run(*steps, config={"limits": {"max_steps": 4}})).result.status == "finished"


def test_the_cost_limit_stops_a_task_and_says_when_it_cannot_be_enforced(project, server):
    server.steps = [call("list_files", path="./" * n) for n in range(1, 6)]
    flags = ["-p", "Go.", "--json", "--base-url", server.url, "--max-cost", "0.0006", "--model"]
    priced = project.cli(*flags, "openai/gpt-4o")
    assert (priced.returncode, len(server.requests)) == (3, 2)
    unpriced = project.cli(*flags, "openai/unheard-of")
    assert (unpriced.returncode, unpriced.stderr.count("--max-cost cannot be enforced")) == (0, 1)
    assert json.loads(unpriced.stdout.splitlines()[-1])["usage"]["cost"] is None


async def test_a_stuck_model_is_told_at_the_third_call_and_stopped_at_the_eighth(project):
    project.write("a.txt", "same")
    run = await project.run(*[READ] * 20)
    assert ["repeated the same call" in output for output in run.outputs] == [False] * 2 + [True] * 6
    assert run.result.status == "limit"


async def test_a_changed_file_a_new_result_or_a_background_wait_is_not_a_loop(project):
    @tool(risk=ToolRisk.LOW)
    async def background_poll() -> str:
        """Wait."""
        return "Still running."

    counter = iter(range(9))

    @tool(risk=ToolRisk.LOW)
    async def count() -> int:
        """Count."""
        return next(counter)

    steps = [call("background_poll")] * 9 + [call("count")] * 9 + [call("shell", command="echo x >> log")] * 9
    run = await project.run(*steps, tools=[background_poll, count])
    assert (run.result.status, run.oks) == ("finished", [True] * 27)
    assert not any("repeated" in output for output in run.outputs)


async def test_calls_that_alternate_with_nothing_changing_are_stuck_too(project):
    run = await project.run(*[call("read_file", path=name) for name in "ab" * 20])
    assert (run.result.status, len(run.results)) == ("limit", 16)
