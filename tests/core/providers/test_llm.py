import gc
import tracemalloc

import pytest

from pygent import Settings
from pygent.config.credentials import credentials_file, store_key
from pygent.core.providers import LLMProvider, ProviderError
from pygent.core.providers.discovery import choose_provider
from pygent.errors import NoModelError
from pygent.messages import UserMessage
from pygent.testing import call
from tests.support.server import HttpError

HELLO = [{"role": "user", "content": "hello"}]


@pytest.fixture(params=["direct", "litellm"])
async def provider(request, server):
    provider = LLMProvider(model="openai/scripted", api_key="sk-dummy", base_url=server.url, transport=request.param)
    yield provider
    await provider.close()


async def test_words_calls_and_usage_come_back(provider, server):
    server.steps = ["Hello there.", call("read_file", path="a.py")]
    reply = await provider.complete(HELLO)
    assert (reply.text, reply.usage.input_tokens) == ("Hello there.", 100)
    assert (await provider.complete(HELLO)).tool_calls[0].arguments == {"path": "a.py"}
    assert server.keys[0] == "Bearer sk-dummy"


async def test_a_wrong_key_is_one_clear_line(provider, server):
    server.steps = [HttpError(401, "Incorrect key.")]
    with pytest.raises(ProviderError, match=r"^[^\n]*API key[^\n]*$"):
        await provider.complete(HELLO)


def test_the_model_follows_a_stored_key_that_only_the_user_can_read(project):
    store_key("GEMINI_API_KEY", "dummy")
    provider, reason = choose_provider(Settings.load())
    assert provider.model.startswith("gemini/")
    assert "GEMINI_API_KEY" in reason
    assert credentials_file().stat().st_mode & 0o777 == 0o600


def test_with_no_key_a_running_ollama_is_used(project, server, monkeypatch):
    with pytest.raises(NoModelError, match="API_KEY"):
        choose_provider(Settings.load())
    server.pages["/api/tags"] = {"models": [{"name": "nomic-embed-text"}, {"name": "coder:7b"}]}
    monkeypatch.setenv("OLLAMA_HOST", server.origin.removeprefix("http://"))
    assert choose_provider(Settings.load())[0].model == "ollama_chat/coder:7b"


async def test_a_sent_request_is_freed_without_the_garbage_collector(server):
    provider = LLMProvider(model="openai/scripted", base_url=server.url)
    messages = [UserMessage("x" * 1_000_000)]
    await provider.complete(messages)
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(20):
            await provider.complete(messages)
            server.requests.clear()
        assert tracemalloc.get_traced_memory()[0] < 10_000_000
    finally:
        tracemalloc.stop()
        gc.enable()
        await provider.close()
