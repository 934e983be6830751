"""Glob patterns as other agents write them: in lists that commas separate, and with `{a,b}` alternatives."""

import re

MAX_PATTERNS = 200
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def expand_braces(pattern: str) -> list[str]:
    """Return `*.ts` and `*.tsx` for `*.{ts,tsx}`. A pattern with too many alternatives is returned as it is."""
    pending = [pattern]
    expanded: list[str] = []
    while pending:
        if len(pending) + len(expanded) > MAX_PATTERNS:
            return [pattern]
        current = pending.pop(0)
        if braces := _BRACES.search(current):
            pending += [current[: braces.start()] + word + current[braces.end() :] for word in braces[1].split(",")]
        else:
            expanded.append(current)
    return list(dict.fromkeys(expanded))


def parse_globs(value: object) -> tuple[str, ...]:
    """The patterns in a front matter value. It is a list, or text that is often not valid YAML."""
    text = "\n".join(map(str, value)) if isinstance(value, list) else str(value or "").strip()
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    items = re.findall(r"(?:\{[^{}\n]*\}|[^,\n])+", re.sub(r"(?m)(^|\s)#.*", "", text))
    patterns = (item.strip().removeprefix("- ").strip(" \"'").removeprefix("./") for item in items)
    return tuple(glob for pattern in patterns if pattern for glob in expand_braces(pattern))[:MAX_PATTERNS]
