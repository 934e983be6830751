"""Asks Ollama what it has, and what a model can do."""

import asyncio
import re
from collections.abc import Mapping

from pygent.core.providers.catalog import Facts
from pygent.core.providers.connection import client_for
from pygent.messages import Json

VENDOR = "ollama_chat"  # litellm's name for the chat API, the only one that takes tools.
LARGEST_WINDOW = 32_768  # Ollama takes memory for the whole window at once, and many models claim 128,000 or more.
SMALLEST_WINDOW = 8_000
_FREE = {"input_cost_per_token": 0.0, "output_cost_per_token": 0.0}


def ollama_url(variables: Mapping[str, str]) -> str:
    """Where Ollama listens. `OLLAMA_HOST` may leave out the scheme and the port."""
    host = (variables.get("OLLAMA_API_BASE") or variables.get("OLLAMA_HOST") or "127.0.0.1").rstrip("/")
    if "://" in host:
        return host
    return f"http://{host}" if ":" in host.rpartition("]")[2] else f"http://{host}:11434"


def ollama_models(variables: Mapping[str, str]) -> list[str]:
    """The chat models that a running Ollama has, newest first; none if it is not running."""
    import httpx

    try:
        listed = httpx.get(f"{ollama_url(variables)}/api/tags", timeout=2, trust_env=False).json()["models"]
        return [model["name"] for model in listed if "embed" not in model["name"]]
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError):
        return []


async def describe(base_url: str, name: str, api_key: str | None) -> Facts | None:
    """A model's window and abilities, or None if Ollama does not tell. The request that follows will say why."""
    client = await asyncio.to_thread(client_for, base_url, api_key)
    import httpx

    try:
        async with client:
            response = await client.post(f"{base_url.rstrip('/')}/api/show", json={"model": name}, timeout=10)
        return _facts(response.raise_for_status().json())
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError, AttributeError):
        return None


def _facts(shown: Json) -> Facts:
    info, hosted = shown.get("model_info") or {}, bool(shown.get("remote_host"))
    supported = int(info.get(f"{info.get('general.architecture')}.context_length") or SMALLEST_WINDOW)
    own = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.MULTILINE)
    wanted = max(int(own[1]), SMALLEST_WINDOW) if own else LARGEST_WINDOW
    abilities = shown.get("capabilities", ["tools"])
    return Facts(
        VENDOR,
        supported if hosted else min(supported, wanted),
        takes_tools="tools" in abilities,
        takes_images="vision" in abilities,
        thinks="thinking" in abilities,
        prices={} if hosted else _FREE,
    )
