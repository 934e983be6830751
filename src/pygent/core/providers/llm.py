"""The provider for any model by its name. It owns retries, timeouts and rate limits; a `ModelAPI` does the rest."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from pygent.config.settings import API, LLMSettings, ModelSettings
from pygent.core.providers import guided
from pygent.core.providers.apis.base import ModelAPI, ModelProfile
from pygent.core.providers.base import Provider, Request
from pygent.core.providers.catalog import FREE, ModelInfo, get_model_info
from pygent.core.providers.compat import Compat
from pygent.core.providers.endpoints import CHATGPT, Endpoint, full_name, uses_litellm, vendor_endpoint
from pygent.core.providers.failures import BadRequestError, RetryableError, StreamTimeoutError, UnreachableError
from pygent.core.providers.replies import PartialReply
from pygent.core.providers.retries import RetryPolicy, limiter_for
from pygent.core.providers.text_calls import tools_in_prompt
from pygent.errors import ContextOverflowError, ProviderError
from pygent.events import Event, Notice, TextDelta, Waiting
from pygent.messages import AssistantMessage, Json

HOSTED_FIRST_TOKEN_TIMEOUT = 600  # Seconds. A hosted model may think for long, but has nothing to load.

# Each API's module and class. Only the one in use is imported.
_APIS: dict[API, tuple[str, str]] = {
    "anthropic": ("anthropic_messages", "AnthropicMessages"),
    "openai-responses": ("openai_responses", "OpenAIResponses"),
    "openai-chat": ("openai_chat", "OpenAIChat"),
    "gemini": ("gemini", "Gemini"),
    "ollama": ("ollama", "Ollama"),
}


class LLMProvider(Provider):
    """A model by its name, such as `anthropic/claude-sonnet-5-5`.

    Args:
        model: The name, as `PROVIDER/NAME`.
        api_key: By default, the one in the provider's environment variable.
        patience: The retries and timeouts.
        credentials: More arguments for litellm, such as AWS keys.
        endpoint: The server and key, if they are already worked out.
        overrides: The model's row under `[models]`.
        **options: Keys of `[llm]`, such as `base_url`.
    """

    def __init__(
        self,
        model: str,
        api_key: str | None = None,
        *,
        patience: RetryPolicy | None = None,
        credentials: Json | None = None,
        endpoint: Endpoint | None = None,
        overrides: ModelSettings | None = None,
        **options: Any,
    ) -> None:
        self._settings = LLMSettings.model_validate({"model": model, **options})
        self.model = full_name(self._settings.name or model)
        endpoint = endpoint or vendor_endpoint(self.model, os.environ, base_url=self._settings.base_url)
        if api_key:
            endpoint = replace(endpoint, api_key=api_key.strip(), key_source="")
        self._endpoint = replace(endpoint, credentials={**endpoint.credentials, **(credentials or {})})
        self._retry_policy = patience or RetryPolicy()
        self._overrides = overrides
        self._api = self._make_api()
        if self._api.has_web_search():
            self.web_search_host = urlsplit(self._endpoint.base_url or "").hostname
        self._has_described = False
        self._has_answered = False
        self._set_model_info(_known_info(self._endpoint))

    async def prepare(self) -> None:
        """Ask the server about the model, until it has answered once."""
        if not self._has_described and (info := await self._api.describe(self._profile.info)):
            self._has_described = True
            if info != self._profile.info:
                self._set_model_info(info)

    async def stream(self, request: Request) -> AsyncIterator[Event | AssistantMessage]:
        """Yield events as the reply arrives, and the whole reply last. Temporary failures are retried."""
        request = replace(request, effort=self._settings.reasoning_effort or request.effort)
        failures: list[RetryableError] = []
        cost_of_failures = 0.0
        withheld: list[str] = []
        if not await self._api.wait_until_ready(self._retry_policy.import_notice_delay):
            yield Notice("Loading litellm; the first start after an install is the slowest.")
        while True:
            await self.prepare()
            async for waiting in self._wait_for_rate_limit():
                yield waiting
            partial = PartialReply()
            try:
                is_guided = self._profile.compat.guided and bool(request.tools)
                sent = guided.guided_request(request, withheld) if is_guided else request
                async for event in self._attempt(sent, partial, failures):
                    if not (is_guided and isinstance(event, TextDelta)):
                        yield event
                if is_guided:
                    guided.read_step(partial)
                reply = partial.to_message(self.model, request.tools, _call_ids(request))
                repeats = [
                    call.name for call in reply.tool_calls if is_guided and guided.is_repeat(call, request.messages)
                ]
                if not repeats or len(withheld) >= guided.MAX_REPEATS:
                    break
                withheld += repeats
                cost_of_failures += partial.usage(self._profile.info).cost or 0
            except ContextOverflowError as error:
                self.context_window = error.window or self.context_window
                raise
            except BadRequestError as error:
                yield Notice(f"{error} Retrying {await self._adjust_for(error, request)}.")
            except RetryableError as error:
                if isinstance(error, UnreachableError) and not self._has_answered:
                    error.max_retries = 2  # A wrong address is likelier than a restart.
                seconds = self._retry_policy.delay(error, failures)
                if seconds is None:
                    raise _final_error(error, len(failures)) from error
                failures.append(error)
                cost_of_failures += partial.usage(self._profile.info).cost or 0
                yield Waiting(seconds, str(error))
                await asyncio.sleep(seconds)
        if is_guided and reply.text:
            yield TextDelta(reply.text)
        usage = partial.usage(self._profile.info)
        yield replace(reply, usage=usage if usage.cost is None else replace(usage, cost=usage.cost + cost_of_failures))

    async def list_models(self) -> list[str]:
        """The full names of the models on this model's server. It is empty if the server does not list them."""
        try:
            names = await self._api.list_models()
        except (ProviderError, LookupError, TypeError, AttributeError):
            return []
        prefix = self.model.removesuffix(self._endpoint.model_id) or f"{self._endpoint.vendor}/"
        return [f"{prefix}{name}" for name in names]

    def warm(self) -> None:
        """Begin importing litellm, if it will be needed."""
        self._api.warm()

    async def close(self) -> None:
        """Close the connections."""
        await self._api.close()

    def _make_api(self) -> ModelAPI:
        endpoint = self._endpoint
        direct = None
        if endpoint.api:
            module, name = ("chatgpt", "ChatGPTResponses") if endpoint.vendor == CHATGPT else _APIS[endpoint.api]
            direct = getattr(import_module(f"pygent.core.providers.apis.{module}"), name)(endpoint)
        if uses_litellm(endpoint, self._settings.transport) or direct is None:
            from pygent.core.providers.apis.litellm import LiteLLM

            return LiteLLM(endpoint, direct)
        api: ModelAPI = direct
        return api

    def _set_model_info(self, info: ModelInfo) -> None:
        settings = self._settings
        info = info.with_overrides(self._overrides)
        info = replace(info, context_window=settings.context_window or info.context_window)
        max_tokens = settings.max_tokens and min(settings.max_tokens, info.max_output_tokens or settings.max_tokens)
        is_small = isinstance(info.parameter_count, int) and 0 < info.parameter_count < guided.MAX_PARAMETERS
        self.is_guided = is_small if settings.guided is None else settings.guided
        compat = Compat(tools=info.supports_tools, images=info.supports_images, guided=self.is_guided)
        if self._endpoint.vendor == "mistral":
            compat = replace(compat, short_ids=True, alternating_turns=True, reasoning_content="none")
        temperature = settings.temperature if info.supports_temperature else None
        self._profile = ModelProfile(info, compat, max_tokens, temperature)
        self.context_window = info.context_window
        self.takes_images = compat.images

    async def _adjust_for(self, error: BadRequestError, request: Request) -> str:
        """Adjust later requests to suit the server, and describe the change. Raises the error if nothing would help."""
        # The model's name is not part of the complaint, even if it contains "vision".
        complaint = (
            error.detail.replace(self._endpoint.model_id, "") if len(self._endpoint.model_id) > 6 else error.detail
        )
        adjustment = self._profile.compat.adjusted_for_error(complaint, request.messages)
        if adjustment is None:
            raise error
        compat, change = adjustment
        if compat.responses_only and self._endpoint.api == "openai-chat":
            await self._api.close()
            self._endpoint = replace(self._endpoint, api="openai-responses")
            self._api = self._make_api()
        self._profile = replace(self._profile, compat=compat)
        self.takes_images = compat.images
        self.is_guided = compat.guided
        return change

    async def _wait_for_rate_limit(self) -> AsyncIterator[Waiting]:
        if rate := self._settings.requests_per_minute:
            while seconds := limiter_for(self._endpoint.base_url or self._endpoint.vendor, rate).acquire():
                yield Waiting(round(seconds, 2), f"Keeping to {rate:g} requests a minute.")
                await asyncio.sleep(seconds)

    async def _attempt(
        self, request: Request, reply: PartialReply, failures: list[RetryableError]
    ) -> AsyncIterator[Event]:
        """Send the request once. Any bytes from the server restart the timeout."""
        if not self._profile.compat.tools:
            request = tools_in_prompt(request)
        policy = self._retry_policy
        long_timeout = policy.first_token_timeout
        if self._endpoint.is_hosted:
            long_timeout = min(long_timeout, HOSTED_FIRST_TOKEN_TIMEOUT)
        idle_timeout = policy.idle_timeout * 2 ** sum(isinstance(error, StreamTimeoutError) for error in failures)
        async with aclosing(self._api.stream(request, self._profile, reply)) as events:
            while True:
                is_waiting_for_model = not reply.has_begun or (self._api.pauses_mid_reply and not reply.finish_reason)
                timeout = long_timeout if is_waiting_for_model else idle_timeout
                try:
                    async with asyncio.timeout(timeout):
                        event = await anext(events)
                except StopAsyncIteration:
                    return
                except (TimeoutError, RetryableError) as error:
                    if reply.finish_reason:  # Only the token counts are lost.
                        return
                    if isinstance(error, TimeoutError):
                        raise StreamTimeoutError(self.model, timeout) from None
                    raise
                self._has_answered = True
                if event:
                    yield event


def _known_info(endpoint: Endpoint) -> ModelInfo:
    """What is known about a model before its server is asked."""
    if endpoint.api == "ollama":
        return ModelInfo(endpoint.vendor)
    if endpoint.vendor == CHATGPT:  # The plan pays for it.
        return replace(get_model_info(f"openai/{endpoint.model_id}"), prices=FREE)
    if endpoint.is_custom:  # A gateway may serve a well-known model.
        return get_model_info(endpoint.litellm_name)
    return get_model_info(endpoint.model)


def _call_ids(request: Request) -> set[str]:
    replies = (message for message in request.messages if isinstance(message, AssistantMessage))
    return {call.id for reply in replies for call in reply.tool_calls}


def _final_error(error: RetryableError, retries: int) -> ProviderError:
    """The error to give up with, which adds advice unless the failure has its own."""
    if isinstance(error, UnreachableError):
        return RetryableError(str(error))
    if error.max_retries == 0:
        return type(error)(str(error))
    when = f"in {error.retry_after:.0f} s" if error.retry_after else "later"
    attempts = f" Gave up after {retries + 1} tries." if retries else ""
    return RetryableError(f"{error}{attempts} Try again {when}, or switch models.")
