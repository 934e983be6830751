"""Asks for approvals on the terminal, with no app."""

import asyncio
import json
import os
import sys
import termios
from weakref import WeakKeyDictionary

from pygent.core.permissions.approval import ApprovalRequest, Decision
from pygent.messages import printable

_APPROVAL_LOCKS: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


def has_terminal() -> bool:
    """Return whether a person could see a question and answer it. A background job cannot read the terminal."""
    try:
        return os.isatty(2) and os.tcgetpgrp(2) == os.getpgrp()
    except OSError:
        return False


async def console_approval(request: ApprovalRequest) -> Decision:
    """An approval callback that asks on the terminal. Without a terminal, it denies the call."""
    if not has_terminal():
        return Decision(approved=False, reason="there is no terminal to ask on.")
    details = request.diff or request.command or json.dumps(request.arguments, indent=2, ensure_ascii=False)
    offered = {"y": ("yes", Decision(approved=True)), "n": ("no", Decision(approved=False))}
    if request.offers_edits:
        offered["a"] = ("all edits", Decision(approved=True, allow_edits=True))
    if request.host and request.rules:
        offered["s"] = ("for this session", Decision(approved=True, rules=request.rules))
        offered["p"] = ("always in this project", Decision(approved=True, rules=request.rules, scope="project"))
    choices = "".join(f"{key} = {words}, " for key, (words, _) in offered.items()) + "or say why not"
    label = "OUTSIDE THE SANDBOX" if request.leaves_sandbox else request.risk.name
    question = f"\n{request.name} [{label}]: {request.reason}\n{details.rstrip()}\nAllow? ({choices}) "
    async with _APPROVAL_LOCKS.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
        answer = await _ask(printable(question))
    key = {"yes": "y", "no": "n"}.get(answer.lower(), answer.lower())
    if key in offered:
        return offered[key][1]
    return Decision(approved=False, reason=answer if len(answer) > 1 else "")


async def _ask(question: str) -> str:
    """Read a line from the terminal itself, since stdin may be a pipe. It can be cancelled."""
    loop = asyncio.get_running_loop()
    typed = asyncio.Event()
    terminal = os.open(os.ttyname(2), os.O_RDONLY | os.O_NOCTTY)
    try:
        await asyncio.sleep(0.05)  # Let pending progress lines print first.
        termios.tcflush(terminal, termios.TCIFLUSH)  # Input typed before the question must not answer it.
        print(question, end="", file=sys.stderr, flush=True)
        loop.add_reader(terminal, typed.set)
        await typed.wait()
        return os.read(terminal, 4096).decode(errors="replace").strip()
    finally:
        loop.remove_reader(terminal)
        os.close(terminal)
