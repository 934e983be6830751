"""Works out where a model is served, which API it speaks, and with which key.

The environment variables are the ones that litellm documents. They are passed to it as arguments, because it reads
only the process's environment, and a `.env` file must not go there: commands would inherit it.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from pygent.config.settings import API, ProviderSettings
from pygent.core.providers.catalog import get_model_info
from pygent.errors import UsageError

OLLAMA = "ollama_chat"  # litellm's name for Ollama's chat API, the only one that takes tools.
CHATGPT = "chatgpt"


@dataclass(frozen=True)
class Vendor:
    """A hosted provider that pygent has a direct API for."""

    api: API
    base_url: str
    default_model: str


# With no model configured, the first of these whose key is set is used.
VENDORS = {
    "anthropic": Vendor("anthropic", "https://api.anthropic.com", "anthropic/claude-sonnet-5-5"),
    "openai": Vendor("openai-responses", "https://api.openai.com/v1", "openai/gpt-6.2-sol"),
    "gemini": Vendor("gemini", "https://generativelanguage.googleapis.com/v1beta", "gemini/gemini-3.1-pro-preview"),
    "openrouter": Vendor("openai-chat", "https://openrouter.ai/api/v1", "openrouter/openai/gpt-6.2-sol"),
    "deepseek": Vendor("openai-chat", "https://api.deepseek.com", "deepseek/deepseek-v4-pro"),
    "mistral": Vendor("openai-chat", "https://api.mistral.ai/v1", "mistral/mistral-large-4"),
}
CHATGPT_PLAN = Vendor("openai-responses", "https://api.openai.com/v1", "chatgpt/gpt-6.2-sol")

_LITELLM_PREFIXES: dict[API, str] = {
    "openai-chat": "openai",
    "openai-responses": "openai/responses",
    "anthropic": "anthropic",
    "gemini": "gemini",
    "ollama": OLLAMA,
}
_OTHER_KEY_VARIABLES = {"gemini": ["GOOGLE_API_KEY"], "openrouter": ["OR_API_KEY"]}
_AWS = {
    "AWS_ACCESS_KEY_ID": "aws_access_key_id",
    "AWS_SECRET_ACCESS_KEY": "aws_secret_access_key",
    "AWS_SESSION_TOKEN": "aws_session_token",
    "AWS_REGION_NAME": "aws_region_name",
}
_VERTEX = {f"VERTEXAI_{name.upper()}": f"vertex_{name}" for name in ("project", "location", "credentials")}
_ARGUMENTS = {"azure": {"AZURE_API_VERSION": "api_version"}, "bedrock": _AWS, "sagemaker": _AWS, "vertex_ai": _VERTEX}
_WEB_ADDRESS = re.compile(r"https?://([^/\s]*@)?(\[[\w:.%]+\]|[\w.-]+)(:\d{1,5})?([/?]\S*)?")


@dataclass(frozen=True)
class Endpoint:
    """One model on one server.

    Attributes:
        model: The full name, as it is shown and stored.
        vendor: The provider's name: litellm's, or one under `[providers]`.
        api: The direct API that the server speaks, or None if only litellm can reach it.
        base_url: The server's URL. It is None only where litellm knows it.
        key_source: Where the key came from, for error messages.
        key_setting: What the user can set to give a key.
        credentials: More arguments for litellm, such as AWS keys.
        is_custom: Whether the server is declared under `[providers]`.
    """

    model: str
    vendor: str
    api: API | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    key_source: str = ""
    key_setting: str = "llm.api_key"
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    is_custom: bool = False

    def __post_init__(self) -> None:
        if self.base_url and not _WEB_ADDRESS.fullmatch(self.base_url):
            raise UsageError(
                f"The base URL of {self.model} is not a web address. Write it as http://localhost:8000/v1."
            )
        for text in (self.api_key or "", *self.headers, *self.headers.values()):
            if not (text.isascii() and text.isprintable()):
                raise UsageError(f"The API key or a header for {self.model} has an invalid character. Copy it again.")

    @property
    def model_id(self) -> str:
        """The model's name on its server."""
        return self.model.removeprefix(f"{self.vendor}/").removeprefix("responses/")

    @property
    def is_hosted(self) -> bool:
        """Whether this is the vendor's own server, and not a local one or a gateway."""
        vendor = CHATGPT_PLAN if self.vendor == CHATGPT else VENDORS.get(self.vendor)
        return self.base_url is None or (vendor is not None and self.base_url.rstrip("/") == vendor.base_url)

    @property
    def litellm_name(self) -> str:
        """The model's name for litellm."""
        if self.api and (self.is_custom or self.api == "openai-responses"):
            return f"{_LITELLM_PREFIXES[self.api]}/{self.model_id}"
        return self.model


def full_name(model: str) -> str:
    """A model's name as pygent shows and stores it."""
    return re.sub(r"^ollama/", f"{OLLAMA}/", model.strip())


def vendor_of(model: str) -> str:
    """The provider in a model's name or, for a name without one, in litellm's table. It is empty if unknown."""
    return model.partition("/")[0] if "/" in model else get_model_info(model).vendor


def key_variable(vendor: str) -> str:
    """The usual environment variable for a vendor's API key."""
    return f"{vendor.removesuffix('_chat').upper()}_API_KEY"


def vendor_endpoint(
    model: str,
    variables: Mapping[str, str],
    variable_files: Mapping[str, str] | None = None,
    base_url: str | None = None,
) -> Endpoint:
    """The endpoint of a model of one of litellm's providers, or of a ChatGPT plan.

    Args:
        model: The full name.
        variables: The environment variables that may hold the key and the URL.
        variable_files: For each variable that came from a file, that file.
        base_url: A URL that wins over the variables and the vendor's own.
    """
    vendor = vendor_of(model)
    if vendor == CHATGPT:
        return Endpoint(model, vendor, CHATGPT_PLAN.api, base_url or CHATGPT_PLAN.base_url)
    base_url = base_url or _base_url_for(vendor, variables)
    variable = next((name for name in _key_variables(vendor) if variables.get(name)), None)
    arguments = _ARGUMENTS.get(vendor, {})
    endpoint = Endpoint(
        model,
        vendor,
        _direct_api(model, vendor, base_url),
        base_url,
        api_key=variables[variable].strip() if variable else None,
        key_source=f"{variable} in {(variable_files or {}).get(variable, 'the environment')}" if variable else "",
        key_setting=f"{key_variable(vendor)} or llm.api_key",
        credentials={argument: variables[name] for name, argument in arguments.items() if name in variables},
    )
    if vendor == "anthropic" and not variable and variables.get("ANTHROPIC_AUTH_TOKEN"):  # What gateways use.
        return replace(endpoint, headers={"Authorization": f"Bearer {variables['ANTHROPIC_AUTH_TOKEN'].strip()}"})
    return endpoint


def custom_endpoint(model: str, provider: ProviderSettings, key_origin: str, base_url: str | None = None) -> Endpoint:
    """The endpoint of a model on a server under `[providers]`. `key_origin` is the file that sets its key."""
    vendor = vendor_of(model)
    if not (base_url or provider.base_url):
        raise UsageError(f'[providers.{vendor}] needs a URL. Add base_url = "https://HOST/v1".')
    return Endpoint(
        model,
        vendor,
        provider.api,
        base_url or provider.base_url,
        api_key=provider.api_key.get_secret_value().strip() if provider.api_key else None,
        key_source=f"providers.{vendor}.api_key in {key_origin}",
        key_setting=f"providers.{vendor}.api_key",
        headers=provider.headers,
        is_custom=True,
    )


def uses_litellm(endpoint: Endpoint, transport: Literal["auto", "litellm", "direct"]) -> bool:
    """Whether requests go through litellm, given the `llm.transport` setting."""
    if transport == "direct" and endpoint.api is None:
        raise UsageError(f'Pygent has no direct API for {endpoint.model}. Set llm.transport = "auto".')
    # litellm's own `chatgpt/` provider signs in with another program's client id, which OpenAI does not allow.
    return endpoint.api is None or (transport == "litellm" and endpoint.vendor != CHATGPT)


def ollama_url(variables: Mapping[str, str]) -> str:
    """Where Ollama listens. `OLLAMA_HOST` may leave out the scheme and the port."""
    host = (variables.get("OLLAMA_API_BASE") or variables.get("OLLAMA_HOST") or "127.0.0.1").rstrip("/")
    if "://" in host:
        return host
    return f"http://{host}" if ":" in host.rpartition("]")[2] else f"http://{host}:11434"


def _key_variables(vendor: str) -> list[str]:
    """`together_ai` has its key in `TOGETHER_AI_API_KEY` or `TOGETHERAI_API_KEY`."""
    usual = key_variable(vendor)
    return [usual, key_variable(vendor.replace("_", "")), *_OTHER_KEY_VARIABLES.get(vendor, [])]


def _base_url_for(vendor: str, variables: Mapping[str, str]) -> str | None:
    if vendor == OLLAMA:
        return ollama_url(variables)
    sdk_variable = variables.get(f"{vendor.upper()}_BASE_URL") if vendor in ("openai", "anthropic") else None
    own_server = VENDORS[vendor].base_url if vendor in VENDORS else None
    return sdk_variable or variables.get(f"{vendor.upper()}_API_BASE") or own_server


def _direct_api(model: str, vendor: str, base_url: str | None) -> API | None:
    if vendor == OLLAMA:
        return "ollama"
    # Most servers that imitate OpenAI have only chat completions.
    if vendor == "openai" and "/responses/" not in model and "api.openai.com" not in (base_url or ""):
        return "openai-chat"
    return VENDORS[vendor].api if vendor in VENDORS else None
