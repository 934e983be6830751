"""A vendor's key, address and further credentials, by the variables that litellm documents.

litellm reads only the environment, where a `.env` must not go, since commands would inherit it.
"""

from collections.abc import Mapping

from pygent.core.providers import ollama

_AWS = {
    "AWS_ACCESS_KEY_ID": "aws_access_key_id",
    "AWS_SECRET_ACCESS_KEY": "aws_secret_access_key",
    "AWS_SESSION_TOKEN": "aws_session_token",
    "AWS_REGION_NAME": "aws_region_name",
}
_VERTEX = {f"VERTEXAI_{name.upper()}": f"vertex_{name}" for name in ("project", "location", "credentials")}
_ARGUMENTS = {"azure": {"AZURE_API_VERSION": "api_version"}, "bedrock": _AWS, "sagemaker": _AWS, "vertex_ai": _VERTEX}


def key_variable(vendor: str) -> str:
    """The usual variable for the vendor's API key."""
    return f"{_prefix(vendor)}_API_KEY"


def key_of(vendor: str, variables: Mapping[str, str]) -> str | None:
    """The vendor's API key. `together_ai` has it in `TOGETHER_AI_API_KEY` or `TOGETHERAI_API_KEY`."""
    return variables.get(key_variable(vendor)) or variables.get(f"{_prefix(vendor).replace('_', '')}_API_KEY")


def address_of(vendor: str, variables: Mapping[str, str]) -> str | None:
    """The server, if it is not the vendor's own."""
    if vendor == ollama.VENDOR:
        return ollama.ollama_url(variables)
    own_name = variables.get(f"{vendor.upper()}_BASE_URL") if vendor in ("openai", "anthropic") else None
    return own_name or variables.get(f"{vendor.upper()}_API_BASE")


def credentials_of(vendor: str, variables: Mapping[str, str]) -> dict[str, str]:
    """What else the vendor needs, as arguments for litellm."""
    return {argument: variables[name] for name, argument in _ARGUMENTS.get(vendor, {}).items() if name in variables}


def _prefix(vendor: str) -> str:
    return vendor.removesuffix("_chat").upper()
