"""Windows, abilities and prices from the table that litellm ships, read without importing litellm."""

import json
import re
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from pygent.messages import Json

TABLE = "model_prices_and_context_window_backup.json"
_LONGEST_ROW = 20_000


@dataclass(frozen=True)
class Facts:
    """What is known of a model. One that nobody knows is assumed able, until its server says otherwise.

    Attributes:
        vendor: litellm's name for the provider.
        prices: US dollars a token, under the table's keys.
    """

    vendor: str = ""
    window: int | None = None
    longest_reply: int | None = None
    takes_tools: bool = True
    takes_images: bool = True
    thinks: bool = True
    prices: Json = field(default_factory=dict)

    def cost(self, sent: int, received: int, cache_read: int = 0, cache_written: int = 0) -> float | None:
        """The price of one request, or None if it is unknown. `sent` includes the tokens of the cache."""
        plain, output = self._price("input_cost_per_token", sent), self._price("output_cost_per_token", sent)
        if plain is None or output is None:
            return None
        read = self._price("cache_read_input_token_cost", sent) or plain
        written = self._price("cache_creation_input_token_cost", sent) or plain
        fresh = max(0, sent - cache_read - cache_written)
        return fresh * plain + cache_read * read + cache_written * written + received * output

    def _price(self, key: str, sent: int) -> float | None:
        """Some vendors charge more for every token once the prompt passes a size."""
        tiers = {
            int(found[1]) * 1000: price
            for name, price in self.prices.items()
            if (found := re.fullmatch(rf"{key}_above_(\d+)k_tokens", name)) and sent > int(found[1]) * 1000
        }
        price: float | None = tiers[max(tiers)] if tiers else self.prices.get(key)
        return price


@cache
def look_up(model: str) -> Facts:
    """The facts for a litellm model name. The table lists the big vendors' models without their prefix."""
    vendor, _, name = model.partition("/") if "/" in model else ("", "", model)
    spec = find_spec("litellm")
    path = Path(spec.origin).with_name(TABLE) if spec and spec.origin else None
    table = path.read_bytes() if path and path.is_file() else b""
    row = _row(table, model) or _row(table, name.removeprefix("responses/"))
    if not row or not row["litellm_provider"].startswith(vendor):
        return Facts(vendor)
    return Facts(
        vendor or row["litellm_provider"],
        row.get("max_input_tokens"),
        row.get("max_output_tokens"),
        takes_tools=row.get("supports_function_calling", True),
        takes_images=row.get("supports_vision", False),
        prices={key: price for key, price in row.items() if "cost" in key},
    )


def _row(table: bytes, name: str) -> Json | None:
    """Parse the one row: the whole table would add 50 ms to every start."""
    key = f"{json.dumps(name)}: ".encode()
    if (start := table.find(key + b"{")) < 0:
        return None
    text = table[start + len(key) : start + _LONGEST_ROW].decode(errors="ignore")
    row: Json = json.JSONDecoder().raw_decode(text)[0]
    return row if "litellm_provider" in row else None
