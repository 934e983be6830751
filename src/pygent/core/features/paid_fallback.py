"""Offers an API key's model when a subscription runs out."""

import secrets

from pygent.core.parts import Feature, Turn
from pygent.core.permissions.approval import ApprovalRequest, Decision
from pygent.core.providers.discovery import choose_provider, models_with_keys
from pygent.core.providers.endpoints import vendor_of
from pygent.core.providers.failures import PlanLimitError
from pygent.errors import ProviderError
from pygent.events import Notice, Waiting
from pygent.messages import ToolRisk


class PaidFallback(Feature):
    """Asks before a turn moves from a plan to a paid key. Models under `llm.fallbacks` take over without asking."""

    async def on_provider_error(self, turn: Turn, error: ProviderError) -> bool:
        """At a plan's limit, switch to a model whose key is set, if the user agrees."""
        parts = self.parts
        tried = {vendor_of(name) for name in (parts.provider.model, *parts.settings.llm.fallbacks)}
        models = [model for model in models_with_keys(parts.settings) if vendor_of(model) not in tried]
        if not (isinstance(error, PlanLimitError) and models):
            return False
        model = min(models, key=lambda model: vendor_of(model) != "openai")  # The plan's own vendor comes first.
        if not parts.gate.callback:
            parts.emit(Notice(f'To continue with your API key at a limit, set llm.fallbacks = ["{model}"].', "warning"))
            return False
        reason = "your plan is at its limit, and this model is billed to your API key"
        request = ApprovalRequest(secrets.token_hex(6), "switch_model", {"model": model}, ToolRisk.HIGH, reason)
        answer = await parts.gate.callback(request)
        decision = answer if isinstance(answer, Decision) else Decision(approved=answer is True)
        if not decision.approved:
            return False
        model = str((decision.arguments or {}).get("model", model))
        await parts.use_provider(choose_provider(parts.settings, model)[0])
        parts.emit(Waiting(0, "Switching models."))
        parts.emit(Notice(f"Switching to {model}, which is billed to your API key. {error}", "warning"))
        return True
