"""The command line. It imports nothing heavy until it knows what to run."""

import gc
import os
import pkgutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from pygent import __version__, commands, litellm_import
from pygent.commands._options import Options, model_options
from pygent.errors import PygentError, explain

# Allocations between garbage collections. With Python's own numbers, collections slow the imports at start-up.
FIRST_COLLECTION_AFTER = 200_000
COLLECT_EVERY = 50_000


def _tune_process() -> None:
    """Make the changes to the whole process that the library must not make in a host program."""
    gc.set_threshold(FIRST_COLLECTION_AFTER)
    gc.callbacks.append(_at_first_collection)
    # httpx imports its own command line, and with it rich and pygments, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    litellm_import.import_context = _tuned_litellm_import


def _at_first_collection(_phase: str, _counts: dict[str, int]) -> None:
    gc.callbacks.remove(_at_first_collection)
    gc.freeze()  # Nearly all of it is modules, which stay.
    gc.set_threshold(COLLECT_EVERY)


def _import_httpcore() -> None:
    """Import it without HTTP/2, which pygent never uses. It still loads that for a plugin that asks for it."""
    if "h2" not in sys.modules:
        sys.modules["h2"] = None  # type: ignore[assignment]
        import_module("httpcore")
        del sys.modules["h2"]


@contextmanager
def _tuned_litellm_import() -> Iterator[None]:
    import logging

    os.environ.update(litellm_import.OFFLINE_VARIABLES)
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")  # Its types make pydantic print dozens of these.
    gc.disable()  # Each collection would freeze the app.
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
    from pygent.core.providers.apis.litellm_client import watched_http_client

    litellm: Any = sys.modules["litellm"]
    litellm.suppress_debug_info = True  # It prints to stdout.
    litellm.disable_token_counter = True  # It loads a tokenizer for counts that pygent does not use.
    litellm.aclient_session = watched_http_client()
    logging.getLogger("LiteLLM").disabled = True  # It writes tracebacks over the app.


class _Pygent(click.Group):
    """Accepts a subcommand or a prompt. Each module in `pygent.commands` is a subcommand, imported on first use."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"pygent.commands.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not find_spec("fcntl"):
            sys.exit("pygent: native Windows is not supported. Use WSL: run `wsl --install`, and install pygent there.")
        for position, (flag, text) in enumerate(pairwise(args)):
            if flag in ("-p", "--print") and text.startswith("-") and any(map(str.isspace, text)):
                args[position + 1] = f" {text}"  # A task such as "- fix this", not a flag.
                break
        _, words, _ = self.make_parser(ctx).parse_args(list(args))
        if words and words[0] in self.list_commands(ctx) and not {"-p", "--print"} & set(args[: -len(words)]):
            return super().parse_args(ctx, args)
        ctx.allow_interspersed_args = True
        ctx.meta["words"] = click.Command.parse_args(self, ctx, args)
        ctx.args = []
        return []

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(130)
        except BrokenPipeError:
            raise  # click exits quietly on a broken pipe.
        except (PygentError, OSError) as error:
            click.echo(f"pygent: {explain(error)}", err=True)
            sys.exit(getattr(error, "exit_code", 1))


@click.group(
    cls=_Pygent,
    invoke_without_command=True,
    subcommand_metavar="[PROMPT | COMMAND ...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option(
    "-p", "--print", "task", is_flag=False, flag_value="", metavar="PROMPT", help="Run one task without the app."
)
@click.option("--json", "as_json", is_flag=True, help="With -p, print events as JSON Lines.")
@click.option("--output-schema", type=Path, metavar="FILE", help="With -p, answer in JSON that fits this schema.")
@click.option(
    "--require-checks",
    "checks__require",
    is_flag=True,
    default=None,
    help="With -p, exit with 4 unless the tests pass.",
)
@click.option(
    "--prove", "checks__prove", is_flag=True, default=None, help="Check that a test fails without the change."
)
@click.option("-r", "--resume", is_flag=False, flag_value="", metavar="[ID]", help="Continue a session.")
@click.option("-c", "--continue", "latest", is_flag=True, help="Continue the latest session.")
@click.option("--config", "config_file", type=Path, metavar="FILE", help="An additional config file.")
@click.option("-C", "directory", type=Path, metavar="DIR", help="Work in this folder.")
@click.option("--draft", is_flag=False, flag_value="", metavar="[NAME]", help="Work in a private copy of the project.")
@click.option(
    "--attempt", metavar="MODEL", multiple=True, help="Repeat it to try the task in one draft for each model."
)
@click.option("--parent", type=int, hidden=True)
@click.option("--worktree", is_flag=True, help="Work in a new git worktree, on a branch of its own.")
@click.option("--break", "debug__breakpoints", metavar="WHERE", multiple=True, help="Stop at a request, tool or error.")
@click.option("--step", "debug__step", is_flag=True, default=None, help="Stop at every request, call and result.")
@model_options
@click.version_option(__version__, prog_name="pygent", message="%(prog)s %(version)s")
@click.pass_context
def main(
    ctx: click.Context, /, task: str | None, as_json: bool, resume: str | None, latest: bool, **flags: Any
) -> None:
    """A coding agent for the terminal. With no command, it opens the app in the current repository."""
    _tune_process()
    ctx.obj = options = Options(flags)
    places = [f"--{name}" for name in ("draft", "attempt", "worktree") if flags[name] not in (None, (), False)]
    if ctx.invoked_subcommand:
        if places:
            raise click.UsageError(f"{places[0]} is for the app and -p, not for `pygent {ctx.invoked_subcommand}`.")
        return None
    if places[1:]:
        raise click.UsageError(f"Give {places[0]} or {places[1]}, not both.")
    if resume is not None and latest:
        raise click.UsageError("Give --resume or --continue, not both.")
    if as_json and task is None:
        raise click.UsageError("--json needs -p.")
    if flags["output_schema"] and task is None:
        raise click.UsageError("--output-schema needs -p.")
    from pygent.commands import _launch

    if flags["parent"] is not None:
        return _launch.for_parent(options)
    words = [task or "", *ctx.meta["words"]]
    if any(map(str.isspace, flags["draft"] or "")):  # As in: pygent --draft "fix the test"
        words.insert(1, flags["draft"])
        options = Options(flags | {"draft": ""})
    prompt = " ".join(words).strip()
    session = latest if resume is None else resume
    if places and session is not False and not flags["draft"]:
        raise click.UsageError(f"{places[0]} starts a new session. To continue, use --resume ID alone.")
    if flags["attempt"] and flags["output_schema"]:
        raise click.UsageError("Give --attempt or --output-schema, not both.")
    if task is None:
        _launch.require_terminal()
    if flags["worktree"]:
        options = _launch.in_worktree(options)
    options, session = _launch.in_draft(options, prompt, session)
    if task is None:
        return _launch.app(options, prompt, session)
    _import_httpcore()
    sys.exit(_launch.headless(options, prompt, session, as_json=as_json, schema_file=flags["output_schema"]))
