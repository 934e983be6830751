"""What is known about a model: its context window, capabilities and prices."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from pygent.config.settings import EFFORTS, Effort, ModelSettings
from pygent.messages import Json

TABLE = "model_prices_and_context_window_backup.json"
INPUT = "input_cost_per_token"
OUTPUT = "output_cost_per_token"
CACHE_READ = "cache_read_input_token_cost"
CACHE_WRITE = "cache_creation_input_token_cost"
FREE = {INPUT: 0.0, OUTPUT: 0.0}
_MAX_ROW_BYTES = 20_000

# Pygent's default models, in case litellm's table drops or renames one: the context window, the longest reply,
# and US dollars for a million tokens of input, output, cache reads and cache writes.
_DEFAULT_MODELS = {
    "anthropic/claude-sonnet-5-5": (1_000_000, 128_000, 2, 10, 0.1, 2.5),
    "openai/gpt-6.2-sol": (922_000, 128_000, 2, 10, 0.1, 2.5),
    "gemini/gemini-3.1-pro-preview": (1_048_576, 65_536, 2, 12, 0.2, 2),
    "openrouter/openai/gpt-6.2-sol": (1_050_000, 128_000, 2, 10, 0.1, 2.5),
    "deepseek/deepseek-v4-pro": (1_000_000, 393_216, 1.32, 3.96, 0.044, 1.32),
    "mistral/mistral-large-4": (1_048_576, 1_048_576, 0.7, 2.1, 0.07, 0.7),
}


@dataclass(frozen=True)
class ModelInfo:
    """The facts about a model. An unknown model is assumed to support everything until its server says otherwise.

    Attributes:
        vendor: litellm's name for the provider.
        effort_levels: The reasoning efforts that it accepts, or None if that is not known.
        adaptive_thinking: Whether a Claude model chooses its own thinking budget, as those after 4.5 do.
        supports_system_updates: Whether a Claude model accepts system messages in mid-conversation.
        parameter_count: Its size, if a local server reports that.
        prices: US dollars a token, under the keys of litellm's table.
    """

    vendor: str = ""
    context_window: int | None = None
    max_output_tokens: int | None = None
    supports_tools: bool = True
    supports_images: bool = True
    supports_reasoning: bool = True
    supports_temperature: bool = True
    effort_levels: tuple[Effort, ...] | None = None
    adaptive_thinking: bool = True
    supports_system_updates: bool = True
    prices: Json = field(default_factory=dict)
    parameter_count: int | None = None

    def cost(self, sent: int, received: int, cache_read: int = 0, cache_written: int = 0) -> float | None:
        """The price of one request, or None if it is unknown. `sent` includes the cached tokens."""
        input_price = self._price(INPUT, sent)
        output_price = self._price(OUTPUT, sent)
        if input_price is None or output_price is None:
            return None
        read_price = self._price(CACHE_READ, sent)
        write_price = self._price(CACHE_WRITE, sent) or input_price
        uncached = max(0, sent - cache_read - cache_written)
        cache_cost = cache_read * (input_price if read_price is None else read_price) + cache_written * write_price
        return uncached * input_price + cache_cost + received * output_price

    def with_overrides(self, overrides: ModelSettings | None) -> "ModelInfo":
        """These facts, corrected by the model's row under `[models]`."""
        if overrides is None:
            return self
        prices = self.prices
        given = {INPUT: overrides.input_cost, OUTPUT: overrides.output_cost, CACHE_READ: overrides.cached_cost}
        for key, dollars in given.items():
            if dollars is not None:  # The table's higher prices for long prompts go too.
                prices = {name: price for name, price in prices.items() if not name.startswith(key)}
                prices[key] = dollars / 1e6
        return replace(
            self,
            context_window=overrides.context_window or self.context_window,
            max_output_tokens=overrides.max_output_tokens or self.max_output_tokens,
            prices=prices,
        )

    def _price(self, key: str, sent: int) -> float | None:
        """Some vendors charge more for every token once the prompt passes a size."""
        tiers = {}
        for name, price in self.prices.items():
            tier = re.fullmatch(rf"{key}_above_(\d+)k_tokens", name)
            if tier and sent > int(tier[1]) * 1000:
                tiers[int(tier[1])] = price
        found: float | None = tiers[max(tiers)] if tiers else self.prices.get(key)
        return found


@cache
def get_model_info(model: str) -> ModelInfo:
    """Look a model up by its litellm name, without importing litellm."""
    vendor, _, name = model.partition("/") if "/" in model else ("", "", model)
    name = name.removeprefix("responses/")
    table = _read_table()
    row = _find_row(table, model) or _find_row(table, name)  # The large vendors' models are listed with no prefix.
    if row and row["litellm_provider"].startswith(vendor):
        return _from_row(vendor or row["litellm_provider"], row)
    if own_row := _DEFAULT_MODELS.get(f"{vendor}/{name}"):
        context_window, max_output_tokens, *dollars = own_row
        keys = (INPUT, OUTPUT, CACHE_READ, CACHE_WRITE)
        prices = {key: price / 1e6 for key, price in zip(keys, dollars, strict=True)}
        return ModelInfo(vendor, context_window, max_output_tokens, prices=prices)
    return ModelInfo(vendor)


def _from_row(vendor: str, row: Json) -> ModelInfo:
    levels = row.get("reasoning_effort_levels") or ["low", "medium", "high"]
    levels += [level for level in EFFORTS if row.get(f"supports_{level}_reasoning_effort")]
    if vendor == "anthropic" and not row.get("thinking_always_on"):
        levels.append("none")
    return ModelInfo(
        vendor,
        row.get("max_input_tokens"),
        row.get("max_output_tokens"),
        supports_tools=row.get("supports_function_calling", True),
        supports_images=row.get("supports_vision", False),
        supports_reasoning=row.get("supports_reasoning", False),
        supports_temperature=row.get("supports_sampling_params", True),
        effort_levels=tuple(level for level in EFFORTS if level in levels),
        adaptive_thinking=row.get("supports_adaptive_thinking", False),
        supports_system_updates=row.get("supports_mid_conversation_system", False),
        prices={key: price for key, price in row.items() if "cost" in key},
    )


def _read_table() -> bytes:
    spec = find_spec("litellm")
    path = Path(spec.origin).with_name(TABLE) if spec and spec.origin else None
    return path.read_bytes() if path and path.is_file() else b""


def _find_row(table: bytes, name: str) -> Json | None:
    """Parse one row, however the file is indented. Parsing all of it would add 60 ms and 20 MB to every start."""
    key = re.search(re.escape(json.dumps(name).encode()) + rb"\s*:\s*(?=\{)", table)
    if not key:
        return None
    text = table[key.end() : key.end() + _MAX_ROW_BYTES].decode(errors="ignore")
    row: Json = json.JSONDecoder().raw_decode(text)[0]
    return row if "litellm_provider" in row else None
