"""The provider for any model that litellm names."""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from itertools import islice
from typing import Any

from pygent.config.settings import LLMSettings
from pygent.core.providers import ollama
from pygent.core.providers.access import address_of
from pygent.core.providers.assembler import Assembler
from pygent.core.providers.base import Provider, Request
from pygent.core.providers.catalog import Facts, look_up
from pygent.core.providers.direct import DirectTransport
from pygent.core.providers.encoder import Dialect, Encoder
from pygent.core.providers.failures import BadRequestError, OutageError, StallError, UnreachableError, broke_off
from pygent.core.providers.litellm_transport import LiteLLMTransport
from pygent.core.providers.patience import Patience, pace_of
from pygent.core.providers.text_calls import tools_in_prompt
from pygent.errors import ContextOverflowError, ProviderError, UsageError
from pygent.events import Event, Notice, Waiting
from pygent.messages import AssistantMessage, Json

HOSTED_FIRST_TOKEN = 600  # Seconds. A hosted model may think for long, but has nothing to load.


def full_name(model: str) -> str:
    """A model's name as pygent sends, shows and stores it."""
    return re.sub(r"^ollama/", f"{ollama.VENDOR}/", model.strip())


class LLMProvider(Provider):
    """A model by its litellm name, such as `anthropic/claude-sonnet-5-5`. Options are the keys of `[llm]`."""

    def __init__(
        self,
        model: str,
        api_key: str | None = None,
        *,
        patience: Patience | None = None,
        credentials: Json | None = None,
        **options: Any,
    ) -> None:
        self._settings = settings = LLMSettings.model_validate({"model": model, **options})
        self.model = full_name(settings.name or model)
        self._patience, self._credentials = patience or Patience(), credentials or {}
        self._is_ollama = self._must_ask = self.model.startswith(f"{ollama.VENDOR}/")
        self._reached = False
        base_url, api_key = settings.base_url, api_key and api_key.strip()
        if self._is_ollama:
            base_url = (base_url or ollama.ollama_url(os.environ)).rstrip("/").removesuffix("/v1")
            self._patience = replace(self._patience, stall=self._patience.first_token)  # It sends a call only whole.
        elif self.model.startswith("openai/"):
            base_url = base_url or address_of("openai", os.environ)
            api_key = api_key or os.environ.get("OPENAI_API_KEY") or ("none" if base_url else None)
        if not base_url:
            self._patience = replace(self._patience, first_token=min(self._patience.first_token, HOSTED_FIRST_TOKEN))
        self._base_url, self._api_key = base_url or "", api_key
        self._transport = _transport(self.model, base_url, api_key, settings.transport)
        self._learn(Facts(ollama.VENDOR) if self._is_ollama else look_up(self.model))

    async def prepare(self) -> None:
        """Ask Ollama for the model's window and abilities, until it has answered once."""
        name = self.model.partition("/")[2]
        if self._must_ask and (facts := await ollama.describe(self._base_url, name, self._api_key)):
            self._must_ask = False
            self._learn(facts)

    async def stream(self, request: Request) -> AsyncIterator[Event | AssistantMessage]:
        """Yield events as the reply comes, and the whole reply last. What may pass is retried."""
        outages: list[OutageError] = []
        wasted = 0.0
        if not await self._transport.ready(self._patience.loading):
            yield Notice("Loading litellm; the first start after an install is the slowest.")
        while True:
            await self.prepare()
            async for waiting in self._keep_pace():
                yield waiting
            assembler = Assembler(self.model, self._facts)
            stalls = sum(isinstance(outage, StallError) for outage in outages)
            try:
                async for event in self._attempt(request, assembler, stalls):
                    yield event
                reply = assembler.reply(request.tools, self._encoder.call_ids)
                break
            except ContextOverflowError as error:
                self.context_window = error.window or self.context_window
                raise
            except BadRequestError as error:
                if (dialect := self._encoder.dialect.mended(error.detail)) == self._encoder.dialect:
                    raise
                self._speak(dialect)
                yield Notice(f"{error} Going on in a form that it takes.")
            except OutageError as error:
                if isinstance(error, UnreachableError) and not self._reached:
                    error.retries = 2  # A wrong address is likelier than a restart.
                if (seconds := self._patience.delay(error, outages)) is None:
                    raise _given_up(error, len(outages)) from error
                outages.append(error)
                wasted += assembler.usage.cost or 0
                yield Waiting(seconds, str(error))
                await asyncio.sleep(seconds)
        if assembler.finish == "length" and not reply.tool_calls:
            yield Notice("The reply was cut at its token limit. Ask for the rest, or raise llm.max_tokens.", "warning")
        cost = reply.usage.cost
        yield replace(reply, usage=replace(reply.usage, cost=None if cost is None else cost + wasted))

    def warm(self) -> None:
        """Begin importing litellm, if it will be needed."""
        self._transport.warm()

    async def close(self) -> None:
        """Let go of connections."""
        await self._transport.close()

    def _learn(self, facts: Facts) -> None:
        self._facts = facts
        self.context_window = self._settings.context_window or facts.window
        self._speak(Dialect(facts.takes_tools, facts.takes_images, short_ids=facts.vendor == "mistral"))

    def _speak(self, dialect: Dialect) -> None:
        self._encoder = Encoder(self.model, dialect)
        self.takes_images = dialect.images

    async def _keep_pace(self) -> AsyncIterator[Waiting]:
        if rate := self._settings.requests_per_minute:
            while seconds := pace_of(self._base_url or self._facts.vendor, rate).claim():
                yield Waiting(round(seconds, 2), f"Keeping to {rate:g} requests a minute.")
                await asyncio.sleep(seconds)

    async def _attempt(self, request: Request, assembler: Assembler, stalls: int) -> AsyncIterator[Event]:
        """Send the request once, and feed what comes to the assembler."""
        if not self._encoder.dialect.tools:
            request = tools_in_prompt(request)
        messages = self._encoder.encode(request.messages)
        async with aclosing(self._transport.chunks(self._options(request), messages)) as chunks:
            while True:
                limit = self._patience.stall * 2**stalls if assembler.begun else self._patience.first_token
                try:
                    async with asyncio.timeout(limit):
                        chunk = await anext(chunks)
                    events = list(assembler.feed(chunk))
                except StopAsyncIteration:
                    return
                except (TimeoutError, OutageError) as error:
                    if assembler.finish:  # Only the count of tokens is lost.
                        return
                    if isinstance(error, TimeoutError):
                        raise StallError(self.model, limit) from None
                    raise
                except (AttributeError, TypeError):  # A chunk that is not in the format.
                    raise broke_off(self.model) from None
                self._reached = True
                for event in events:
                    yield event

    def _options(self, request: Request) -> Json:
        settings, facts, dialect = self._settings, self._facts, self._encoder.dialect
        options = {
            **self._credentials,
            "stream": True,
            "stream_options": {"include_usage": True} if dialect.usage else None,
            "tools": list(request.tools) or None,
            "temperature": settings.temperature,
            "reasoning_effort": settings.reasoning_effort if facts.thinks else None,
            dialect.reply_limit: settings.max_tokens and min(settings.max_tokens, facts.longest_reply or 10**9),
        }
        if self._is_ollama:  # By default it takes a small window, and silently cuts the prompt to fit.
            options |= {"num_ctx": self.context_window, "extra_body": {"truncate": False}}
        elif "claude" in self.model and facts.vendor != "openai" and request.tools:
            options["cache_control_injection_points"] = _breakpoints(request)
        return {key: value for key, value in options.items() if value is not None}


def _transport(model: str, base_url: str | None, api_key: str | None, kind: str) -> DirectTransport | LiteLLMTransport:
    if base_url and not re.fullmatch(r"https?://([^/\s]*@)?(\[[\w:.%]+\]|[\w.-]+)(:\d{1,5})?([/?]\S*)?", base_url):
        raise UsageError(f"The base URL of {model} is not a web address. Write it as http://localhost:8000/v1.")
    if api_key and not (api_key.isascii() and api_key.isprintable()):
        raise UsageError(f"The API key for {model} holds a character that no key has. Copy it again.")
    # OpenAI's own newer models take tools only through its Responses API, which litellm speaks.
    plain = re.match("openai/(?!responses/)", model) and (kind == "direct" or "api.openai.com" not in (base_url or ""))
    if kind != "litellm" and plain and base_url:
        return DirectTransport(model, base_url, api_key)
    if kind == "direct":
        raise UsageError('The direct transport needs an openai/ model and a base_url. Set llm.transport = "auto".')
    return LiteLLMTransport(model, base_url, api_key)


def _breakpoints(request: Request) -> list[Json]:
    """Where Anthropic should cache: after the system prompt, at the end, and where the request before this ended.

    It looks only twenty blocks back from a breakpoint, which one step with many calls can exceed.
    """
    ages = (age for age, message in enumerate(reversed(request.messages), 1) if message.role == "assistant")
    ends = [-1, *(-age - 1 for age in islice(ages, 1))]
    return [{"location": "message", "role": "system"}, *({"location": "message", "index": end} for end in ends)]


def _given_up(error: OutageError, retried: int) -> ProviderError:
    if isinstance(error, UnreachableError) or error.retries == 0:
        return OutageError(str(error))
    when = f"in {error.retry_after:.0f} s" if error.retry_after else "later"
    tries = f" Gave up after {retried + 1} tries." if retried else ""
    return OutageError(f"{error}{tries} Try again {when}, or switch models.")
