"""Finds secrets, and redacts them in text."""

import hashlib
import re
from contextlib import suppress
from urllib.parse import unquote

from pygent.config.logins import read_logins
from pygent.config.settings import LLMSettings, ProviderSettings, Settings
from pygent.errors import UsageError

MASK = re.compile(r"\[masked secret [0-9a-f]{6}\]")

_PROVIDERS = (
    "PYGENT|OPENAI|ANTHROPIC|GEMINI|GOOGLE|PALM|AZURE|MISTRAL|CODESTRAL|GROQ|XAI|DEEPSEEK|OPENROUTER|OR|TOGETHER(AI)?"
    "|FIREWORKS(AI)?|COHERE|CO|PERPLEXITY(AI)?|CEREBRAS|SAMBANOVA|DEEPINFRA|MOONSHOT|DASHSCOPE|NVIDIA|NEBIUS|NOVITA"
    "|HUGGINGFACE|REPLICATE|OLLAMA|LITELLM|LM_STUDIO|HOSTED_VLLM|DATABRICKS|WATSONX|AI21|ZAI|MINIMAX|LLAMA|VERCEL_AI"
)
_KEY_ENDING = r"(_\w+)?_(API_KEY|API_TOKEN|AUTH_TOKEN|AD_TOKEN)"
_PROVIDER_KEY = re.compile(rf"({_PROVIDERS}){_KEY_ENDING}|AWS_BEARER_TOKEN_BEDROCK|VERTEXAI_CREDENTIALS")
_AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_SECRET_NAME = re.compile(r"(?i)((API|ACCESS|SECRET|PRIVATE)[_-]?KEY|TOKEN|SECRET|PASSWORD|AUTHORIZATION)$")
# Each pattern starts with literal text, which keeps the search fast.
_TOKEN_PATTERNS = [
    re.compile(rf"{start}(?<![A-Za-z0-9]{start}){rest}")
    for start, rest in (
        ("sk-", r"(?=[\w-]{0,60}[0-9A-Z])(?=[\w-]{0,40}[A-Za-z0-9]{12})[\w-]{20,}"),
        ("[sr]k_live_", r"\w{16,}"),
        ("gh[pousr]_", r"[A-Za-z0-9]{30,}"),
        ("github_pat_", r"\w{30,}"),
        ("glpat-", r"[\w-]{20,}"),
        ("A[KS]IA", r"[A-Z0-9]{16}\b"),
        ("AIza", r"[\w-]{35}"),
        ("xox[abeprs]-", r"[\w-]{10,}"),
        ("(?:gsk_|npm_|xai-)", r"[A-Za-z0-9]{32,}"),
        ("hf_", r"[A-Za-z0-9]{32,}"),
        ("pypi-Ag", r"[\w-]{40,}"),
        ("eyJ", r"[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]{16,}"),
    )
]
_PRIVATE_KEY = re.compile(r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)((?:(?!-----).){0,20000})", re.DOTALL)
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/]{40,}={0,2}|(?<=\\n)[A-Za-z0-9+/]{40,}={0,2}")


def provider_keys(settings: Settings) -> dict[str, str]:
    """The environment variables that hold a model provider's API key, with their values."""
    vendor = re.sub(r"\W", "_", (settings.llm.name or "").partition("/")[0]).upper()
    configured = _configured_keys(settings)
    return {
        name: value
        for name, value in settings.provenance.variables.items()
        if _PROVIDER_KEY.fullmatch(name)
        or name == f"{vendor}_API_KEY"
        or (vendor in ("BEDROCK", "SAGEMAKER") and name in _AWS_KEYS)
        or (value in configured and _is_distinct(value))
    }


def redact(text: str, settings: Settings) -> str:
    """Replace known keys and common token formats with placeholders. A secret always gets the same placeholder."""
    for secret in _known(settings):
        if secret in text:
            text = text.replace(secret, _placeholder_for(secret) + "\n" * secret.count("\n"))  # Keep line numbers.
    for shape in _TOKEN_PATTERNS:
        text = shape.sub(lambda found: _placeholder_for(found[0]), text)
    return _PRIVATE_KEY.sub(lambda key: key[1] + _KEY_LINE.sub(lambda line: _placeholder_for(line[0]), key[2]), text)


def _known(settings: Settings) -> list[str]:
    pairs = [*settings.provenance.variables.items()]
    for server in settings.mcp.servers.values():
        pairs += [*server.env.items(), *server.headers.items()]
    for provider in settings.providers.values():
        pairs += provider.headers.items()
    values = {value.removeprefix("Bearer ").strip() for name, value in pairs if _SECRET_NAME.search(name[-16:])}
    values |= _configured_keys(settings)
    with suppress(UsageError):  # Read each time, because any pygent may have refreshed the tokens.
        if (logins := read_logins()) and logins.chatgpt:
            values |= {logins.chatgpt.access_token, logins.chatgpt.refresh_token}
    return sorted(filter(_is_distinct, values), key=len, reverse=True)


def _configured_keys(settings: Settings) -> set[str]:
    """The API keys of the model servers in the settings, and the passwords in their URLs."""
    keys = set()
    servers: list[LLMSettings | ProviderSettings] = [settings.llm, *settings.providers.values()]
    for server in servers:
        if server.api_key:
            keys.add(server.api_key.get_secret_value())
        if password := re.match(r"\w+://[^/:]*:([^/]*)@", server.base_url or ""):
            keys |= {password[1], unquote(password[1])}
    return keys


def _is_distinct(value: str) -> bool:
    """Whether a value is unlike ordinary text. Redacting a dummy key such as `ollama` would garble source code."""
    return len(value) >= 8 and (len(value) >= 16 or value.startswith("sk-") or any(map(str.isdigit, value)))


def _placeholder_for(secret: str) -> str:
    return f"[masked secret {hashlib.sha256(secret.encode(errors='replace')).hexdigest()[:6]}]"
