"""The Responses API on a ChatGPT plan."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from pygent.core.providers.apis.base import ModelProfile
from pygent.core.providers.apis.openai_responses import OpenAIResponses
from pygent.core.providers.base import Request
from pygent.core.providers.failures import AuthenticationError
from pygent.core.providers.replies import PartialReply
from pygent.core.providers.sign_in.chatgpt import access_token
from pygent.events import Event


class ChatGPTResponses(OpenAIResponses):
    """Signs requests with the stored sign-in, and keeps to the limits that OpenAI sets for plans."""

    namespace = "pygent"
    _token = ""

    async def auth_headers(self) -> dict[str, str]:
        """The current access token. Any pygent may have refreshed it since the last request."""
        self._token = await access_token()
        return {"Authorization": f"Bearer {self._token}"}

    async def list_models(self) -> list[str]:
        """The models that the plan includes."""
        models = (await self.fetch_json("/models"))["models"]
        return [model["slug"] for model in models if model.get("visibility", "list") == "list"]

    async def stream(
        self, request: Request, profile: ModelProfile, reply: PartialReply
    ) -> AsyncGenerator[Event | None]:
        """Send the request. If the token is refused before it was due to expire, refresh it and try once more."""
        profile = replace(profile, max_tokens=None, temperature=None)
        for is_last_attempt in (False, True):
            try:
                async with aclosing(super().stream(request, profile, reply)) as events:
                    async for event in events:
                        yield event
                return
            except AuthenticationError:
                if is_last_attempt or reply.has_begun or not self._token:
                    raise
                await access_token(refused=self._token)
