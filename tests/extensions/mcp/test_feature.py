import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from pygent.errors import UsageError
from pygent.events import Notice
from pygent.extensions.mcp.check import check_servers
from pygent.testing import call
from tests.support.project import until
from tests.support.server import HttpError

SCRIPT = str(Path(__file__).parents[2] / "support" / "mcp_server.py")
KITCHEN = {"command": sys.executable, "args": [SCRIPT]}


def servers(**entries):
    return {"mcp": {"servers": entries}}


def notices(run):
    return [event.text for event in run.events if isinstance(event, Notice)]


async def test_tools_resources_and_prompts_over_stdio(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-servers")
    steps = [
        call("kitchen__weigh", grams=5),
        call("kitchen__weigh", grams="lots"),
        call("kitchen__variable", name="OVEN"),
        call("kitchen__variable", name="OPENAI_API_KEY"),
        call("kitchen__list_resources"),
        call("kitchen__read_resource", uri="kitchen://recipes/egg"),
        call("kitchen__pid"),
    ]
    async with project.agent(*steps, config=servers(kitchen=KITCHEN | {"env": {"OVEN": "hot"}})) as agent:
        await agent.execute_task("Cook.")
        results = [message for message in agent.parts.session.messages if message.role == "tool"]
        assert [result.ok for result in results] == [True, False, True, True, True, True, True]
        weight, _, oven, key, listing, recipe, pid = (result.text for result in results)
        assert (weight, oven, key, recipe) == ("5 g", "hot", "unset", "Boil the egg.")
        assert "kitchen://menu" in listing
        assert "kitchen://recipes/{dish}" in listing
        assert {result.risk.name for result in results} == {"HIGH"}

        cook = agent.parts.commands["kitchen:cook"]
        assert await cook.expand('"pea soup" my aunt') == "Cook pea soup like my aunt."
        with pytest.raises(UsageError, match="needs: style"):
            await cook.expand("soup")
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)


@pytest.mark.parametrize(("transport", "path"), [("streamable-http", "mcp"), ("sse", "sse")])
async def test_a_server_at_a_url_gets_its_headers_and_may_go_away(project, transport, path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    def end_it(_request):
        process.kill()
        process.wait()
        return call("web__weigh", grams=1)

    process = subprocess.Popen([sys.executable, SCRIPT, transport, str(port)], stderr=subprocess.DEVNULL)
    try:
        await until(listening, 90)
        config = servers(web={"url": f"http://127.0.0.1:{port}/{path}", "headers": {"X-Team": "blue"}})
        run = await project.run(call("web__header", name="x-team"), end_it, config=config)
    finally:
        process.kill()
        process.wait()
    assert (run.outputs[0], run.oks, run.result.status) == ("blue", [True, False], "finished")
    assert "no answer" not in run.outputs[1]
    assert len([text for text in notices(run) if "server web" in text]) == 1


async def test_a_hundred_paged_tools_cost_one_line_until_they_are_found(project):
    def use_it(request):
        return call(request.tools[-1]["function"]["name"])

    config = servers(shelves=KITCHEN | {"args": [SCRIPT, "paged"]})
    run = await project.run(call("find_tools", query="jar99"), use_it, config=config)
    first, second = run.requests[:2]
    assert run.outputs[1] == "shelf.99"
    assert first.messages[0] == second.messages[0]
    assert first.messages[0].text.count("shelves") == 1
    assert "shelf." not in first.messages[0].text + json.dumps(first.tools)
    assert len(second.tools) == len(first.tools) + 1


async def test_a_server_that_dies_is_named_once_and_started_again(project):
    steps = call("kitchen__die"), call("kitchen__weigh", grams=1), call("kitchen__die")
    run = await project.run(*steps, config=servers(kitchen=KITCHEN))
    assert run.oks == [False, True, False]
    assert "out of flour" in run.outputs[0]
    assert len([text for text in notices(run) if "kitchen" in text]) == 1


async def test_a_call_that_hangs_times_out_and_the_server_lives_on(project):
    async with project.agent(call("kitchen__hang"), config=servers(kitchen=KITCHEN)) as agent:
        await agent.features.mcp.settle()
        agent.parts.settings.mcp.servers["kitchen"].timeout = 0.2
        await agent.execute_task("Wait.")
        agent.parts.settings.mcp.servers["kitchen"].timeout = 60
        assert agent.features.mcp.servers[0].status.startswith("ready")
        agent.parts.provider.steps.append(call("kitchen__pid"))
        await agent.execute_task("Again.")
        hung, after = (message for message in agent.parts.session.messages if message.role == "tool")
    assert ("no answer in 0.2 s" in hung.text, after.ok) == (True, True)


async def test_each_broken_server_says_what_is_wrong(project, server):
    server.steps = [HttpError(401, "No.")] * 3
    broken = {
        "missing": ({"command": "no-such-program"}, "no program"),
        "mute": ({"command": "sleep", "args": ["600"], "timeout": 0.3}, "no answer in 0.3 s"),
        "crash": ({"command": "sh", "args": ["-c", "echo bad token >&2"]}, "bad token"),
        "empty": ({}, "needs a `command` or a `url`"),
        "locked": ({"url": f"{server.url}/chat/completions"}, "401"),
        "wrong": ({"url": f"{server.url}/nothing"}, "Not Found"),
    }
    agent = project.agent(config=servers(**{name: entry for name, (entry, _) in broken.items()}))
    outcomes = await check_servers(agent.parts.settings)
    assert len(outcomes) == len(broken)
    for name, works, status in outcomes:
        assert not works
        assert broken[name][1] in status


async def test_the_first_request_does_not_wait_for_a_server(project):
    async with project.agent(config=servers(mute={"command": "sleep", "args": ["600"], "timeout": 600})) as agent:
        assert (await agent.execute_task("Hello.")).status == "finished"
        assert agent.features.mcp.servers[0].status == "starting"


def test_headless_names_failed_servers_before_it_exits(project, server):
    project.user_config('[mcp.servers.gone]\ncommand = "no-such-program"\n[mcp.servers.crash]\ncommand = "false"\n')
    done = project.cli("-p", "hello", *server.flags)
    assert (done.returncode, done.stdout) == (0, "Done.\n")
    assert (done.stderr.count("server gone"), done.stderr.count("server crash")) == (1, 1)
