"""Turns an MCP server's request for input into questions for the user."""

import math
import re
from urllib.parse import urlsplit

from pygent.core.providers.sign_in.browser import open_browser
from pygent.messages import Json
from pygent.prompter import Question, QuestionCallback

MAX_FIELDS = 30
MAX_TEXT = 2000
MAX_ATTEMPTS = 5
SEND = "Send"
START_OVER = "Start over"
DECLINE = "Decline"
LEAVE_EMPTY = "Leave it empty"
SKIP = "-"
OPEN = "Open it"
_BOOLEANS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


class _CancelledError(Exception):
    """The user dismissed a question, or gave no valid answer to it."""


async def elicit(server: str, request: Json, ask: QuestionCallback) -> Json:
    """Ask for what the parameters of an `elicitation/create` request describe, and return the request's result."""
    heading = f"The MCP server {server} asks: {request['message'][:MAX_TEXT]}"
    try:
        if request.get("mode") == "url":
            return await _offer_page(heading, request["url"], ask)
        return await _fill_form(heading, request["requestedSchema"], ask)
    except _CancelledError:
        return {"action": "cancel"}


async def _offer_page(heading: str, url: str, ask: QuestionCallback) -> Json:
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname:
        return {"action": "decline"}
    text = f"{heading}\n\nIt wants you to open a page on {address.hostname}:\n{url}"
    if await _choose(ask, text, OPEN, DECLINE) == DECLINE:
        return {"action": "decline"}
    open_browser(url)
    await _choose(ask, f"Finish on that page, then continue here.\n{url}", "Continue")
    return {"action": "accept"}


async def _fill_form(heading: str, schema: Json, ask: QuestionCallback) -> Json:
    """Ask for one field after the other. The answers are shown once more before several are sent."""
    fields = {name: field for name, field in (schema.get("properties") or {}).items() if isinstance(field, dict)}
    if len(fields) > MAX_FIELDS:
        return {"action": "decline"}
    choice = START_OVER
    while choice == START_OVER:
        content = {}
        for number, (name, field) in enumerate(fields.items(), 1):
            position = f" ({number} of {len(fields)})" if len(fields) > 1 else ""
            label = f"{heading}\n\n{field.get('title') or name}{position}"
            value = await _ask_field(label, field, ask, is_required=name in (schema.get("required") or ()))
            if value is not None:
                content[name] = value
        if len(fields) == 1:
            break
        summary = "\n".join([f"{heading}\n", *(f"{name}: {_as_answer(value)}" for name, value in content.items())])
        choice = await _choose(ask, summary.strip(), *((SEND, START_OVER) if fields else ("Accept",)), DECLINE)
    return {"action": "decline"} if choice == DECLINE else {"action": "accept", "content": content}


async def _ask_field(label: str, field: Json, ask: QuestionCallback, *, is_required: bool) -> object:
    from jsonschema import Draft202012Validator, FormatChecker
    from jsonschema.exceptions import best_match
    from referencing import Registry

    # An empty registry keeps a `$ref` in the schema from being fetched.
    validator = Draft202012Validator(field, format_checker=FormatChecker(), registry=Registry())
    choices = _choices(field)
    is_list = field.get("type") == "array"
    lines = [label, str(field.get("description") or "")[:MAX_TEXT]]
    if is_list:
        lines.append(f"Separate several with commas: {', '.join(choices)}")
    titles = {value: title for title, value in choices.items()}
    default = [_as_answer(field["default"], titles)] if field.get("default") not in (None, "", []) else []
    options = tuple(dict.fromkeys([*default, *choices, *(() if is_required else [LEAVE_EMPTY])]))
    if field.get("type") in ("integer", "number") and not choices:  # A typed digit would choose an option.
        lines += [f"The default is {text}." for text in default]
        lines += () if is_required else [f"Type {SKIP} to leave it empty."]
        options = ()
    problem = ""
    for _ in range(MAX_ATTEMPTS):
        answer = await _answer(ask, Question("\n".join(filter(None, [*lines, problem])), options))
        if answer in (LEAVE_EMPTY, SKIP) and not is_required:
            return None
        if is_list and answer not in choices:
            value: object = [choices.get(word, word) for word in re.split(r"\s*,\s*", answer) if word]
        else:
            value = [choices[answer]] if is_list else choices.get(answer, _parse(answer, field.get("type")))
        if not (error := best_match(validator.iter_errors(value))):
            return value
        problem = f"That answer is not valid: {error.message}."
    raise _CancelledError


def _choices(field: Json) -> dict[str, object]:
    """The values that a field can have, by their titles. It is empty for free text."""
    if field.get("type") == "boolean":
        return {"Yes": True, "No": False}
    item = field.get("items") or field
    if titled := [option for option in item.get("oneOf") or item.get("anyOf") or () if "const" in option]:
        return {str(option.get("title") or option["const"]): option["const"] for option in titled}
    values = item.get("enum") or ()
    return dict(zip(map(str, item.get("enumNames") or values), values, strict=False))


def _parse(answer: str, kind: object) -> object:
    """Return the answer as a value of the field's type, or unchanged if it is not one."""
    if kind == "boolean":
        return _BOOLEANS.get(answer.lower(), answer)
    if kind in ("integer", "number") and re.fullmatch(r"[-+]?\d{1,100}", answer):
        return int(answer)
    if kind == "number" and re.fullmatch(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?", answer) and math.isfinite(float(answer)):
        return float(answer)
    return answer


def _as_answer(value: object, titles: dict[object, str] | None = None) -> str:
    if isinstance(value, list):
        return ", ".join(_as_answer(item, titles) for item in value)
    return (titles or {}).get(value, str(value))


async def _choose(ask: QuestionCallback, text: str, *options: str) -> str:
    """Ask until the answer is one of the options."""
    by_name = {option.lower(): option for option in options}
    for _ in range(MAX_ATTEMPTS):
        if option := by_name.get((await _answer(ask, Question(text, options))).lower()):
            return option
    raise _CancelledError


async def _answer(ask: QuestionCallback, question: Question) -> str:
    if not (answer := (await ask(question) or "").strip()):
        raise _CancelledError
    return answer
