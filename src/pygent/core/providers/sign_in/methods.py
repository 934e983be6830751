"""The ways to sign in and out, for the welcome screen and the command line alike."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import urlsplit

from pygent.config.credentials import credentials_file, store_key, stored_keys
from pygent.config.logins import ChatGPTLogin, ServerLogin, edit_logins, read_logins
from pygent.config.settings import ProviderSettings, Settings
from pygent.core.providers.discovery import list_models
from pygent.core.providers.endpoints import (
    CHATGPT,
    CHATGPT_PLAN,
    OLLAMA,
    VENDORS,
    custom_endpoint,
    key_variable,
    ollama_url,
    vendor_endpoint,
    vendor_of,
)
from pygent.core.providers.sign_in import chatgpt, openrouter
from pygent.errors import UsageError, did_you_mean
from pygent.prompter import Prompter

# What the menu offers, by the name that `pygent login` takes. Anthropic and Google allow only API keys.
MENU = {
    CHATGPT: "Continue with ChatGPT",
    "openrouter": "Continue with OpenRouter",
    "key": "Paste an API key",
    "ollama": "Use Ollama",
    "url": "Use an OpenAI-compatible URL",
}
USING_PLAN = "You're using your ChatGPT plan. Manage pygent's usage in your ChatGPT settings."

_Method = Callable[[Prompter, Settings], Awaitable[str | None]]  # It returns the model to use, or None if cancelled.


async def log_in(ui: Prompter, settings: Settings, method: str | None = None) -> str | None:
    """Sign in, and make the provider's model the default. Returns that model, or None if the user cancelled.

    Args:
        ui: Asks the questions.
        settings: They say where Ollama is.
        method: A name in `MENU`, or a vendor whose key to ask for. By default the user chooses.
    """
    if method is None:
        chosen = await ui.select("Sign in", list(MENU.values()))
        if chosen is None:
            return None
        method = list(MENU)[chosen]
    methods: dict[str, _Method] = {name: partial(_paste_key, vendor=name) for name in VENDORS}
    methods |= {CHATGPT: _chatgpt, "openrouter": _openrouter, "key": _paste_key, "ollama": _ollama, "url": _own_server}
    if method.lower() not in methods:
        raise UsageError(f'There is no way to sign in called "{method}".{did_you_mean(method, methods)}')
    model = await methods[method.lower()](ui, settings)
    if model:
        await asyncio.to_thread(_set_default_model, model)
    return model


async def log_out(ui: Prompter, provider: str | None = None) -> None:
    """Forget what `log_in` stored for a provider, or for all of them."""
    stored = signed_in()
    if provider and provider.lower() not in stored:
        others = f" You are signed in to: {', '.join(stored)}." if stored else ""
        raise UsageError(f'Nothing is stored for "{provider}".{others}')
    if not stored:
        ui.notify("You are not signed in to anything.")
    for name in [provider.lower()] if provider else stored:
        ended = await asyncio.to_thread(_forget, name)
        ui.notify(f"Signed out of {name}.")
        if ended and not await chatgpt.revoke(ended):
            ui.notify("OpenAI could not be told. Disconnect Pygent in your ChatGPT settings too.", "warning")


def signed_in() -> list[str]:
    """The providers for which something is stored."""
    names = [name for name in VENDORS if key_variable(name) in stored_keys()]
    if logins := read_logins():
        names += [CHATGPT] if logins.chatgpt and logins.chatgpt.refresh_token else []
        names += ["ollama"] if logins.model and vendor_of(logins.model) == OLLAMA else []
        names += logins.servers
    return names


async def _chatgpt(ui: Prompter, settings: Settings) -> str | None:
    logins = read_logins()
    known = logins.chatgpt if logins else None
    choice: int | None = 0
    if known and known.client_id:
        choice = await ui.select("Which ChatGPT account?", [known.email, "Another account or workspace"])
    if choice is None or not (email := await chatgpt.sign_in(ui, new_account=choice == 1)):
        return None
    ui.notify(f"Signed in as {email}. {USING_PLAN}")
    offered = await list_models(settings, CHATGPT_PLAN.default_model)
    return offered[0] if offered and CHATGPT_PLAN.default_model not in offered else CHATGPT_PLAN.default_model


async def _openrouter(ui: Prompter, settings: Settings) -> str | None:
    key = await openrouter.request_key(ui)
    return key and _store_key(ui, settings, "openrouter", key)


async def _paste_key(ui: Prompter, settings: Settings, vendor: str | None = None) -> str | None:
    if vendor is None:
        chosen = await ui.select("Whose key is it?", list(VENDORS))
        if chosen is None:
            return None
        vendor = list(VENDORS)[chosen]
    hint = f"It will be kept in {credentials_file()}, which only you can read."
    key = await ui.input(key_variable(vendor), hint, secret=True)
    return _store_key(ui, settings, vendor, key) if key else None


def _store_key(ui: Prompter, settings: Settings, vendor: str, key: str) -> str:
    variable = key_variable(vendor)
    model = VENDORS[vendor].default_model
    vendor_endpoint(model, {variable: key})  # Refuses a key that was pasted with stray characters.
    store_key(variable, key)
    provenance = settings.provenance
    source = provenance.variable_files.get(variable, "the environment")
    if provenance.variables.get(variable, key) != key and source != str(credentials_file()):
        ui.notify(f"The key is stored, but {variable} in {source} takes precedence. Remove it there.", "warning")
    return model


async def _ollama(ui: Prompter, settings: Settings) -> str | None:
    models = await list_models(settings, f"{OLLAMA}/any")
    if not models:
        raise UsageError(
            f"Ollama at {ollama_url(settings.provenance.variables)} is not running, or has no model. "
            "Install it from ollama.com, start it, and `ollama pull` a model that can call tools."
        )
    return await _choose_model(ui, models)


async def _own_server(ui: Prompter, settings: Settings) -> str | None:
    url = await ui.input("Base URL", "Such as http://localhost:8080/v1, for llama.cpp, vLLM, LM Studio or a gateway.")
    if not url:
        return None
    url = url if "://" in url else f"http://{url}"
    custom_endpoint("server/any", ProviderSettings(base_url=url), "")  # Refuses what is not a URL.
    key = await ui.input("API key", "Leave it empty if the server needs none.", secret=True)
    if key is None:
        return None
    name = _server_name(url)
    login = ServerLogin(base_url=url, api_key=key or None)
    trial = settings.model_copy(update={"providers": {name: ProviderSettings.model_validate(login.model_dump())}})
    if models := await list_models(trial, f"{name}/any"):
        model = await _choose_model(ui, models)
    else:
        hint = "The server did not list its models, so check the URL and the key. To use it anyway, name a model."
        typed = await ui.input("Model", hint)
        model = f"{name}/{typed}" if typed else None
    if model:
        await asyncio.to_thread(_store_server, name, login)
    return model


def _server_name(url: str) -> str:
    """Return the provider name for a server, such as `local-8080` or `llm-example-com-server`."""
    address = urlsplit(url)
    host = "local" if address.hostname in ("localhost", "127.0.0.1", "::1") else address.hostname
    return re.sub(r"[^a-z0-9]+", "-", f"{host}-{address.port or 'server'}").strip("-")


async def _choose_model(ui: Prompter, models: list[str]) -> str | None:
    chosen = await ui.select("Model", [model.partition("/")[2] for model in models]) if len(models) > 1 else 0
    return None if chosen is None else models[chosen]


def _store_server(name: str, login: ServerLogin) -> None:
    with edit_logins() as logins:
        logins.servers[name] = login


def _set_default_model(model: str) -> None:
    with edit_logins() as logins:
        logins.model = model


def _forget(name: str) -> ChatGPTLogin | None:
    """Remove what is stored for a provider. Returns the ChatGPT login, if that is what ended."""
    ended = None
    with edit_logins() as logins:
        if name in VENDORS:
            store_key(key_variable(name), None)
        if name == CHATGPT and (ended := logins.chatgpt):
            logins.chatgpt = ChatGPTLogin(host_id=ended.host_id, client_id=ended.client_id, email=ended.email)
        logins.servers.pop(name, None)
        if logins.model and vendor_of(logins.model) == (OLLAMA if name == "ollama" else name):
            logins.model = None
    return ended
