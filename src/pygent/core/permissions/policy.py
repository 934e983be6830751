"""The permission decision, as a pure function."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pygent.config.rules import READ_ONLY_COMMANDS, Rule
from pygent.config.settings import Mode
from pygent.core.permissions.commands import Command
from pygent.core.permissions.facts import CallFacts, Script
from pygent.core.permissions.matching import allowing, allows_path, may_restrict, names, restricts
from pygent.core.permissions.path_classifier import PathAccess
from pygent.core.permissions.read_only import fits_read_only_sandbox, is_read_only
from pygent.core.permissions.suggested_rules import fewest, for_command, for_path
from pygent.messages import ToolRisk
from pygent.workspace.process import SandboxKind

_READING = Rule(READ_ONLY_COMMANDS, "")


@dataclass(frozen=True)
class Allow:
    """The call runs without approval. `rules` are the rules that allowed it."""

    reason: str
    rules: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class Ask:
    """The call needs approval. `rules` required that; `suggested_rules` would allow such a call."""

    reason: str
    rules: tuple[Rule, ...] = ()
    suggested_rules: tuple[str, ...] = ()


@dataclass(frozen=True)
class Deny:
    """The call is denied."""

    reason: str
    rules: tuple[Rule, ...] = ()


Verdict = Allow | Ask | Deny


@dataclass(frozen=True)
class Policy:
    """The inputs of a decision besides the call.

    Attributes:
        sandbox: The sandbox that the call is meant for, from `sandbox_for`.
        no_sandbox: Why that sandbox does not work, or an empty string.
    """

    root: str
    mode: Mode = "ask"
    allow: tuple[Rule, ...] = ()
    ask: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    auto_approve_low_risk: bool = True
    sandbox: SandboxKind | None = None
    no_sandbox: str = ""

    @property
    def confinement(self) -> SandboxKind | None:
        """The sandbox that the call would run in. Outside plan mode, the read-only one comes with its rule."""
        if self.no_sandbox or (self.sandbox == "read-only" and self.mode != "plan" and _READING not in self.allow):
            return None
        return self.sandbox


def sandbox_for(call: CallFacts, policy: Policy) -> SandboxKind | None:
    """Return the sandbox that a call is meant for. A line that rules allow anyway needs no read-only one."""
    if policy.mode == "auto":
        return "writable" if call.sandboxable else None
    if not call.may_only_read or policy.mode == "unrestricted":
        return None
    if policy.mode == "plan":
        return "read-only"
    fits = all(map(fits_read_only_sandbox, call.scripts))
    return "read-only" if fits and not isinstance(decide(call, policy), Allow) else None


def decide(call: CallFacts, policy: Policy) -> Verdict:
    """Decide on a call: first `deny` rules, then plan mode, then `ask` rules, then each part of the call."""
    for rule in policy.deny:
        if restricts(rule, call, policy.root):
            return Deny(f"the rule deny {rule} forbids it", (rule,))
    looks = (
        (call.path_accesses or call.hosts) and not call.scripts and all(t.access == "read" for t in call.path_accesses)
    )
    if policy.mode == "plan" and call.risk is not ToolRisk.LOW and not (looks or policy.confinement):
        if policy.no_sandbox:
            return Deny(f"plan mode runs commands only in a sandbox, and {policy.no_sandbox}. Use the file tools")
        return Deny("plan mode changes nothing. Explore, then propose a plan")
    for rule in policy.ask:
        if restricts(rule, call, policy.root):
            return Ask(f"the rule ask {rule} matches", (rule,))
    for rule in (*policy.deny, *policy.ask):
        if may_restrict(rule, call):
            return Ask(f"a part is not known until it runs, and could match the rule {rule}", (rule,))
    if policy.mode == "unrestricted" and (call.risk is not ToolRisk.LOW or policy.auto_approve_low_risk):
        return Allow("unrestricted mode runs everything")
    if policy.sandbox == "read-only" and not policy.no_sandbox:
        if policy.mode == "plan":
            named = (access for script in call.scripts for access in (*script.redirects, *script.named))
            if secret := next((access.path for access in named if access.is_secret), None):
                return Deny(f"{secret} may hold secrets, so plan mode hides it from commands. read_file asks the user")
            runs = Allow("plan mode runs it in the read-only sandbox")
            return runs if policy.auto_approve_low_risk else Ask("auto_approve_low_risk is off")
        if _READING in policy.allow:
            return Allow(f"allowed by {_READING}", (_READING,))
        if isinstance(verdict := decide(call, replace(policy, sandbox=None)), Ask):
            return Ask(verdict.reason, suggested_rules=(READ_ONLY_COMMANDS,))

    verdicts = list(_parts(call, policy))
    if asks := [verdict for verdict in verdicts if isinstance(verdict, Ask)]:
        suggested_rules = (
            [offer for ask in asks for offer in ask.suggested_rules] if all(ask.suggested_rules for ask in asks) else []
        )
        reason = asks[0].reason
        if policy.mode == "auto" and call.scripts and not policy.confinement:
            reason += f", and {policy.no_sandbox if call.sandboxable else 'it would run outside the sandbox'}"
        return Ask(reason, suggested_rules=fewest(suggested_rules))
    rules = tuple(dict.fromkeys(rule for verdict in verdicts for rule in verdict.rules))
    return Allow(f"allowed by {', '.join(map(str, rules))}", rules) if rules else verdicts[0]


def _parts(call: CallFacts, policy: Policy) -> Iterator[Allow | Ask]:
    """Yield a verdict for each thing that the call does. All must be `Allow` for it to run without approval."""
    whole = _by_risk(call.risk, policy)
    if rule := next((rule for rule in policy.allow if names(rule, "tool", call.name)), None):
        whole = Allow("", (rule,))
    # A path rule allows reading and editing, but not everything else that a HIGH risk tool may do.
    beyond_files = call.risk is ToolRisk.HIGH and isinstance(whole, Ask)
    for access in sorted(call.path_accesses, key=lambda access: not access.risk_reason):
        if access.risk_reason or not beyond_files:
            yield _path(access, whole, policy)
    for script in call.scripts:
        if policy.confinement:
            yield from (_path(t, whole, policy) for t in (*script.redirects, *script.named) if t.is_secret)
        elif isinstance(whole, Allow):
            yield whole
        else:
            yield from _script(script, policy)
    for host in call.hosts:
        rule = next((rule for rule in policy.allow if names(rule, "web", host)), None)
        unlisted = Ask(f"no rule allows reaching {host}", suggested_rules=(f"web({host})",))
        yield Allow("", (rule,)) if rule else whole if isinstance(whole, Allow) else unlisted
    if policy.confinement:
        yield Allow("auto mode runs it in the sandbox")
    elif not (call.scripts or call.hosts) and (beyond_files or not call.path_accesses):
        yield whole if isinstance(whole, Allow) else Ask(whole.reason, suggested_rules=(f"tool({call.name})",))


def _by_risk(risk: ToolRisk, policy: Policy) -> Allow | Ask:
    if risk is ToolRisk.LOW:
        return Allow("LOW risk calls run") if policy.auto_approve_low_risk else Ask("auto_approve_low_risk is off")
    if risk is ToolRisk.MEDIUM and policy.mode in ("edits", "auto"):
        return Allow(f"MEDIUM risk calls run in {policy.mode} mode")
    return Ask(f"{risk.name} risk calls need approval in {policy.mode} mode")


def _path(access: PathAccess, ordinary: Allow | Ask, policy: Policy) -> Allow | Ask:
    if isinstance(ordinary, Allow) and not access.risk_reason and (ordinary.rules or not access.loss):
        return ordinary
    if rule := next((rule for rule in policy.allow if allows_path(rule, access, policy.root)), None):
        return Allow("", (rule,))
    name = access.path.removeprefix(f"{policy.root}/")
    if access.loss:
        return Ask(f"undo could not bring back {name}: {access.loss}", suggested_rules=for_path(access, policy.root))
    return Ask(
        f"{name} {access.risk_reason}" if access.risk_reason else ordinary.reason,
        suggested_rules=for_path(access, policy.root),
    )


def _script(script: Script, policy: Policy) -> Iterator[Allow | Ask]:
    if (whole_line := Rule("shell", script.text.strip())) in policy.allow:
        yield Allow("", (whole_line,))
        return
    if script.unsafe_reason or not (script.commands or script.redirects):
        yield Ask(script.unsafe_reason or "the line contains no command")
    for command in script.commands:
        yield from _command(command, script, policy)
    for access in script.redirects:
        if access.access == "read":
            yield _path(access, Allow("it only reads in the project"), policy)
        else:
            ordinary = _by_risk(ToolRisk.MEDIUM, policy)
            writes = Ask(f"it writes to {access.path.removeprefix(f'{policy.root}/')}")
            yield _path(access, ordinary if isinstance(ordinary, Allow) else writes, policy)
    yield from (_path(access, Ask(""), policy) for access in script.named if access.guard)


def _command(command: Command, script: Script, policy: Policy) -> Iterator[Allow | Ask]:
    rules = allowing(policy.allow, command)
    only_reads = is_read_only(command) and script.complete and not any(access.risk_reason for access in script.named)
    if only_reads and _READING in policy.allow:
        rules.append(_READING)
    if rules:
        yield Allow("", (rules[0],))
    elif not command.is_known:
        yield Ask("it is unclear which program would run")
    else:
        shown = command.text if len(command.text) <= 60 else f"{command.text[:57]}..."
        suggested_rules = (READ_ONLY_COMMANDS,) if only_reads else for_command(command)
        yield Ask(f"no rule allows `{shown}`", suggested_rules=suggested_rules)
    # `shell(timeout *)` does not allow whatever follows it, but `shell(timeout * make *)` allows `make`.
    for inner in command.inner:
        if not (inner.is_known and any(_spells_out(rule, command, inner) for rule in rules)):
            yield from _command(inner, script, policy)


def _spells_out(rule: Rule, outer: Command, inner: Command) -> bool:
    return "*" not in rule.pattern or (
        inner.program in rule.pattern.split()[1:] and not inner.variables and len(outer.inner) == 1
    )
