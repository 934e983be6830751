import json
import re
import subprocess
import sys
from concurrent.futures import Future

import pytest

from pygent import Agent, Settings
from pygent.core.providers import ProviderError, Request, catalog, switching
from pygent.core.providers.apis import litellm
from pygent.core.providers.catalog import get_model_info
from pygent.core.providers.discovery import choose_provider
from pygent.core.providers.endpoints import VENDORS
from pygent.core.providers.retries import RetryPolicy
from pygent.core.providers.switching import Router, complexity
from pygent.errors import UsageError
from pygent.events import Notice
from pygent.messages import UserMessage
from pygent.testing import ScriptedProvider, call
from tests.support import vendors
from tests.support.wire_server import WireServer, refusal

DOWN = refusal(503, "Down.", Retry_After="0")
HELLO = [UserMessage("hello")]


def settings(wire, **llm):
    return Settings.load(llm={"model": "openai/main", "base_url": wire.url, "api_key": "sk-main", **llm})


async def notices(agent, task):
    return [event.text async for event in agent.stream(task) if isinstance(event, Notice)]


def models(wire):
    return [request["model"] for request in wire.requests]


async def test_a_fallback_takes_over_stays_a_while_and_gives_way_again(project, wire, monkeypatch):
    wire.answers = [DOWN] * 3 + [refusal(404, "Unknown.")]
    async with Agent(settings(wire, fallbacks=["openai/typo", "openai/gpt-4o"], context_window=9000)) as agent:
        first, _ = await notices(agent, "One.")
        assert first == "Switching to openai/typo. The request to openai/main failed with HTTP 503: Down."
        assert (agent.parts.provider.model, agent.parts.provider.context_window) == ("openai/gpt-4o", 128_000)
        assert await notices(agent, "Two.") == []
        monkeypatch.setattr(switching, "RETURN_SECONDS", 0)
        assert "back to openai/main" in (await notices(agent, "Three."))[0]
    assert models(wire) == ["main"] * 3 + ["typo", "gpt-4o", "gpt-4o", "main"]


@pytest.mark.parametrize(("answer", "asked"), [(refusal(401, "Wrong."), {"main"}), (DOWN, {"main", "spare"})])
async def test_fallbacks_hide_neither_a_wrong_key_nor_that_all_are_down(project, wire, answer, asked):
    wire.otherwise = lambda _: answer
    async with Agent(settings(wire, fallbacks=["openai/spare"])) as agent:
        assert (await agent.execute_task("Go.")).status == "failed"
    assert set(models(wire)) == asked


async def test_another_vendor_gets_neither_the_key_nor_the_address(project, wire, monkeypatch):
    with WireServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-other")
        provider, _ = choose_provider(settings(wire, model="anthropic/main", context_window=9000), "openai/spare")
        await provider.complete(HELLO)
        await provider.close()
    assert (wire.requests, other.headers[0]["Authorization"], provider.context_window) == ([], "Bearer sk-other", None)


@pytest.mark.parametrize(
    ("model", "lines", "seen"),
    [
        ("anthropic/main", "ANTHROPIC_API_KEY=from-file\nANTHROPIC_BASE_URL={}", ["from-file"]),
        ("together_ai/main", "TOGETHERAI_API_KEY=from-file\nTOGETHER_AI_API_BASE={}", ["from-file"]),
        (
            "azure/main",
            "AZURE_API_KEY=from-file\nAZURE_API_BASE={}\nAZURE_API_VERSION=2031-01-01",
            ["from-file", "2031"],
        ),
        (
            "bedrock/converse/main",
            "AWS_ACCESS_KEY_ID=from-file\nAWS_SECRET_ACCESS_KEY=b\nAWS_REGION_NAME=eu-north-1\nBEDROCK_API_BASE={}",
            ["Credential=from-file", "/eu-north-1/"],
        ),
    ],
)
async def test_a_dotenv_gives_a_vendor_its_address_and_credentials(project, wire, monkeypatch, model, lines, seen):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    project.write(project.home / ".config/pygent/.env", lines.format(wire.url))
    wire.answers = [refusal(400, "Heard.")]
    provider, _ = choose_provider(Settings.load(llm={"model": model}))
    with pytest.raises(ProviderError, match="Heard"):
        await provider.complete(HELLO)
    assert [words for words in seen if words in f"{wire.paths[0]} {dict(wire.headers[0])}"] == seen


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Fix the typo in README.md", ""),
        ("Refactor the parser", 'the request says "Refactor"'),
        ("word " * 61, "the request is long"),
        ("Why?\n```\nboom\n```", "the request contains code"),
        ("Merge one.py, two.py and src/three.py", "the request names several files"),
    ],
)
def test_the_rule_for_a_complex_request(text, reason):
    assert complexity(UserMessage(text)) == reason


async def test_routing_follows_the_request_and_gives_its_reason(project, wire):
    async with Agent(settings(wire, routing={"light": "openai/small"})) as agent:
        assert await notices(agent, "Say hi.") == ["Switching to openai/small: the request is simple."]
        assert await notices(agent, "Design a cache.") == ['Switching to openai/main: the request says "Design".']
        assert await notices(agent, "Yes, go ahead.") == []
        items = [item async for item in agent.parts.provider.stream(Request(HELLO, light=True))]
        assert "light work" in items[0].text
        assert agent.parts.provider.model == "openai/main"
        wire.answers = [DOWN] * 3
        assert "the light model failed" in (await notices(agent, "Say bye."))[-1]
    assert models(wire) == ["small", "main", "main", "small", "small", "small", "small", "main"]


async def test_the_strong_model_takes_a_task_at_which_the_light_one_keeps_failing(project):
    strong = ScriptedProvider(call("list_files"), "Solved.")
    light = ScriptedProvider(*(call("read_file", path=f"missing{n}") for n in range(9)))
    async with Agent(Settings.load(), provider=Router(strong, light)) as agent:
        assert "3 steps of the light model failed" in (await notices(agent, "Find it."))[-1]
    assert (len(light.requests), len(strong.requests)) == (3, 2)


async def test_a_task_stays_with_the_strong_model_through_a_summary_and_another_conversation(connect, wire):
    wire.answers, router = [refusal(400, "No.")], Router(connect("openai/main"), connect("openai/small"))
    summarised = [*HELLO, UserMessage("The notes.", automatic=True)]
    for messages in (HELLO, [UserMessage("hi")], summarised):
        await router.complete(messages)
    assert models(wire) == ["small", "main", "small", "main"]


async def test_the_light_models_window_and_eyes_do_not_bar_a_request_for_the_strong_one(project):
    strong, light = ScriptedProvider("Read it."), ScriptedProvider("Hi.")
    strong.context_window, strong.takes_images, light.context_window, light.takes_images = 200_000, True, 8000, False
    async with Agent(Settings.load(), provider=Router(strong, light)) as agent:
        assert (await agent.execute_task("Say hi.")).text == "Hi."
        assert agent.parts.provider.takes_images
        assert (await agent.execute_task("word " * 20_000)).text == "Read it."


async def test_a_long_wait_for_litellms_import_is_explained_once(connect, monkeypatch):
    importing = Future()
    monkeypatch.setattr(litellm, "_start_import", lambda: importing)
    stream = connect(transport="litellm", patience=RetryPolicy(import_notice_delay=0)).stream(Request(HELLO))
    assert "Loading litellm" in (await anext(stream)).text
    assert not [item async for item in stream if isinstance(item, Notice)]


@pytest.mark.parametrize("vendor", VENDORS.values(), ids=VENDORS)
def test_each_default_model_is_in_litellms_table_with_tools_and_a_price(vendor):
    facts = get_model_info(vendor.default_model)
    assert facts.supports_tools
    assert facts.context_window > 100_000
    assert facts.cost(1000, 1000) > 0


def test_a_long_prompt_is_priced_at_its_tier():
    facts = get_model_info("gemini/gemini-pro-latest")
    assert facts.cost(300_000, 0) == pytest.approx(6 * facts.cost(100_000, 0))


async def test_an_unknown_model_says_how_to_name_one(project):
    with pytest.raises(UsageError, match="PROVIDER/NAME"):
        choose_provider(Settings.load(llm={"model": "nonesuch"}))
    with pytest.raises(ProviderError, match="PROVIDER/NAME"):
        await choose_provider(Settings.load(llm={"model": "nobody/nonesuch"}))[0].complete(HELLO)


@pytest.mark.parametrize("speak", vendors.VENDORS)
def test_a_direct_api_imports_nothing_heavy(project, wire, monkeypatch, speak):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    wire.pages["/api/show"], wire.answers = vendors.shown("tools"), [speak()]
    flags = ["--model", vendors.VENDORS[speak], "--base-url", wire.url, "--max-steps", "1"]
    imported = set(re.findall(r"\| +(\w+)[\w.]*$", project.cli("-p", "Hi.", *flags).stderr, re.MULTILINE))
    assert (len(wire.requests), "httpx" in imported) == (1, True)
    assert not imported & {"litellm", "rich", "pygments", "openai", "anthropic"}


def test_the_library_leaves_its_host_programs_process_as_it_was(project, wire):
    script = f"""
import asyncio, gc, json, os, sys
from pygent.core.providers import LLMProvider
gc.disable()
before = json.load
provider = LLMProvider("openai/gpt-4o", "sk-dummy", base_url={wire.url!r}, transport="litellm")
asyncio.run(provider.complete([{{"role": "user", "content": "hello"}}]))
import litellm
print(gc.isenabled(), gc.get_freeze_count(), json.load is before, sys.modules.get("httpx._main", 1) is None)
print(litellm.token_counter(model="gpt-4", text="one two"), litellm.modify_params, "LITELLM_MODE" in os.environ)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == ["False", "0", "True", "False", "2", "False", "False"]


@pytest.mark.parametrize("vendor", ["groq", "cerebras", "lm_studio", "xai"])
def test_litellms_other_providers_get_a_client_that_they_can_use(project, wire, monkeypatch, vendor):
    monkeypatch.setenv(f"{vendor.upper()}_API_KEY", "sk-dummy")
    assert project.cli("-p", "Hi.", "--model", f"{vendor}/main", "--base-url", wire.url).stdout == "Done.\n"
    assert wire.headers[0]["Accept-Encoding"] == "identity"


def test_the_default_models_have_prices_without_litellms_table(monkeypatch):
    monkeypatch.setattr(catalog, "_read_table", lambda: b"")
    for vendor in VENDORS.values():
        assert get_model_info.__wrapped__(vendor.default_model).cost(1000, 1000) > 0


def test_a_minified_table_is_read_too(monkeypatch):
    minified = json.dumps(json.loads(catalog._read_table()), separators=(",", ":")).encode()
    monkeypatch.setattr(catalog, "_read_table", lambda: minified)
    assert get_model_info.__wrapped__("openai/gpt-4o").context_window == 128_000
