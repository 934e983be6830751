"""Turns what went wrong on either transport into one clear line, of a kind that says what to do about it."""

import json
import re
import time
from collections.abc import Mapping

from pygent.core.providers.access import key_variable
from pygent.errors import ContextOverflowError, ProviderError

_OVERFLOW = re.compile(
    r"context[ _-]?(length|window|size|limit)|(prompt|input) is too long|maximum (prompt|model) length"
    r"|exceeds the maximum number of tokens|too many (input )?tokens|reduce the length|max_new_tokens.? must be"
    r"|exceeded model token limit|request.too.large",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?:(?:context|prompt|model) (?:length|window|size|limit)(?: is| of)?(?: only)?|tokens allowed|token limit:"
    r"|n_ctx\W+|tokens >|\+ \d+ >|must be <=) ?\(?(\d[\d,]{2,})",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api.key.(not.valid|invalid|expired)|missing.{0,30}(api.key|credentials)", re.IGNORECASE)
_UNABLE = re.compile(r"input is not supported|requires --")  # llama.cpp says these with status 500.
_NO_CREDIT = re.compile(r"insufficient.(quota|balance|credits)|credit balance", re.IGNORECASE)


class OutageError(ProviderError):
    """A failure that may pass, so that waiting or another model can help.

    Attributes:
        retry_after: The seconds that the server asked for, if it did.
        retries: The most retries that this kind of failure is worth, if that is fewer than usual.
    """

    def __init__(self, message: str, retry_after: float | None = None, retries: int | None = None) -> None:
        super().__init__(message)
        self.retry_after, self.retries = retry_after, retries


class StallError(OutageError):
    """The server fell silent."""

    def __init__(self, model: str, seconds: float) -> None:
        super().__init__(f"{model} sent nothing for {seconds:g} s.", retries=2)


class UnreachableError(OutageError):
    """No connection could be made."""

    def __init__(self, place: str) -> None:
        super().__init__(f"Cannot reach {place}. Check that the server is up and the address is right.")


class BadRequestError(ProviderError):
    """The server will never take the request as it is. `detail` is all that it said."""

    def __init__(self, message: str, detail: str) -> None:
        super().__init__(message)
        self.detail = detail


def reason(error: ProviderError) -> str:
    """What went wrong, without the advice that follows once pygent has given up on a model."""
    return str(error.__cause__ if isinstance(error.__cause__, OutageError) else error)


def broke_off(model: str) -> OutageError:
    """The error for a stream that ended before its reply did."""
    return OutageError(f"The reply from {model} broke off.")


def rejected(
    model: str, status: int, body: str, headers: Mapping[str, str] | None = None, api_key: str | None = None
) -> ProviderError:
    """The error for an HTTP status and the body that came with it, less the key if the server quoted that."""
    body = body.replace(api_key, "***") if api_key and len(api_key) >= 8 else body
    said = _gist(body)
    vendor, _, name = model.partition("/")
    if status != 429 and (status == 413 or _OVERFLOW.search(body)):
        window = int(found[1].replace(",", "")) if (found := _WINDOW.search(body)) else None
        return ContextOverflowError(f"The request is too large for {model}: {said}.", window)
    if status in (401, 403) or _BAD_KEY.search(body):
        variable = key_variable(vendor) if name else "the provider's key"
        fault = "is missing" if re.match(r"Missing .*key", said, re.IGNORECASE) else f"was refused: {said}"
        return ProviderError(f"The API key for {model} {fault}. Set {variable} or llm.api_key.")
    if status == 402 or _NO_CREDIT.search(body):
        return OutageError(f"The account for {model} is out of credit: {said}. Top it up, or switch models.", retries=0)
    if status == 404 and vendor == "ollama_chat":
        return ProviderError(f"Ollama does not have {name}. Run `ollama pull {name}`, or pick one from `ollama list`.")
    if status == 404 or "model_not_found" in body:
        return ProviderError(f"The server does not know {model}: {said}. Check --model and --base-url.")
    failure = f"The request to {model} failed with HTTP {status}: {said}."
    if status in (408, 409, 429) or (status >= 500 and not _UNABLE.search(body)):
        return OutageError(failure, _retry_after(headers or {}, body))
    return BadRequestError(failure, body)


def _gist(body: str) -> str:
    """The server's own words on one line, without the JSON and the names of exceptions around them."""
    if found := re.search(
        r'"(?:message|error|detail)":\s*("(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})+")', body
    ):
        body = json.loads(found[1])
    words = re.sub(r"^(?:[\w.]+(?:Error|Exception)\w*\s*[:-]\s*)+|<[^<>]{1,200}>", " ", body[:2000])
    return " ".join(words.split())[:300].rstrip(".") or "no reason given"


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """The header, in seconds or as a date, or else the delay that Gemini puts in the body."""
    value = next((value.strip() for name, value in headers.items() if name.lower() == "retry-after"), "")
    if found := re.fullmatch(r"(\d+(?:\.\d+)?)", value) or re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", body):
        return float(found[1])
    from email.utils import mktime_tz, parsedate_tz

    return max(0.0, mktime_tz(date) - time.time()) if (date := parsedate_tz(value)) else None
