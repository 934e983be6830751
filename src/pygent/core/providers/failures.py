"""Turns a failed request into one clear line, in an error whose class says what to do about it."""

import json
import re
import time
from collections.abc import Mapping

from pygent.core.providers.endpoints import CHATGPT, Endpoint
from pygent.errors import ContextOverflowError, ProviderError
from pygent.messages import Json

_OVERFLOW = re.compile(
    r"context[ _-]?(length|window|size|limit)|(prompt|input) is too long|maximum (prompt|model) length"
    r"|exceeds the maximum number of tokens|too many (input )?tokens|reduce the length|max_new_tokens.? must be"
    r"|exceeded model token limit|request.too.large",
    re.IGNORECASE,
)
_CONTEXT_WINDOW = re.compile(
    r"(?:(?:context|prompt|model) (?:length|window|size|limit)(?: is| of)?(?: only)?|tokens allowed|token limit:"
    r"|n_ctx\W+|tokens >|\+ \d+ >|must be <=) ?\(?(\d[\d,]{2,})",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api.key.(not.valid|invalid|expired)|missing.{0,30}(api.key|credentials)", re.IGNORECASE)
# Requests that can never succeed, though llama.cpp answers them with status 500 and OpenRouter with 404.
_UNSUPPORTED = re.compile(
    r"input is not supported|requires --|must alternate|support (image|tool|function)", re.IGNORECASE
)
_NO_CREDIT = re.compile(r"insufficient.(quota|balance|credits)|credit balance", re.IGNORECASE)
_SPEND_LIMIT = re.compile(
    r"specified API usage limits|spend.limit|billing.hard.limit|key limit exceeded", re.IGNORECASE
)
_PLAN_LIMIT = re.compile(r"usage_limit_(exceeded|reached)")
# The HTTP status that an error inside a stream would have had, by its code or type.
_STATUS_OF_CODE = {"rate_limit": 429, "authentication": 401, "permission": 403, "not_found": 404, "invalid": 400}


class RetryableError(ProviderError):
    """A temporary failure, so that waiting or another model can help.

    Attributes:
        retry_after: The seconds that the server asked pygent to wait, if it did.
        max_retries: How many retries this kind of failure is worth, if that is fewer than usual.
    """

    def __init__(self, message: str, retry_after: float | None = None, max_retries: int | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.max_retries = max_retries


class StreamTimeoutError(RetryableError):
    """The server stopped sending."""

    def __init__(self, model: str, seconds: float) -> None:
        super().__init__(f"{model} sent nothing for {seconds:g} s.", max_retries=2)


class UnreachableError(RetryableError):
    """No connection could be made."""

    def __init__(self, server: str, proxy: str | None = None) -> None:
        if proxy:
            super().__init__(f"Cannot reach {server} through the proxy {proxy}. Check both, or set NO_PROXY.")
        else:
            super().__init__(f"Cannot reach {server}. Check that the server is up and the address is right.")


class QuotaError(RetryableError):
    """The account has reached a limit. Waiting does not help, but another model can."""

    def __init__(self, message: str) -> None:
        super().__init__(message, max_retries=0)


class PlanLimitError(QuotaError):
    """A subscription has reached its usage limit."""


class AuthenticationError(ProviderError):
    """The server refused the API key or the sign-in."""


class BadRequestError(ProviderError):
    """The server will never accept the request as it is. `detail` is its whole answer."""

    def __init__(self, message: str, detail: str) -> None:
        super().__init__(message)
        self.detail = detail


def reason(error: ProviderError) -> str:
    """What went wrong, without the advice that is added when pygent gives up on a model."""
    return str(error.__cause__ if isinstance(error.__cause__, RetryableError) else error)


def stream_interrupted(model: str) -> RetryableError:
    """The error for a stream that ended before its reply did."""
    return RetryableError(f"The reply from {model} was interrupted.")


def unknown_model(model: str) -> str:
    """The message for a model whose provider is not known."""
    return f'Unknown model "{model}". Write it as PROVIDER/NAME, such as ollama/NAME, or openai/NAME with --base-url.'


def error_in_stream(endpoint: Endpoint, error: Json | str) -> ProviderError:
    """The error for a failure that the server reported after it had sent status 200."""
    code = str(error.get("code") or error.get("type")) if isinstance(error, dict) else ""
    status = next((status for prefix, status in _STATUS_OF_CODE.items() if code.startswith(prefix)), 500)
    return error_from_response(endpoint, int(code) if code.isdecimal() else status, json.dumps({"error": error}))


def error_from_response(
    endpoint: Endpoint, status: int, body: str, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """The error for an HTTP status and its body. If the server quoted the API key, that is left out."""
    if endpoint.api_key and len(endpoint.api_key) >= 8:
        body = body.replace(endpoint.api_key, "***")
    model = endpoint.model
    message = _error_message(body)
    failure = f"The request to {model} failed with HTTP {status}: {message}."
    if quota_error := _quota_error(endpoint, status, body, message):
        return quota_error
    if status != 429 and (status == 413 or _OVERFLOW.search(body)):
        size = _CONTEXT_WINDOW.search(body)
        context_window = int(size[1].replace(",", "")) if size else None
        return ContextOverflowError(f"The request is too large for {model}: {message}.", context_window)
    if status in (401, 403) or _BAD_KEY.search(body):
        return _authentication_error(endpoint, message)
    if _UNSUPPORTED.search(body):
        return BadRequestError(failure, body)
    if status == 404 and endpoint.api == "ollama":
        name = endpoint.model_id
        return ProviderError(f"Ollama does not have {name}. Run `ollama pull {name}`, or pick one from `ollama list`.")
    if (status == 404 or "model_not_found" in body) and "/responses" not in message:
        return ProviderError(f"The server does not know {model}: {message}. Check --model and --base-url.")
    if status in (408, 409, 429) or status >= 500:
        return RetryableError(failure, _retry_after(headers or {}, body))
    return BadRequestError(failure, body)


def _quota_error(endpoint: Endpoint, status: int, body: str, message: str) -> QuotaError | None:
    model = endpoint.model
    if _PLAN_LIMIT.search(body):
        return PlanLimitError(
            f"The plan for {model} has reached its usage limit: {message}. "
            "Wait for it to reset, raise pygent's limit in the plan's settings, or switch models."
        )
    if _SPEND_LIMIT.search(body):
        return QuotaError(f"The account for {model} is at its spend limit: {message}. Raise it, or switch models.")
    if status == 402 or _NO_CREDIT.search(body):
        return QuotaError(f"The account for {model} is out of credit: {message}. Top it up, or switch models.")
    if status == 429 and re.search(r"limit: 0\b(?!\.\d)", body):
        return QuotaError(
            f"The tier of this API key does not include {model} (limit: 0). Upgrade it, or switch models."
        )
    if status == 429 and "request too large" in body.lower():
        return QuotaError(
            f"One request is larger than the account's rate limit for {model}: {message}. "
            "Use /compact, lower llm.context_window, or switch models."
        )
    return None


def _authentication_error(endpoint: Endpoint, message: str) -> AuthenticationError:
    if endpoint.vendor == CHATGPT:
        return AuthenticationError(f"ChatGPT refused the sign-in: {message}. Run `pygent login chatgpt`.")
    fix = f"Set {endpoint.key_setting}, or run `pygent login`."
    if endpoint.api_key:
        source = f" The key came from {endpoint.key_source}." if endpoint.key_source else ""
        return AuthenticationError(f"The API key for {endpoint.model} was refused: {message}. {fix}{source}")
    return AuthenticationError(f"The API key for {endpoint.model} is missing: {message}. {fix}")


def _error_message(body: str) -> str:
    """Return the server's message on one line, without the JSON and exception names around it."""
    field = re.search(r'"(?:message|error|detail)":\s*("(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})+")', body)
    if field:
        body = json.loads(field[1])
    words = re.sub(r"^(?:[\w.]+(?:Error|Exception)\w*\s*[:-]\s*)+|<[^<>]{1,200}>", " ", body[:2000])
    return " ".join(words.split())[:300].rstrip(".") or "no reason given"


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """The header, in seconds or as a date, or else the delay that Gemini puts in the body."""
    value = next((value.strip() for name, value in headers.items() if name.lower() == "retry-after"), "")
    if seconds := re.fullmatch(r"(\d+(?:\.\d+)?)", value) or re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", body):
        return float(seconds[1])
    from email.utils import mktime_tz, parsedate_tz

    date = parsedate_tz(value)
    return max(0.0, mktime_tz(date) - time.time()) if date else None
