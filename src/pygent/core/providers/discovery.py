"""Chooses the model: the configured one, else the one signed in to, else by the key that is set, else from Ollama."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from pygent.config.logins import read_logins
from pygent.config.settings import Settings
from pygent.core.providers.base import Provider
from pygent.core.providers.endpoints import (
    CHATGPT_PLAN,
    OLLAMA,
    VENDORS,
    Endpoint,
    custom_endpoint,
    full_name,
    key_variable,
    ollama_url,
    vendor_endpoint,
    vendor_of,
)
from pygent.core.providers.failures import unknown_model
from pygent.core.providers.llm import LLMProvider
from pygent.core.providers.retries import RetryPolicy
from pygent.core.providers.switching import Fallbacks, Router
from pygent.errors import NoModelError, PygentError, UsageError


def choose_provider(settings: Settings, model: str | None = None) -> tuple[Provider, str]:
    """The provider to use and, if nothing named the model, a sentence that says why this one.

    Args:
        settings: They give the model, its routing and its fallbacks.
        model: Another model to use, with the same fallbacks and no routing.

    Raises:
        NoModelError: No model is configured, and none was found.
    """
    llm = settings.llm
    routing = settings.llm.routing
    try:
        primary_model, reason = _primary_model(settings)
    except NoModelError:
        if not model:
            raise
        primary_model = model
        reason = ""
    first = model or (routing and routing.strong) or primary_model
    names = list(dict.fromkeys(map(full_name, [first, *llm.fallbacks])))
    chain = [_provider(settings, name, primary_model, has_fallback=name != names[-1]) for name in names]
    provider: Provider = Fallbacks(*chain) if len(chain) > 1 else chain[0]
    if routing and not model:
        provider = Router(provider, _provider(settings, routing.light, primary_model, has_fallback=True))
    return provider, "" if model else reason


def models_with_keys(settings: Settings) -> list[str]:
    """The default model of each vendor whose API key is set."""
    variables = settings.provenance.variables
    return [vendor.default_model for name, vendor in VENDORS.items() if variables.get(key_variable(name))]


async def known_models(settings: Settings, current: str) -> list[str]:
    """The models to offer: those in the settings, each key's default, and what the servers in use list."""
    llm = settings.llm
    names = [llm.name, *([llm.routing.strong, llm.routing.light] if llm.routing else []), *llm.fallbacks]
    names += [settings.provenance.login_model, *settings.models, *models_with_keys(settings)]
    servers = [current, *(f"{name}/any" for name in (*settings.providers, OLLAMA))]
    if (logins := read_logins()) and logins.chatgpt and logins.chatgpt.refresh_token:
        servers.append(CHATGPT_PLAN.default_model)
    one_for_each = {vendor_of(model): model for model in reversed(servers)}
    lists = await asyncio.gather(
        *(list_models(settings, model, llm.name or current) for model in one_for_each.values())
    )
    names += [name for listed in reversed(lists) for name in listed]
    return list(dict.fromkeys(full_name(name) for name in names if name))


async def list_models(settings: Settings, model: str, primary_model: str = "") -> list[str]:
    """The full names of the models on a model's server. It is empty if the server cannot be asked."""
    with suppress(PygentError):
        provider = _provider(settings, model, primary_model, has_fallback=False)
        try:
            return await provider.list_models()
        finally:
            await provider.close()
    return []


def _provider(settings: Settings, model: str, primary_model: str, *, has_fallback: bool) -> LLMProvider:
    """One model. `[llm]` gives its key and URL to the primary model's vendor, and its context window to that model."""
    llm = settings.llm
    model = full_name(model)
    primary_model = full_name(primary_model)
    if not vendor_of(model):
        raise UsageError(unknown_model(model))
    is_primary_vendor = bool(primary_model) and vendor_of(model) == vendor_of(primary_model)
    options = llm.model_dump(include={"max_tokens", "temperature", "requests_per_minute", "guided"})
    if is_primary_vendor or llm.transport == "litellm":
        options["transport"] = llm.transport
    return LLMProvider(
        model,
        endpoint=_endpoint(settings, model, use_llm_section=is_primary_vendor),
        patience=RetryPolicy(max_retries=2, max_delay=20) if has_fallback else RetryPolicy(),
        overrides=next((row for name, row in settings.models.items() if full_name(name) == model), None),
        context_window=llm.context_window if model == primary_model else None,
        **options,
    )


def _endpoint(settings: Settings, model: str, *, use_llm_section: bool) -> Endpoint:
    provenance = settings.provenance
    vendor = vendor_of(model)
    base_url = settings.llm.base_url if use_llm_section else None
    if vendor in settings.providers:
        key_origin = provenance.origins.get(f"providers.{vendor}.api_key", "the settings")
        endpoint = custom_endpoint(model, settings.providers[vendor], key_origin, base_url)
    else:
        endpoint = vendor_endpoint(model, provenance.variables, provenance.variable_files, base_url)
    if use_llm_section and settings.llm.api_key:
        origin = provenance.origins.get("llm.api_key", "the settings")
        source = f"llm.api_key, set by {provenance.variable_files.get(origin, origin)}"
        return replace(endpoint, api_key=settings.llm.api_key.get_secret_value().strip(), key_source=source)
    return endpoint


def _primary_model(settings: Settings) -> tuple[str, str]:
    """The model that the settings name or imply and, if it is only implied, a sentence that says why."""
    llm = settings.llm
    variables = settings.provenance.variables
    if named := llm.name or (llm.routing and llm.routing.strong):
        return named, ""
    if llm.provider in VENDORS:
        model = VENDORS[llm.provider].default_model
        return model, f"Using {model}, the default for {llm.provider}."
    if not llm.provider:
        # A URL or key under `[llm]` was written for the vendor of a key, not for a later sign-in.
        if (signed_in := settings.provenance.login_model) and not (llm.base_url or llm.api_key):
            return signed_in, f"Using {signed_in}, from `pygent login`."
        for model in models_with_keys(settings):
            return model, f"Using {model}, because {key_variable(vendor_of(model))} is set."
    if llm.provider in (None, "ollama", OLLAMA):
        with ThreadPoolExecutor(1) as thread:  # The caller may be inside an event loop.
            models = thread.submit(lambda: asyncio.run(list_models(settings, f"{OLLAMA}/any"))).result()
        if models:
            return models[0], f"Using {models[0].partition('/')[2]} from Ollama at {ollama_url(variables)}."
    raise NoModelError(
        f"No model to use. Run `pygent login`, set a key ({', '.join(map(key_variable, list(VENDORS)[:3]))}), "
        "start Ollama and `ollama pull` a model, or pass --model. `pygent demo` needs none."
    )
