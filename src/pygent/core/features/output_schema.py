"""Validates a turn's answer against a JSON Schema."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pygent.core.parts import AgentContext, Feature, Turn
from pygent.errors import PygentError, UsageError
from pygent.messages import Json, UserMessage

MAX_RETRIES = 2
INSTRUCTION = "When the work is done, your last message must be only JSON, with no other text, that fits this schema:\n"
_CODE_FENCE = re.compile(r"```\w*\n(.*?)\n?```", re.DOTALL)


class OutputSchema(Feature):
    """Tells the model the schema, and asks again if the answer does not fit. Without a schema it does nothing."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self._validator: Any = None
        self._retries = 0

    def set_schema(self, schema: Json | None) -> None:
        """Set the schema for later turns, or raise a `UsageError` if it is not a valid one."""
        self._validator = None if schema is None else _validator_for(schema)

    async def before_turn(self, turn: Turn) -> None:
        """Tell the model what its answer must look like."""
        self._retries = 0
        if self._validator:
            note = INSTRUCTION + json.dumps(self._validator.schema, ensure_ascii=False)
            self.parts.inbox.append(UserMessage(note, automatic=True, lasting=True))

    async def after_step(self, turn: Turn) -> None:
        """Check the answer of a model that is done."""
        if not self._validator or turn.reply.tool_calls or self.parts.inbox:
            return
        answer = turn.reply.text.strip()
        if fenced := _CODE_FENCE.fullmatch(answer):
            answer = fenced[1]
        problem = self._problem_with(answer)
        if not problem:
            turn.reply = replace(turn.reply, text=answer)
        elif self._retries < MAX_RETRIES:
            self._retries += 1
            note = f"Your answer does not fit the schema: {problem}. Send only the corrected JSON."
            self.parts.inbox.append(UserMessage(note, automatic=True))
        else:
            raise PygentError(
                f"The answer did not fit the output schema in {MAX_RETRIES + 1} tries: {problem}. "
                "Simplify the schema, or use another model."
            )

    async def after_turn(self, turn: Turn) -> None:
        """Clear the text of a turn that did not finish, so that a script cannot mistake it for the answer."""
        if self._validator and turn.status != "finished":
            turn.reply = replace(turn.reply, text="")

    def _problem_with(self, answer: str) -> str:
        from jsonschema.exceptions import best_match

        try:
            error = best_match(self._validator.iter_errors(json.loads(answer, parse_constant=_refuse_constant)))
        except (ValueError, RecursionError) as invalid:
            return f"it is not JSON ({invalid})"
        return f"at {error.json_path}, {error.message[:500]}" if error else ""


def _validator_for(schema: Json) -> Any:
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        kind.check_schema(schema)
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
    except jsonschema.SchemaError as error:
        raise UsageError(f"The output schema is not valid at {error.json_path}: {error.message[:300]}.") from None
    except Unresolvable:
        raise UsageError(
            f'The output schema refers to "{reference}", which it does not contain. Put it in "$defs".'
        ) from None
    except (TypeError, AttributeError, RecursionError):
        raise UsageError('The output schema is not valid JSON Schema. Check its "$schema" and its nesting.') from None
    return kind(schema, registry=Registry())  # An empty registry, so that no reference is ever downloaded.


def _references(value: object) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("$ref"), str):
        yield value["$ref"]
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _references(item)


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")
