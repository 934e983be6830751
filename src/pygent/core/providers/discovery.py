"""Picks the model: the configured one, else by the key that is set, else from a running Ollama."""

from collections.abc import Mapping
from dataclasses import dataclass

import httpx

from pygent.config.settings import Settings
from pygent.core.providers.llm import LLMProvider
from pygent.errors import NoModelError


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


def choose_provider(settings: Settings) -> tuple[LLMProvider, str]:
    """The provider to use and, if the settings did not name the model, words that say why this one.

    Raises:
        NoModelError: There is none to be had.
    """
    llm, variables = settings.llm, settings.provenance.variables
    model, reason = (llm.name, "") if llm.name else _default_model(llm.provider, variables)
    options = llm.model_dump(exclude={"provider", "model", "api_key"})
    if model.startswith(("ollama/", "ollama_chat/")):
        model = f"ollama_chat/{model.partition('/')[2]}"  # Only the chat API takes tools.
        options["base_url"] = llm.base_url or ollama_url(variables)
    vendor_key = next((variables.get(v.variable) for v in VENDORS if model.startswith(f"{v.name}/")), None)
    return LLMProvider(model, llm.api_key.get_secret_value() if llm.api_key else vendor_key, **options), reason


def ollama_url(variables: Mapping[str, str]) -> str:
    """Where Ollama listens. `OLLAMA_HOST` may leave out the scheme and the port."""
    host = variables.get("OLLAMA_HOST", "127.0.0.1").rstrip("/")
    if "://" in host:
        return host
    return f"http://{host}" if ":" in host.rpartition("]")[2] else f"http://{host}:11434"


def ollama_models(variables: Mapping[str, str]) -> list[str]:
    """The chat models that a running Ollama has, newest first; none if it is not running."""
    try:
        listed = httpx.get(f"{ollama_url(variables)}/api/tags", timeout=2, trust_env=False).json()["models"]
        return [model["name"] for model in listed if "embed" not in model["name"]]
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError):
        return []


def _default_model(provider: str | None, variables: Mapping[str, str]) -> tuple[str, str]:
    for vendor in VENDORS:
        if provider == vendor.name:
            return vendor.model, f"Using {vendor.model}, the default for {provider}."
        if not provider and vendor.variable in variables:
            return vendor.model, f"Using {vendor.model}, since {vendor.variable} is set."
    if provider in (None, "ollama", "ollama_chat") and (models := ollama_models(variables)):
        return f"ollama_chat/{models[0]}", f"Using {models[0]} from Ollama at {ollama_url(variables)}."
    raise NoModelError(
        f"No model to use. Set a key ({', '.join(vendor.variable for vendor in VENDORS[:3])}), start Ollama and "
        "`ollama pull` a model, or pass --model. `pygent demo` needs none."
    )
