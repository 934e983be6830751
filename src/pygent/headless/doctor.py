"""`pygent doctor`: checks the set-up, and says how to fix each problem."""

import asyncio
import os
import shutil
import sys
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Literal

from pygent import __version__
from pygent.config.logs import log_file
from pygent.config.secrets import redact
from pygent.config.settings import Settings
from pygent.context.lsp.connection import Connection
from pygent.context.lsp.servers import Server, find_servers, server_environment
from pygent.core.providers.base import Request
from pygent.core.providers.discovery import choose_provider
from pygent.errors import PygentError, explain
from pygent.events import Notice, Waiting
from pygent.extensions.mcp.check import check_servers
from pygent.extensions.stops import Breakpoint
from pygent.headless.doctor_other_agents import describe_other_agents
from pygent.messages import UserMessage, printable
from pygent.workspace.process import Launch, run
from pygent.workspace.sandbox import sandbox_obstacle

MODEL_SECONDS = 120  # A local model may have to be loaded first.
PROGRAM_SECONDS = 30


@dataclass(frozen=True)
class Finding:
    """The result of one check. Pygent can work despite a `warn`."""

    verdict: Literal["ok", "warn", "FAIL"]
    text: str


async def report(load_settings: Callable[[], Settings]) -> int:
    """Print the findings as they come, and return the exit code."""
    verdicts = set()

    def show(topic: str, finding: Finding) -> None:
        verdicts.add(finding.verdict)
        print(printable(f"{finding.verdict:<5} {topic:<8} {redact(finding.text, settings)}"), flush=True)

    print(f"pygent {__version__}, Python {sys.version.split()[0]}, {sys.platform}")
    try:
        settings = load_settings()
        checks = _CHECKS
    except (PygentError, OSError) as error:
        settings = Settings()
        checks = {topic: _CHECKS[topic] for topic in ("log", "sandbox", "git", "rg")}
        show("config", Finding("FAIL", f"{explain(error)} The model and the servers are checked once this is fixed."))
    for topic, check in checks.items():
        try:
            async for finding in check(settings):
                show(topic, finding)
        except Exception as error:
            show(topic, Finding("FAIL", explain(error)))
    return int("FAIL" in verdicts)


async def _config(settings: Settings) -> AsyncIterator[Finding]:
    sources = ", ".join(dict.fromkeys(settings.provenance.origins.values())) or "the defaults"
    yield Finding("ok", f"For {settings.root}, from {sources}.")
    for notice in settings.provenance.notices:
        yield Finding("warn", notice)
    for text in settings.debug.breakpoints:
        Breakpoint.parse(text)


async def _log(settings: Settings) -> AsyncIterator[Finding]:
    try:
        (path := log_file()).parent.mkdir(mode=0o700, exist_ok=True)
        path.open("a").close()
        yield Finding("ok", f"{path}, at level {settings.debug.log_level}.")
    except OSError as error:
        yield Finding(
            "FAIL",
            f"{explain(error)} Make it writable, or set XDG_STATE_HOME. The log and undo need it.",
        )


async def _model(settings: Settings) -> AsyncIterator[Finding]:
    provider, _ = choose_provider(settings)
    request = Request([UserMessage("Reply with the word ok.")], effort=settings.llm.reasoning_effort)
    findings = []
    try:
        async with asyncio.timeout(MODEL_SECONDS):
            async for item in provider.stream(request):
                if isinstance(item, Waiting):  # A run would wait for the retries. Here the first failure is the answer.
                    raise PygentError(item.reason)
                if isinstance(item, Notice):
                    findings.append(Finding("warn", item.text))
    except TimeoutError:
        raise PygentError(f"{provider.model} gave no answer in {MODEL_SECONDS} s. Check its server's log.") from None
    finally:
        await provider.close()
    yield Finding("ok", f"{provider.model} answers.")
    if not provider.context_window:
        findings.append(
            Finding("warn", "Its context window is unknown until a request overflows. Set llm.context_window.")
        )
    for finding in findings:
        yield finding


async def _sandbox(settings: Settings) -> AsyncIterator[Finding]:
    if obstacle := await asyncio.to_thread(sandbox_obstacle, settings):
        yield Finding("warn", f"In auto mode commands will need approval, because {obstacle}.")
    else:
        yield Finding("ok", "The sandbox works, so auto mode runs commands without approval.")


async def _git(settings: Settings) -> AsyncIterator[Finding]:
    yield await _program("git", settings, "Install git; the git tool, batches and --worktree need it.")


async def _rg(settings: Settings) -> AsyncIterator[Finding]:
    yield await _program("rg", settings, "Install ripgrep; search is slower without it.")


async def _program(name: str, settings: Settings, fix: str) -> Finding:
    if not (path := shutil.which(name)):
        return Finding("warn", f"Not on PATH. {fix}")
    done = await run(Launch([path, "--version"], settings.root, os.environ), PROGRAM_SECONDS)
    said = done.output.strip().partition("\n")[0]
    return Finding("ok", said) if done.status == 0 else Finding("FAIL", f"{path} does not run: {said}. {fix}")


async def _mcp(settings: Settings) -> AsyncIterator[Finding]:
    if not (servers := await check_servers(settings)):
        yield Finding("ok", "No servers are configured.")
    for name, works, status in servers:
        fix = "" if works or "pygent mcp login" in status else f" Correct or remove [mcp.servers.{name}]."
        yield Finding("ok" if works else "FAIL", f"{name}: {status.rstrip('.')}.{fix}")


async def _other_agents(settings: Settings) -> AsyncIterator[Finding]:
    for verdict, text in await asyncio.to_thread(describe_other_agents, settings):
        yield Finding(verdict, text)


async def _language_servers(settings: Settings) -> AsyncIterator[Finding]:
    if not (servers := find_servers(settings)):
        yield Finding("warn", "None found, so edits get no diagnostics. Install one, or name one under [lsp.NAME].")
    elif not settings.provenance.trusted:
        names = ", ".join(server.name for server in servers)
        yield Finding("warn", f"Found {names}, but none starts in an untrusted project. Run `pygent trust`.")
    else:
        for finding in await asyncio.gather(*(_check_language_server(server, settings) for server in servers)):
            yield finding


async def _check_language_server(server: Server, settings: Settings) -> Finding:
    connection = None
    try:
        async with asyncio.timeout(PROGRAM_SECONDS):
            launch = Launch(server.command, settings.root, server_environment(settings))
            connection = await Connection.start(launch, lambda _method, _params: None)
            opening = {"processId": os.getpid(), "rootUri": settings.root.as_uri(), "capabilities": {}}
            await connection.request("initialize", opening)
        return Finding("ok", f"{server.name} answers, for {' '.join(server.extensions)}.")
    except (PygentError, OSError) as error:
        problem = f"gave no answer in {PROGRAM_SECONDS} s" if isinstance(error, TimeoutError) else explain(error)
        fix = f"Reinstall it, or set its command under [lsp.{server.name}]."
        return Finding("FAIL" if server.name in settings.lsp else "warn", f"{server.name} {problem.rstrip('.')}. {fix}")
    finally:
        if connection:
            await connection.close()


_CHECKS: dict[str, Callable[[Settings], AsyncIterator[Finding]]] = {
    "config": _config,
    "agents": _other_agents,
    "log": _log,
    "model": _model,
    "sandbox": _sandbox,
    "git": _git,
    "rg": _rg,
    "mcp": _mcp,
    "lsp": _language_servers,
}
