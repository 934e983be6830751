import pytest
from hypothesis import given
from hypothesis import strategies as st

from pygent.core.providers import Request, from_openai, to_openai
from pygent.core.providers.text_calls import read_text_calls, tools_in_prompt
from pygent.errors import UsageError
from pygent.messages import AssistantMessage, Image, SystemMessage, ToolCall, ToolMessage, UserMessage

SCHEMA = {"properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}}
TOOLS = [{"function": {"name": "read", "parameters": SCHEMA}}]
JSON = '{"name": "read", "arguments": {"path": "1", "limit": 2}}'
TAGGED = f"<tool_call>\n{JSON}\n</tool_call>"
XML = "<function=read>\n<parameter=path>\n1\n</parameter>\n<parameter=limit>\n2\n</parameter>\n</function>"


@pytest.mark.parametrize(
    ("text", "words", "count"),
    [
        (TAGGED, "", 1),
        (f"I will read `1`.\n{TAGGED}\n{TAGGED}\n", "I will read `1`.", 2),
        (f"<tool_call>[{JSON}, {JSON}]</tool_call>", "", 2),
        (f"<tool_call>{JSON}", "", 1),
        (f"<tool_call>{XML}</tool_call>", "", 1),
        (f" {JSON}\n", "", 1),
        (f"```json\n{JSON}\n```", "", 1),
        (JSON.replace("arguments", "parameters"), "", 1),
        (f"[TOOL_CALLS][{JSON}]", "", 1),
    ],
)
def test_a_call_written_as_text_is_understood(text, words, count):
    assert read_text_calls(text, TOOLS) == (words, [ToolCall("", "read", {"path": "1", "limit": 2})] * count)


@pytest.mark.parametrize(
    "text",
    [
        f"A model may write {TAGGED} to call a tool.",
        f"{TAGGED} is how a call looks.",
        f"For example:\n{TAGGED}",
        f"The format:\n```\n{TAGGED}\n```",
        f"The format is `{TAGGED}`",
        f"Send {JSON}",
        "Models use the tag <tool_call>",
        '{"name": "left-pad", "arguments": {}}',
        '{"name": "read", "version": "1.0"}',
        "[]",
        "[" * 5000,
    ],
    ids=range(11),
)
def test_talk_about_a_call_is_not_one(text):
    assert read_text_calls(text, TOOLS) == (text, [])


def test_broken_json_in_tags_goes_back_as_a_fault():
    (call,) = read_text_calls('<tool_call>{"name": "read", "arguments": {"path": oops}}</tool_call>', TOOLS)[1]
    assert "not valid JSON" in call.fault


@given(st.lists(st.sampled_from(["<tool_call>", "</tool_call>", "`", "```\n", '"', "{", "x", "\n"])).map("".join))
def test_a_call_that_pygent_writes_as_text_reads_back_whatever_it_holds(content):
    call = ToolCall("", "read", {"path": content})
    (written,) = tools_in_prompt(Request([AssistantMessage("Now.", (call, call))])).messages
    assert read_text_calls(written.text, TOOLS) == ("Now.", [call, call])


@pytest.mark.parametrize(
    "message",
    [
        SystemMessage("Be brief."),
        UserMessage("Look.", (Image("image/png", "aGk="),)),
        AssistantMessage("Reading.", (ToolCall("x", "read", {"path": "é"}),)),
        ToolMessage("x", "", "", images=(Image("image/jpeg", "aGk="),)),
    ],
)
def test_messages_go_to_openais_format_and_back(message):
    assert from_openai(to_openai(message)) == message


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ({"role": "robot"}, "Unknown role"),
        ({"role": "tool", "content": "x"}, "tool_call_id"),
        ({"role": "user", "content": 5}, "not a message"),
        ({"role": "user", "content": [{"type": "input_audio"}]}, "input_audio"),
        ({"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]}, "inline"),
    ],
)
def test_a_message_that_cannot_be_used_says_why(message, words):
    with pytest.raises(UsageError, match=words):
        from_openai(message)
