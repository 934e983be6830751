"""Whole tasks against servers that care whether the start of the conversation changes."""

import json
from itertools import pairwise

import pytest

from pygent import Agent, Settings
from pygent.messages import ToolCall
from pygent.testing import call
from tests.support.vendors import VENDORS, anthropic, openai
from tests.support.wire_server import chat, piece, refusal, sse

READ = call("read_file", path="a.txt")
THINK = object()


def without_cache_marks(value):
    if isinstance(value, dict):
        return {key: without_cache_marks(item) for key, item in value.items() if key != "cache_control"}
    return [without_cache_marks(item) for item in value] if isinstance(value, list) else value


def prompt_of(request):
    """A request as the flat list that a cache compares."""
    items = [request.get("tools"), request.get("system") or request.get("instructions")]
    for item in request.get("messages") or request["input"]:
        content = item.get("content")
        items += [[item["role"], block] for block in content] if isinstance(content, list) else [item]
    return without_cache_marks(items)


def cache_misses(requests):
    prompts = [prompt_of(request) for request in requests]
    return sum(later[: len(earlier)] != earlier for earlier, later in pairwise(prompts))


class Claude:
    """Plays steps, each after a thought, and refuses a thought unless all before it is as it was."""

    def __init__(self, *steps):
        self.steps, self.prefixes, self.refusals, self.thoughts_received = list(steps), {}, 0, []

    def __call__(self, request):
        prompt = prompt_of(request)
        thoughts = [(n, item[1]) for n, item in enumerate(prompt) if n > 1 and isinstance(item, list)]
        thoughts = [(n, block) for n, block in thoughts if block.get("type") == "thinking"]
        if any(self.prefixes[block["signature"]] != prompt[:n] for n, block in thoughts):
            self.refusals += 1
            return refusal(400, "Invalid `signature` in `thinking` block: bound to a different conversation.")
        self.thoughts_received.append(len(thoughts))
        step = self.steps.pop(0) if self.steps and request.get("tools") else "Done."
        events = [{"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 9, "output_tokens": 1}}}]
        for index, part in enumerate([THINK, *(step if isinstance(step, list) else [step])]):
            name = f"n{len(self.thoughts_received)}x{index}"
            if part is THINK:
                block = {"type": "thinking", "thinking": "Hm.", "signature": name}
                start = block | {"thinking": "", "signature": ""}
                deltas = [{"type": "thinking_delta", "thinking": "Hm."}, {"type": "signature_delta", "signature": name}]
                self.prefixes[name] = list(prompt)
            elif isinstance(part, ToolCall):
                block = {"type": "tool_use", "id": name, "name": part.name, "input": part.arguments}
                start = block | {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(part.arguments)}]
            else:
                block, start = {"type": "text", "text": part}, {"type": "text", "text": ""}
                deltas = [{"type": "text_delta", "text": part}]
            prompt.append(["assistant", block])
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        events.append({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 5}})
        return sse(*events, {"type": "message_stop"}, named=True)


def responses(*steps):
    def answer(step, number):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
        if isinstance(step, ToolCall):
            item = {"type": "function_call", "call_id": f"c{number}", "name": step.name}
            item["arguments"] = json.dumps(step.arguments)
        return sse({"type": "response.output_item.done", "item": item}, {"type": "response.completed", "response": {}})

    return [answer(step, number) for number, step in enumerate(steps)]


@pytest.fixture
def run(project, wire):
    project.write("a.txt", "alpha\n" * 600)

    async def run(model, resume=False, **llm):
        llm = {"model": model, "base_url": wire.url, "api_key": "sk-dummy", **llm}
        async with Agent(Settings.load(llm=llm, permissions={"mode": "unrestricted"}), resume=resume) as agent:
            result = await agent.execute_task("Work.")
        assert (result.status, result.error) == ("finished", "")

    return run


def load(name):
    return call("find_tools", query=name)


BACKGROUND = call("shell", command="true", background=True)
FIRST_TASK = [READ, load("delete_file"), BACKGROUND, load("move_file"), READ, "Done."]
SECOND_TASK = [READ, load("web_fetch"), READ, "Done."]


@pytest.mark.parametrize("speak", [anthropic, openai])
async def test_loading_tools_and_resuming_with_new_instructions_never_lose_the_cache(project, wire, run, speak):
    if speak is anthropic:
        wire.otherwise = Claude(*FIRST_TASK, *SECOND_TASK)
    else:
        wire.answers = responses(*FIRST_TASK, *SECOND_TASK)
    await run(VENDORS[speak])
    project.write("AGENTS.md", "Mind the pears.")
    await run(VENDORS[speak], resume=True)
    assert (len(wire.requests), cache_misses(wire.requests)) == (10, 0)
    last = json.dumps(wire.requests[-1])
    assert [last.count(f'"name": "{name}"') for name in ("delete_file", "move_file", "web_fetch")] == [1, 1, 1]
    assert "Mind the pears." in last


async def test_with_chat_completions_only_loading_a_tool_loses_the_cache(project, wire, run):
    steps = enumerate([BACKGROUND, load("delete_file")])
    wire.answers = [chat(piece(step.name, json.dumps(step.arguments), id=f"c{n}", index=0)) for n, step in steps]
    await run("openai/scripted")
    await run("openai/scripted", resume=True)
    assert [cache_misses(pair) for pair in pairwise(wire.requests)] == [0, 1, 0]


async def test_claude_is_never_sent_thinking_whose_prefix_has_changed(project, wire, run, transport):
    interleaved = [READ, THINK, "And again.", READ]
    many_reads = [call("read_file", path="a.txt", offset=n + 1) for n in range(10)]
    wire.otherwise = claude = Claude(interleaved, *FIRST_TASK, *many_reads, "Done.")
    await run(VENDORS[anthropic], transport=transport)
    project.write("AGENTS.md", "Mind the pears.")
    await run(VENDORS[anthropic], resume=True, transport=transport, context_window=12_000)
    assert (claude.refusals, claude.steps) == (0, [])
    assert "Old output" in json.dumps(wire.requests)
    assert claude.thoughts_received[1] == (2 if transport == "direct" else 1)
    assert max(claude.thoughts_received[-3:]) > 0


async def test_a_gateway_that_refuses_anthropics_betas_gets_all_tools_at_the_start(wire, run):
    claude = Claude(load("delete_file"), READ)
    refused = refusal(400, "Unexpected value(s) for the `anthropic-beta` header.")
    wire.otherwise = lambda request: refused if wire.headers[-1]["anthropic-beta"] else claude(request)
    await run(VENDORS[anthropic])
    assert (wire.requests[-1]["tools"][-1]["name"], len(wire.requests), claude.refusals) == ("delete_file", 4, 0)
