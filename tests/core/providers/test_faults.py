"""What real servers do wrong, on both transports."""

import json
import time
from dataclasses import replace
from email.utils import formatdate
from functools import partial

import pytest

from pygent import Agent, Settings
from pygent.core.providers import ProviderError, Request
from pygent.core.providers.endpoints import Endpoint
from pygent.core.providers.failures import error_from_response
from pygent.errors import ContextOverflowError, UsageError
from pygent.events import Notice, Waiting
from pygent.messages import AssistantMessage, Image, ToolCall, ToolMessage, UserMessage
from tests.support.wire_server import QUICK, Answer, chat, piece, refusal, sse, whole

HELLO = [UserMessage("hello")]
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object", "properties": {}}}}]
A, B = '{"path": "a"}', '{"path": "b"}'
PICTURE = Image("image/png", "aGk=")


@pytest.fixture
def model(connect, transport):
    return partial(connect, transport=transport)


async def ask(provider, messages=HELLO):
    *events, reply = [item async for item in provider.stream(Request(messages, TOOLS))]
    return reply, [event for event in events if isinstance(event, Waiting | Notice)]


LOOSE_CALLS = {
    "no index": [piece("read", A[:4], id="x"), piece(None, A[4:]), piece("read", B, id="y")],
    "no index or id": [piece("read", A), piece("read"), piece(None, B)],
    "empty ids": [piece("read", A, id="", index=0), piece("read", B, id="", index=1)],
    "repeated id": [piece("read", A, id="x", index=0), piece("read", B, id="x", index=1)],
    "repeated id and index": [piece("read", A, id="x", index=0), piece("read", B, id="x", index=0)],
    "interleaved": [piece("read", index=0), piece("read", index=1), piece(None, A, index=0), piece(None, B, index=1)],
    "name each time": [piece("read", text, id="x", index=0) for text in (A[:3], A[3:], "")]
    + [piece("read", B, index=1)],
}


@pytest.mark.parametrize("deltas", LOOSE_CALLS.values(), ids=LOOSE_CALLS)
async def test_loosely_streamed_calls_each_get_an_id_of_their_own(model, wire, deltas):
    wire.answers = [chat(*deltas)]
    calls = (await ask(model()))[0].tool_calls
    assert [(call.name, call.arguments) for call in calls] == [("read", {"path": "a"}), ("read", {"path": "b"})]
    assert len({call.id for call in calls} - {""}) == 2


async def test_empty_arguments_are_none_and_an_id_from_the_history_is_not_used_again(model, wire):
    wire.answers = [chat(piece("read", id="call_0", index=0))]
    history = [*HELLO, AssistantMessage("", (ToolCall("call_0", "read"),)), ToolMessage("call_0", "read", "")]
    (call,) = (await ask(model(), history))[0].tool_calls
    assert (call.arguments, call.fault) == ({}, "")
    assert call.id != "call_0"


@pytest.mark.parametrize(
    ("arguments", "finish", "fault"),
    [
        ('{"a": oops', "stop", "not valid JSON"),
        ("[1]", "stop", "object"),
        ('{"a": "h', "length", "limit"),
        ("", "length", "limit"),
    ],
)
async def test_unreadable_arguments_make_a_call_that_cannot_run(model, wire, arguments, finish, fault):
    wire.answers = [chat(piece("read", arguments, id="x", index=0), finish=finish)]
    (call,) = (await ask(model()))[0].tool_calls
    assert call.arguments == {}
    assert fault in call.fault


PASSING = {
    "dropped": chat("Half", piece("read", A, id="x", index=0), finish=None, drop=True),
    "ended early": chat("Half", piece("read", A, id="x", index=0), finish=None),
    "ended in an error": chat("Half", piece("read", A, id="x", index=0), finish="error"),
    "no body": Answer([]),
    "empty reply": chat(" "),
    "garbage": Answer(['data: {"choices": [\n\n']),
    "error in the stream": sse({"error": {"message": "Overloaded.", "code": 503}}),
    **{str(status): refusal(status, "Not now.") for status in (408, 429, 500, 502, 503, 529)},
}


@pytest.mark.parametrize("fault", PASSING.values(), ids=PASSING)
async def test_a_passing_fault_is_retried_and_leaves_nothing_in_the_reply(model, wire, fault):
    wire.answers = [fault, chat("Whole.")]
    reply, waits = await ask(model())
    assert (reply.text, reply.tool_calls, len(waits), len(wire.requests)) == ("Whole.", (), 1, 2)


async def test_each_kind_of_fault_has_its_own_count_of_retries(model, wire):
    wire.answers = [refusal(429, "Not now.")] * 3 + [chat("")] * 9
    with pytest.raises(ProviderError, match="empty reply"):
        await ask(model())
    assert len(wire.requests) == 7


async def test_silence_is_a_stall_only_after_the_first_token(model, wire):
    slow, stalled = chat({"role": "assistant"}, "Slow."), chat("Half", finish=None)
    slow.pieces.insert(1, 1.2)
    stalled.pieces.append(60)
    wire.answers = [stalled, slow]
    reply, (wait,) = await ask(model(patience=replace(QUICK, idle_timeout=0.4)))
    assert reply.text == "Slow."
    assert "sent nothing" in wait.reason


async def test_waits_double_and_end_but_follow_retry_after(model, wire):
    wire.answers = [refusal(429, "Slow down.", Retry_After="0.03")] + [refusal(500, "Broken.")] * 3
    stream = model(patience=replace(QUICK, max_retries=3, base_delay=0.02)).stream(Request(HELLO))
    waits = [(await anext(stream)).seconds for _ in range(3)]
    assert waits[0] == 0.03 < waits[1] < waits[2]
    with pytest.raises(ProviderError, match=r"HTTP 500: Broken\. Gave up after 4 tries"):
        await anext(stream)


async def test_an_hours_wait_is_reported_and_not_sat_out(model, wire):
    wire.answers = [refusal(429, "Daily limit.", Retry_After=formatdate(time.time() + 3600, usegmt=True))]
    with pytest.raises(ProviderError, match=r"Try again in 3\d\d\d s"):
        await ask(model())


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (refusal(401, "Incorrect key sk-dummy."), r"Incorrect key \*\*\*\. Set OPENAI_API_KEY"),
        (refusal(404, "No such model."), "No such model. Check --model"),
        (refusal(400, "Bad\nrequest."), "HTTP 400: Bad request.$"),
        (whole({"error": {"message": "Pay.", "code": "insufficient_quota"}}, 429), "out of credit"),
        (chat(finish="length"), "llm.max_tokens"),
        (chat(finish="content_filter"), "content filter"),
    ],
)
async def test_a_lasting_fault_makes_one_request_and_the_next_one_works(model, wire, answer, words):
    wire.answers, provider = [answer], model()
    with pytest.raises(ProviderError, match=words):
        await ask(provider)
    assert len(wire.requests) == 1
    assert (await ask(provider))[0].text == "Done."


async def test_an_unreachable_server_is_one_line(model):
    with pytest.raises(ProviderError, match=r"^Cannot reach http://127.0.0.1:1/v1\. [^\n]*$"):
        await ask(model(base_url="http://127.0.0.1:1/v1"))


async def test_an_error_does_not_show_the_password_in_an_address(connect):
    with pytest.raises(ProviderError, match=r"^Cannot reach http://127.0.0.1:1/v1\."):
        await ask(connect(base_url="http://me:secret@127.0.0.1:1/v1?key=secret"))


async def test_an_overflow_teaches_the_window(model, wire):
    wire.answers, provider = (
        [refusal(400, "This model's maximum context length is 8192 tokens. You sent 9000.")],
        model(),
    )
    with pytest.raises(ContextOverflowError) as caught:
        await ask(provider)
    assert caught.value.window == provider.context_window == 8192


async def test_a_message_that_the_server_finds_too_large_is_never_sent_again(project, model, wire):
    wire.answers = [refusal(400, "This model's maximum context length is 8192 tokens.")]
    async with Agent(Settings.load(), provider=model()) as agent:
        assert "Save the text to a file" in (await agent.execute_task("plum " * 20_000)).error
    async with Agent(Settings.load(), provider=model(), resume=True) as agent:
        assert (await agent.execute_task("Hello.")).status == "finished"
    assert ["plum" in str(request) for request in wire.requests] == [True, False]


@pytest.mark.parametrize(
    ("body", "window"),
    [
        ("prompt is too long: 210000 tokens > 200000 maximum", 200_000),
        ("input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000", 200_000),
        ("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", 1_048_576),
        ('{"message": "the request exceeds the available context size", "n_prompt_tokens": 5000, "n_ctx": 4096}', 4096),
        ("the model is loaded with context length of only 4096 tokens", 4096),
        ("Prompt contains 40000 tokens, too large for model with 32768 maximum context length", None),
        ("Your input exceeds the context window of this model.", None),
    ],
)
def test_each_servers_wording_is_an_overflow(body, window):
    error = error_from_response(Endpoint("openai/scripted", "openai"), 400, body)
    assert (type(error), error.window) == (ContextOverflowError, window)


async def test_line_separators_and_lone_surrogates_pass(model, wire):
    wire.answers = [chat("a\u2028b\x85c")]
    assert (await ask(model(), [UserMessage("bad \udcff byte")]))[0].text == "a\u2028b\x85c"
    assert len(wire.requests) == 1


async def test_a_reply_that_was_cut_says_so(model, wire):
    wire.answers = [chat("The answer is", finish="length")]
    reply, _ = await ask(model())
    assert reply.truncated


async def test_thinking_goes_back_only_to_the_model_that_wrote_it(model, wire):
    wire.answers = [chat({"reasoning_content": "Hmm."}, piece("read", A, id="x", index=0))]
    history = [*HELLO, (await ask(model()))[0], ToolMessage("x", "read", "text")]
    await ask(model(), history)
    await ask(model("openai/other"), history)
    assert [request["messages"][1].get("reasoning_content") for request in wire.requests[1:]] == ["Hmm.", None]
    wire.answers = [refusal(400, "The reasoning_content in the thinking mode must be passed back to the API.")]
    await ask(model("openai/other"), history)
    assert wire.requests[-1]["messages"][1]["reasoning_content"] == " "


async def test_images_follow_the_last_result_and_are_left_out_once_refused(model, wire):
    calls = AssistantMessage("", (ToolCall("x", "read"), ToolCall("y", "read")))
    history = [*HELLO, calls, ToolMessage("x", "read", "A PNG.", images=(PICTURE,)), ToolMessage("y", "read", "text")]
    wire.answers, provider = [refusal(500, "image input is not supported")], model()
    await ask(provider, history)
    first, second = (request["messages"] for request in wire.requests)
    assert [message["role"] for message in first[2:]] == ["tool", "tool", "user"]
    assert first[-1]["content"][1]["image_url"]["url"] == "data:image/png;base64,aGk="
    assert "cannot see images" in second[2]["content"]
    assert (len(second), provider.takes_images) == (4, False)


async def test_a_server_that_refuses_tools_gets_them_in_the_prompt(model, wire):
    text = '<tool_call>{"name": "read", "arguments": {"path": "a"}}</tool_call>'
    wire.answers = [refusal(400, '"auto" tool choice requires --enable-auto-tool-choice'), chat(text)]
    assert (await ask(model()))[0].tool_calls[0].arguments == {"path": "a"}
    assert "tools" not in wire.requests[1]
    assert '"name":"read"' in wire.requests[1]["messages"][0]["content"]


async def test_cost_counts_cache_hits_and_an_unknown_price_is_not_zero(model, wire):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 800}}
    wire.otherwise = lambda _: chat("Hi.", usage=usage)
    known, unknown = (await ask(model("openai/gpt-4o")))[0].usage, (await ask(model()))[0].usage
    assert known.cost == pytest.approx(200 * 2.5e-6 + 800 * 1.25e-6 + 100 * 1e-5)
    assert (unknown.input_tokens, unknown.cached_tokens, unknown.cost) == (1000, 800, None)


async def test_a_request_that_the_server_did_not_count_has_no_cost_made_up(model, wire):
    wire.answers = [uncounted := chat("Hi.")]
    del uncounted.pieces[-2]
    assert (await ask(model("openai/gpt-4o")))[0].usage.cost is None


async def test_requests_keep_to_the_rate_across_providers(connect, wire):
    began = time.monotonic()
    for _ in range(3):
        await ask(connect(requests_per_minute=200))
    assert time.monotonic() - began >= 0.6


async def test_a_server_that_does_not_stream_is_understood_and_a_web_page_is_named(connect, wire):
    page = Answer(["<html>Welcome</html>"], kind="text/html")
    wire.answers = [whole({"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]}), page]
    assert (await ask(connect()))[0].text == "Hi."
    with pytest.raises(ProviderError, match="web page"):
        await ask(connect())


@pytest.mark.parametrize("address", ["localhost:8000", "http://", "http://[::1", "http://a b/v1", "http://host:port"])
async def test_a_base_url_that_is_none_is_a_usage_error(connect, address):
    with pytest.raises(UsageError, match="not a web address"):
        connect(base_url=address)


async def test_a_whole_stream_with_no_finish_reason_is_a_reply(model, wire):
    wire.answers = [answer := chat("All ", "good.", finish=None)]
    answer.pieces.append("data: [DONE]\n\n")
    assert (await ask(model()))[0].text == "All good."


async def test_content_in_typed_parts_is_read_and_its_thinking_goes_back_in_that_form(connect, wire):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}
    wire.answers = [chat({"content": [thinking]}, {"content": [{"type": "text", "text": "It is"}]}, " four.")]
    reply, _ = await ask(provider := connect("mistral/mistral-large-4"))
    await ask(provider, [*HELLO, reply, UserMessage("Why?")])
    assert (reply.text, reply.reasoning) == ("It is four.", "Hmm.")
    assert wire.requests[1]["messages"][1]["content"] == [thinking, {"type": "text", "text": "It is four."}]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Hmm.</think>\nfix-login", "fix-login"),
        ("Hmm.\n</think>\n\nfix-login", "fix-login"),
        ("Close it with `</think>` there.", None),
        ("Close it with </think> there.", None),
        ("```\n</think>\n```", None),
    ],
)
async def test_thinking_in_tags_leaves_the_answer_but_talk_about_the_tag_stays(connect, wire, text, answer):
    wire.answers = [chat(text)]
    assert (await ask(connect()))[0].text == (answer or text)


XML_CALL = "<function=read>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>"


@pytest.mark.parametrize(
    "delta", [f"I will look.\n\n{XML_CALL}", {"reasoning_content": f"Hmm.\n<tool_call>{XML_CALL}"}]
)
async def test_a_call_with_no_opening_tag_or_inside_the_thinking_runs(model, wire, delta):
    wire.answers = [chat(delta)]
    assert [call.arguments for call in (await ask(model()))[0].tool_calls] == [{"path": "a"}]


@pytest.mark.parametrize(
    ("name", "answer", "gone"),
    [
        ("scripted", refusal(404, "No endpoints found that support image input"), "image_url"),
        ("scripted", refusal(404, "No endpoints found that support tool use"), '"tools"'),
        ("llava-vision", refusal(400, "library/llava-vision:latest does not support tools"), '"tools"'),
        ("llava-vision", refusal(400, "llava-vision: unknown field stream_options"), "stream_options"),
        ("scripted", refusal(400, "Unsupported value: 'temperature' must be 1."), "temperature"),
    ],
)
async def test_only_what_the_server_refused_is_left_out(connect, wire, name, answer, gone):
    wire.answers = [answer]
    _, (notice,) = await ask(connect(f"openai/{name}", temperature=0.2), [UserMessage("Look.", (PICTURE,))])
    parts = ("image_url", '"tools"', "stream_options", "temperature")
    assert [part for part in parts if part not in json.dumps(wire.requests[1])] == [gone]
    assert " Retrying with" in notice.text


async def test_a_server_that_wants_alternating_turns_gets_them_after_any_kind_of_note(model, wire):
    def strict(request):
        roles = [m["role"] for m in request["messages"] if m["role"] != "tool" and "tool_calls" not in m]
        alternate = roles == [("user", "assistant")[n % 2] for n in range(len(roles))]
        return chat("Fine.") if alternate else refusal(500, "Conversation roles must alternate user/assistant.")

    wire.otherwise = strict
    step = [AssistantMessage("", (ToolCall("x", "read"),)), ToolMessage("x", "read", "A PNG.", images=(PICTURE,))]
    history = [*HELLO, UserMessage("Plan mode is on.", automatic=True), *step, UserMessage("Mind the pears.")]
    assert (await ask(model(), history))[0].text == "Fine."
    assert all(words in json.dumps(wire.requests[1]) for words in ("Plan mode", "pears", "aGk="))


async def test_the_cost_that_a_server_reports_wins_over_the_table(connect, wire):
    wire.answers = [chat("Hi.", usage={"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.25})]
    assert (await ask(connect("openrouter/openai/gpt-6.2-sol")))[0].usage.cost == 0.25


async def test_a_password_in_the_base_url_is_sent_as_basic_authentication(model, wire):
    await ask(model(base_url=wire.url.replace("://", "://me:p%40ss@")))
    assert wire.headers[0].get_all("Authorization") == ["Basic bWU6cEBzcw=="]
