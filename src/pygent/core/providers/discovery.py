"""Picks the model: the configured one, else by the key that is set, else from a running Ollama."""

from collections.abc import Mapping
from dataclasses import dataclass

from pygent.config.settings import Settings
from pygent.core.providers.access import address_of, credentials_of, key_of
from pygent.core.providers.base import Provider
from pygent.core.providers.catalog import look_up
from pygent.core.providers.llm import LLMProvider, full_name
from pygent.core.providers.ollama import ollama_models, ollama_url
from pygent.core.providers.patience import Patience
from pygent.core.providers.switching import Fallbacks, Router
from pygent.errors import NoModelError, UsageError


@dataclass(frozen=True)
class Vendor:
    """A hosted provider, the variable that holds its key, and the model to start with."""

    name: str
    variable: str
    model: str


VENDORS = (
    Vendor("anthropic", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-5"),
    Vendor("openai", "OPENAI_API_KEY", "openai/gpt-6.2-sol"),
    Vendor("gemini", "GEMINI_API_KEY", "gemini/gemini-pro-latest"),
    Vendor("openrouter", "OPENROUTER_API_KEY", "openrouter/openai/gpt-6.2-sol"),
    Vendor("deepseek", "DEEPSEEK_API_KEY", "deepseek/deepseek-v4-pro"),
    Vendor("mistral", "MISTRAL_API_KEY", "mistral/mistral-large-latest"),
)


def choose_provider(settings: Settings, model: str | None = None) -> tuple[Provider, str]:
    """The provider to use and, if nothing named the model, words that say why this one.

    Args:
        settings: They give the model, its routing and its fallbacks.
        model: Another model to use, with the same fallbacks and no routing.

    Raises:
        NoModelError: There is none to be had.
    """
    llm, routing = settings.llm, settings.llm.routing
    home, reason = llm.name or (routing and routing.strong), ""
    if not home:
        try:
            home, reason = _default_model(llm.provider, settings.provenance.variables)
        except NoModelError:
            if not model:
                raise
            home = model
    first = model or (routing and routing.strong) or home
    names = list(dict.fromkeys(map(full_name, [first, *llm.fallbacks])))
    chain = [_provider(settings, name, home, has_backup=name != names[-1]) for name in names]
    provider = Fallbacks(*chain) if len(chain) > 1 else chain[0]
    if routing and not model:
        provider = Router(provider, _provider(settings, routing.light, home, has_backup=True))
    return provider, "" if model else reason


def known_models(settings: Settings) -> list[str]:
    """Models worth offering: those in the settings, the default for each key that is set, and Ollama's. This blocks."""
    llm, variables = settings.llm, settings.provenance.variables
    names = [llm.name, *([llm.routing.strong, llm.routing.light] if llm.routing else []), *llm.fallbacks]
    names += [vendor.model for vendor in VENDORS if variables.get(vendor.variable)]
    names += [f"ollama/{name}" for name in ollama_models(variables)]
    return list(dict.fromkeys(full_name(name) for name in names if name))


def _provider(settings: Settings, model: str, home: str, *, has_backup: bool) -> Provider:
    """One model. The key and address in `[llm]` belong to the vendor of `home`, and the window to `home` alone."""
    llm, variables = settings.llm, settings.provenance.variables
    model, home = full_name(model), full_name(home)
    vendor = look_up(model).vendor
    options = llm.model_dump(include={"max_tokens", "temperature", "reasoning_effort", "requests_per_minute"})
    key, base_url = key_of(vendor, variables), address_of(vendor, variables)
    if vendor == look_up(home).vendor:
        key, base_url = llm.api_key.get_secret_value() if llm.api_key else key, llm.base_url or base_url
        options |= {"transport": llm.transport, "context_window": llm.context_window if model == home else None}
    elif llm.transport == "litellm":
        options["transport"] = llm.transport
    if not vendor:
        raise UsageError(
            f'Unknown model "{model}". Write it as PROVIDER/NAME, such as ollama/{model}, '
            f"or openai/{model} with --base-url."
        )
    patience = Patience(retries=2, longest_wait=20) if has_backup else Patience()
    credentials = credentials_of(vendor, variables)
    return LLMProvider(model, key, base_url=base_url, patience=patience, credentials=credentials, **options)


def _default_model(provider: str | None, variables: Mapping[str, str]) -> tuple[str, str]:
    for vendor in VENDORS:
        if provider == vendor.name:
            return vendor.model, f"Using {vendor.model}, the default for {provider}."
        if not provider and variables.get(vendor.variable):
            return vendor.model, f"Using {vendor.model}, since {vendor.variable} is set."
    if provider in (None, "ollama", "ollama_chat") and (models := ollama_models(variables)):
        return f"ollama_chat/{models[0]}", f"Using {models[0]} from Ollama at {ollama_url(variables)}."
    raise NoModelError(
        f"No model to use. Set a key ({', '.join(vendor.variable for vendor in VENDORS[:3])}), start Ollama and "
        "`ollama pull` a model, or pass --model. `pygent demo` needs none."
    )
