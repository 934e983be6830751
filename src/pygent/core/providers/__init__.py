"""Model providers."""

from pygent.core.providers.base import Provider, Request
from pygent.core.providers.llm import LLMProvider
from pygent.core.providers.wire import from_openai, to_openai
from pygent.errors import ProviderError

__all__ = ["LLMProvider", "Provider", "ProviderError", "Request", "from_openai", "to_openai"]
