"""Decides whether a sandboxed command may reach a host, as a pure function."""

from contextlib import suppress

from pygent.config.rules import Rule
from pygent.core.permissions.matching import names
from pygent.core.permissions.policy import Allow, Ask, Deny, Policy, Verdict
from pygent.workspace.sandbox.call import Destination
from pygent.workspace.sandbox.network.addresses import canonical_host

# A registry and the hosts that it serves its downloads from are one question.
REGISTRIES = {
    "PyPI": ("pypi.org", "files.pythonhosted.org"),
    "the npm registry": ("registry.npmjs.org", "registry.yarnpkg.com"),
    "crates.io": ("crates.io", "index.crates.io", "static.crates.io"),
    "the Go module proxy": ("proxy.golang.org", "sum.golang.org"),
    "RubyGems": ("rubygems.org", "index.rubygems.org"),
    "Maven Central": ("repo.maven.apache.org", "repo1.maven.org"),
    "GitHub": (
        *("github.com", "codeload.github.com"),
        *("objects.githubusercontent.com", "release-assets.githubusercontent.com"),
    ),
}


def decide_host(destination: Destination, policy: Policy) -> Verdict:
    """Decide on a connection. A `web` rule can restrict it, but cannot allow it: a command can also send data."""
    host = destination.host
    if destination.kind == "host port":
        return Ask(f"a draft wants to reach port {destination.port} of your machine, and cannot take that back")
    for rule in policy.deny:
        if rule.kind in ("net", "web") and _matches(rule, host):
            return Deny(f"the rule deny {rule} forbids reaching {host}", (rule,))
    for rule in policy.ask:
        if rule.kind in ("net", "web") and _matches(rule, host):
            return Ask(f"the rule ask {rule} matches {host}", (rule,))
    rules = [rule for rule in policy.allow if rule.kind == "net" and _matches(rule, host)]
    if exact := [rule for rule in rules if is_exact(rule)]:
        return Allow(f"allowed by {exact[0]}", (exact[0],))
    if destination.kind == "private":
        return Ask(f"{host} has a private address, which no wildcard allows", suggested_rules=(f"net({host})",))
    if rules:
        return Allow(f"allowed by {rules[0]}", (rules[0],))
    registry = next((f" ({name})" for name, hosts in REGISTRIES.items() if host in hosts), "")
    suggested = tuple(f"net({each})" for each in asked_together(host))
    return Ask(f"no rule allows reaching {host}{registry}", suggested_rules=suggested)


def asked_together(host: str) -> tuple[str, ...]:
    """Return the hosts that one answer about a host applies to."""
    return next((hosts for hosts in REGISTRIES.values() if host in hosts), (host,))


def is_exact(rule: Rule) -> bool:
    """Return whether a rule names one host, with no wildcard."""
    return bool(_named_host(rule))


def _matches(rule: Rule, host: str) -> bool:
    return _named_host(rule) == host if is_exact(rule) else names(rule, rule.kind, host)


def _named_host(rule: Rule) -> str:
    with suppress(ValueError):
        return canonical_host(rule.pattern.removeprefix("[").removesuffix("]").encode("idna").decode())
    return ""
