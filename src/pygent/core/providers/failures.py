"""Turns what went wrong on either transport into one clear line."""

from pygent.errors import ProviderError


def rejected(model: str, status: int, detail: str) -> ProviderError:
    """The error for an HTTP status."""
    said = " ".join(detail.split())[:300].rstrip(".")
    if status in (401, 403):
        return ProviderError(f"The API key for {model} was refused: {said}. Set the provider's key, or llm.api_key.")
    if status == 404:
        return ProviderError(f"The server does not know {model}: {said}. Check --model and --base-url.")
    return ProviderError(f"The request to {model} failed with HTTP {status}: {said}.")


def unreachable(model: str, base_url: str | None) -> ProviderError:
    """The error for a connection that could not be made, or broke."""
    return ProviderError(f"Cannot reach {base_url or model}. Check that the server is up and the address is right.")
