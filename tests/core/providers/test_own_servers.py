"""`[providers]`, `[models]`, and what a server says about its models."""

import pytest

from pygent import Settings
from pygent.config.secrets import redact
from pygent.core.providers import ProviderError
from pygent.core.providers.discovery import choose_provider, known_models
from pygent.errors import UsageError
from tests.support import vendors
from tests.support.vendors import START, TOOLS
from tests.support.wire_server import WireServer, chat, refusal, whole

SPEAKERS = {
    "openai-chat": lambda: chat("Reading."),
    "openai-responses": vendors.openai,
    "anthropic": vendors.anthropic,
    "gemini": vendors.gemini,
    "ollama": vendors.ollama,
}


async def ask(**llm):
    provider, _ = choose_provider(Settings.load(llm=llm))
    try:
        return provider, await provider.complete(START, TOOLS)
    finally:
        await provider.close()


@pytest.mark.parametrize("api", SPEAKERS)
async def test_a_declared_server_gets_its_own_key_and_headers_and_its_model_its_own_prices(
    project, wire, monkeypatch, api, transport
):
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(variable, "sk-for-the-vendor")
    monkeypatch.setenv("OFFICE_KEY", "office-key-1")
    project.user_config(f"""
        [providers.office]
        api = "{api}"
        base_url = "{wire.url}"
        api_key = "${{OFFICE_KEY}}"
        headers = {{ X-Team = "web" }}
        [models."office/gpt-5"]
        context_window = 131072
        input_cost = 1
        output_cost = 10
        cached_cost = 1
    """)
    wire.pages["/api/show"], wire.answers = vendors.shown("tools"), [SPEAKERS[api]()]
    provider, reply = await ask(model="office/gpt-5", transport=transport)
    sent = f"{wire.paths[0]} {wire.headers[0]}"
    assert (reply.text, provider.context_window, wire.headers[0]["X-Team"]) == ("Reading.", 131_072, "web")
    assert ("office-key-1" in sent, "sk-for-the-vendor" in sent) == (True, False)
    assert reply.usage.cost == pytest.approx(1000 * 1e-6 + reply.usage.output_tokens * 1e-5)


def test_a_later_source_that_moves_a_server_does_not_inherit_its_key(project):
    project.user_config('[providers.office]\nbase_url = "http://a/v1"\napi_key = "office-key-1"\n')
    assert "office-key-1" not in redact("office-key-1", Settings.load())
    assert Settings.load(providers={"office": {"base_url": "http://b/v1"}}).providers["office"].api_key is None


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("[providers.office]\n", "needs a URL"),
        ('[providers.office]\nbase_url = "llm.example"\n', "not a web address"),
        ('[providers.office]\napi = "soap"\n', "line 2.*openai-chat"),
        ('[llm]\nreasoning_effort = "hihg"\n', 'line 2.*no effort level "hihg"'),
    ],
)
def test_a_wrong_setting_is_named(project, config, words):
    project.user_config(config)
    with pytest.raises(UsageError, match=words):
        choose_provider(Settings.load(llm={"model": "office/coder"}))


@pytest.mark.parametrize(
    ("listed", "context_window"),
    [
        ([{"id": "q4.gguf", "meta": {"n_ctx": 8192, "n_ctx_train": 65536}}], 8192),
        ([{"id": "other", "max_model_len": 4096}, {"id": "coder", "max_model_len": 32768}], 32_768),
        ([{"id": "coder"}], None),
        ("nonsense", None),
    ],
)
async def test_the_context_window_is_what_the_server_says(project, wire, listed, context_window):
    wire.pages["/models"] = whole({"data": listed})
    assert (await ask(model="openai/coder", base_url=wire.url))[0].context_window == context_window


async def test_the_models_on_offer_come_from_every_server_that_answers(project, wire):
    with WireServer() as office:
        wire.pages["/models"] = whole({"data": [{"id": "main"}, {"id": "other"}]})
        office.pages["/v1/models?limit=100"] = whole({"data": [{"id": "claude"}]})
        providers = {"office": {"api": "anthropic", "base_url": office.url}, "down": {"base_url": "http://127.0.0.1:1"}}
        settings = Settings.load(llm={"model": "openai/main", "base_url": wire.url}, providers=providers)
        assert await known_models(settings, "openai/main") == ["openai/main", "openai/other", "office/claude"]


async def test_a_refused_key_is_named_with_the_file_that_it_came_from(project, wire):
    dotenv = project.write(project.home / ".config/pygent/.env", "OPENAI_API_KEY=your-key-here\n")
    wire.answers = [refusal(401, "Incorrect key.")]
    with pytest.raises(ProviderError, match=f"came from OPENAI_API_KEY in {dotenv}"):
        await ask(model="openai/main", base_url=wire.url)
