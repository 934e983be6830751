"""Models."""

from pygent.core.providers.base import Provider, Request
from pygent.core.providers.llm import LLMProvider
from pygent.errors import ProviderError

__all__ = ["LLMProvider", "Provider", "ProviderError", "Request"]
