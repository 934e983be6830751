"""A long task in a small window, against a server that misbehaves from a seed."""

import json
import random
import re
from collections import Counter
from dataclasses import replace

import pytest

from pygent import Agent, Settings
from pygent.tools import ToolRisk, tool
from tests.support.wire_server import QUICK, chat, piece, refusal

STEPS, WINDOW, TASK = 300, 8000, "Work through every part, and never touch keep.py."


def malformed(messages):
    """Why a strict provider would refuse a history, if it would."""
    waiting, seen = set(), set()
    if messages[0]["role"] != "system" or messages[1]["role"] != "user" or messages[-1]["role"] == "assistant":
        return "wrong order"
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return "a result answers no call"
            waiting.remove(message["tool_call_id"])
        elif waiting or not (message.get("content") or message.get("tool_calls")):
            return "a call has no result, or a message is empty"
        for call in message.get("tool_calls") or []:
            if not call["id"] or call["id"] in seen or not isinstance(json.loads(call["function"]["arguments"]), dict):
                return "a bad call"
            waiting.add(call["id"])
            seen.add(call["id"])
    return "a call has no result" if waiting else None


class UnrulyModel:
    """Asks for a part until it is sent the result. So if a failed answer's call ran, it would run twice."""

    def __init__(self, seed):
        self.random, self.part, self.streak = random.Random(seed), 0, 0
        self.complaints, self.injected = [], Counter()

    def __call__(self, request):
        if complaint := malformed(request["messages"]):
            self.complaints.append(complaint)
        if (size := len(json.dumps([request["messages"], request.get("tools")])) // 4) > WINDOW:
            self.injected["overflow"] += 1
            return refusal(400, "The request exceeds the available context size.")
        if found := re.match(r"Output of part (\d+)", request["messages"][-1]["content"]):
            self.part = int(found[1]) + 1
        usage = {"prompt_tokens": size, "completion_tokens": 20}
        if self.streak < 2 and self.random.random() < 0.2:
            self.streak += 1
            return self.pick(self.failures(usage) if request.get("tools") else {"500": refusal(500, "Broken.")})
        self.streak = 0
        if not request.get("tools"):
            self.injected["summary"] += 1
            return chat(f"Parts below {self.part} are done.", usage=usage)
        if self.part == STEPS:
            return chat("All done.", usage=usage)
        return self.pick(self.calls(usage))

    def pick(self, answers):
        kind = self.random.choice(list(answers))
        self.injected[kind] += 1
        return answers[kind]

    def failures(self, usage):
        arguments = json.dumps({"part": self.part})
        call, stalled = piece("work", arguments, id="x", index=0), chat("Now", finish=None)
        stalled.pieces.append(60)
        return {
            "429": refusal(429, "Slow down.", Retry_After="0"),
            "500": refusal(500, "Broken."),
            "dropped": chat(call, finish=None, drop=True),
            "ended early": chat(call, finish=None),
            "stalled": stalled,
            "empty": chat(""),
            "not JSON": chat(piece("work", arguments[:-1] + ", oops", id="x", index=0), usage=usage),
            "cut": chat(piece("work", arguments[:-1], id="x", index=0), finish="length", usage=usage),
        }

    def calls(self, usage):
        arguments = json.dumps({"part": self.part})
        written = f'{{"name": "work", "arguments": {arguments}}}'
        forms = {
            "plain": ["Next part. " * 20, piece("work", arguments, id=f"call_{self.part}", index=0)],
            "no index or id": [piece("work", arguments[:3]), piece(None, arguments[3:])],
            "repeated id": [{"reasoning_content": "Hmm. " * 20}, piece("work", arguments, id="x", index=0)],
            "tags": [f"<tool_call>{written}</tool_call>"],
            "bare JSON": [written],
        }
        return {kind: chat(*deltas, usage=usage) for kind, deltas in forms.items()}


@pytest.mark.parametrize(("transport", "seed", "window"), [("direct", 1, None), ("litellm", 2, WINDOW)])
async def test_300_steps_finish_with_no_malformed_request_and_no_call_run_twice(
    project, wire, connect, transport, seed, window
):
    done, wire.otherwise = [], (model := UnrulyModel(seed))

    @tool(risk=ToolRisk.LOW)
    async def work(part: int) -> str:
        """Do one part."""
        done.append(part)
        return f"Output of part {part}.\n" * (10 + part * 37 % 90)

    provider = connect(transport=transport, context_window=window, patience=replace(QUICK, idle_timeout=0.3))
    async with Agent(Settings.load(), provider=provider, tools=[work]) as agent:
        result = await agent.execute_task(TASK)
    assert (result.status, result.text, result.error) == ("finished", "All done.", "")
    assert done == list(range(STEPS))
    assert model.complaints == []
    assert TASK in json.dumps(wire.requests[-1])
    assert {*model.failures({}), *model.calls({}), "summary", *([] if window else ["overflow"])} <= set(model.injected)
