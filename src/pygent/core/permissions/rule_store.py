"""The active rules: those from the config, and those that the user saved for the session or the project."""

from dataclasses import dataclass
from typing import Literal

from pygent.config.folders import project_state
from pygent.config.private import wait_for_lock
from pygent.config.records import read_record, write_record
from pygent.config.rules import READ_ONLY_COMMANDS, Rule
from pygent.config.settings import Settings
from pygent.errors import UsageError

RECORD = "rules.json"

Outcome = Literal["allow", "ask", "deny"]
Scope = Literal["session", "project"]


@dataclass(frozen=True)
class Entry:
    """A rule, its outcome and its source. Only a rule with a `scope` can be removed by pygent."""

    outcome: Outcome
    rule: Rule
    source: str
    scope: Scope | None = None

    def __str__(self) -> str:
        return f"{self.outcome} {self.rule}  ({self.source})"


class RuleStore:
    """One session's rules."""

    def __init__(self, settings: Settings) -> None:
        self._root = settings.root
        permissions = settings.permissions
        origins = settings.provenance.origins
        outcomes: tuple[Outcome, ...] = ("deny", "ask", "allow")
        self.entries = [
            Entry(outcome, Rule.parse(text), origins.get(f"permissions.{outcome}", "settings"))
            for outcome in outcomes
            for text in getattr(permissions, outcome)
        ]
        if permissions.read_only_commands:
            source = origins.get("permissions.read_only_commands", "settings")
            self.entries.append(Entry("allow", Rule.parse(READ_ONLY_COMMANDS), source))
        self.entries += [_kept(Rule.parse(text), "project") for text in self._stored()]

    def rules(self, outcome: Outcome) -> tuple[Rule, ...]:
        """Return the rules with one outcome."""
        return tuple(entry.rule for entry in self.entries if entry.outcome == outcome)

    def add(self, text: str, scope: Scope) -> None:
        """Add an `allow` rule, or raise `UsageError` if the text is not a valid rule."""
        entry = _kept(Rule.parse(text), scope)
        if entry not in self.entries:
            self.entries.append(entry)
        if scope == "project":
            self._store(str(entry.rule), present=True)

    def remove(self, entry: Entry) -> None:
        """Remove a saved rule, or raise a `UsageError` that says where the rule is set."""
        if not entry.scope:
            raise UsageError(f"That rule is from {entry.source}. Remove it there.")
        if entry.scope == "project":
            self._store(str(entry.rule), present=False)
        self.entries.remove(entry)

    def _stored(self) -> list[str]:
        texts = read_record(self._root, RECORD).get("allow", [])
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise UsageError(
                f'{project_state(self._root) / RECORD}: "allow" must be a list of rules. Fix or delete it.'
            )
        return texts

    def _store(self, text: str, *, present: bool) -> None:
        # Read again under a lock: another session may have saved or removed rules since this one started.
        with wait_for_lock(project_state(self._root) / f"{RECORD}.lock", timeout=10):
            others = [other for other in self._stored() if other != text]
            write_record(self._root, RECORD, {"allow": [*others, text] if present else others})


def _kept(rule: Rule, scope: Scope) -> Entry:
    return Entry("allow", rule, f"kept for this {scope}", scope)
