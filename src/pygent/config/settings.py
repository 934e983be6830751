"""Every setting, with its type, default and description."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, SecretStr

from pygent.config.folders import find_root

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)

Mode = Literal["plan", "ask", "edits", "auto", "unrestricted"]
MODES: tuple[Mode, ...] = ("plan", "ask", "edits", "auto", "unrestricted")  # Strictest first.

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = ("none", "minimal", "low", "medium", "high", "xhigh", "max")  # Lowest first.

API = Literal["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"]


def parse_effort(value: object) -> Effort | None:
    """The reasoning effort that a word names, or None for the model's own default.

    Raises:
        ValueError: The word is not a level.
    """
    word = "default" if value is None else str(value).strip().lower()
    if word in ("default", "auto", ""):
        return None
    if word in ("off", "disable"):
        return "none"
    if word not in EFFORTS:
        raise ValueError(f'there is no effort level "{word}". Choose from: {", ".join(EFFORTS)}, default')
    return word


class Section(BaseModel):
    """A table of the config file. An unknown key is an error, so that a typo never passes silently."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


class RoutingSettings(Section):
    """Two models that share the work."""

    light: str = Field(description="The model for summaries, exploring and simple requests.")
    strong: str | None = Field(default=None, description="The model for other requests; by default `llm.model`.")


class LLMSettings(Section):
    """The model and how to reach it."""

    provider: Annotated[str | None, AnyCase] = Field(default=None, description="litellm's name for the provider.")
    model: str | None = Field(default=None, description="The model; with no `provider`, a full litellm name.")
    base_url: str | None = Field(default=None, description="The server, if it is not the provider's own.")
    api_key: SecretStr | None = Field(
        default=None, description="The API key, if it is not in the provider's usual environment variable."
    )
    transport: Annotated[Literal["auto", "litellm", "direct"], AnyCase] = Field(
        default="auto", description="`auto` uses a direct API where pygent has one, and litellm otherwise."
    )
    max_tokens: int | None = Field(default=None, gt=0, description="The maximum tokens in one reply.")
    context_window: int | None = Field(
        default=None, gt=0, description="The model's context window in tokens, if it is not known."
    )
    temperature: float | None = Field(default=None, ge=0, description="Passed to the model.")
    reasoning_effort: Annotated[Effort | None, BeforeValidator(parse_effort)] = Field(
        default=None, description="How hard the model thinks. The nearest level that it has is used."
    )
    guided: bool | None = Field(
        default=None, description="Whether each reply is held to one call. By default, only for small local models."
    )
    fallbacks: list[str] = Field(default=[], description="Models to try, in order, when one stays unavailable.")
    routing: RoutingSettings | None = None
    requests_per_minute: float | None = Field(default=None, gt=0, description="Requests wait to stay under this rate.")

    @property
    def name(self) -> str | None:
        """The model's full litellm name."""
        if self.provider and self.model and not self.model.startswith(f"{self.provider}/"):
            return f"{self.provider}/{self.model}"
        return self.model


class ProviderSettings(Section):
    """A server of your own. Its models are named `NAME/MODEL`."""

    api: Annotated[API, AnyCase] = Field(default="openai-chat", description="The API that it speaks.")
    base_url: str | None = Field(default=None, description="Its URL.")
    api_key: SecretStr | None = Field(default=None, description="Its API key, if it needs one.")
    headers: dict[str, str] = Field(default={}, description="Sent with each request.")


class ModelSettings(Section):
    """Facts about one model, which add to litellm's table or correct it."""

    context_window: int | None = Field(default=None, gt=0, description="Its context window, in tokens.")
    max_output_tokens: int | None = Field(default=None, gt=0, description="The maximum tokens in its replies.")
    input_cost: float | None = Field(default=None, ge=0, description="US dollars for a million input tokens.")
    output_cost: float | None = Field(default=None, ge=0, description="US dollars for a million output tokens.")
    cached_cost: float | None = Field(default=None, ge=0, description="US dollars for a million cached input tokens.")


class LimitSettings(Section):
    """Limits that stop a task."""

    max_steps: int | None = Field(default=None, gt=0, description="The maximum requests to the model in one task.")
    max_cost: float | None = Field(default=None, gt=0, description="The maximum cost of one task, in US dollars.")


class PermissionSettings(Section):
    """Which calls need approval."""

    mode: Annotated[Mode, AnyCase] = Field(default="ask", description="The mode that a session starts in.")
    auto_approve_low_risk: bool = Field(default=True, description="If false, LOW calls ask too.")
    session_override_allowed: bool = Field(
        default=True, description="If false, a session cannot switch to a looser mode."
    )
    allow: list[str] = Field(default=[], description="Rules for what runs without approval.")
    ask: list[str] = Field(default=[], description="Rules for what always asks.")
    deny: list[str] = Field(default=[], description="Rules for what is refused in every mode.")
    add_dirs: list[str] = Field(default=[], description="Folders that count as inside the project.")
    read_only_commands: bool = Field(
        default=False, description="Whether `ls`, `rg`, `git log` and the like run without approval."
    )
    pass_env: list[str] = Field(default=[], description="Provider keys that commands may inherit.")
    max_consecutive_auto_approvals: int | None = Field(
        default=None, gt=0, description="Ask after this many MEDIUM or HIGH calls in a row ran without approval."
    )


class SandboxSettings(Section):
    """What commands can access in `auto` mode."""

    writable: list[str] = Field(default=[], description="More folders that commands may write to.")
    network: bool = Field(default=False, description="Whether commands get the whole network, with no rules.")
    host_ports: list[Annotated[int, Field(ge=1, le=65535)]] = Field(
        default=[], description="Ports of your own loopback that commands may reach."
    )


class StorageSettings(Section):
    """Where sessions and undo history are kept."""

    backend: Annotated[Literal["json", "sqlite"], AnyCase] = Field(default="json", description="For new sessions.")
    undo_max_file_mb: float = Field(default=20, gt=0, description="Undo covers larger files only with reflinks.")
    undo_max_total_mb: float = Field(default=2000, gt=0, description="The size of one project's undo store.")
    undo_keep_days: float = Field(default=30, gt=0, description="Older undo history is pruned.")


class SnapshotSettings(Section):
    """State outside the files that undo should cover, such as a database."""

    name: str = Field(min_length=1, description="Its name in reports.")
    save: str = Field(min_length=1, description="A command line that prints the state.")
    restore: str = Field(min_length=1, description="A command line that replaces the state with its standard input.")
    timeout: float = Field(default=300, gt=0, description="The timeout of each, in seconds.")


class ToolSettings(Section):
    """Which tools the model has."""

    disabled: list[str] = Field(default=[], description="Names of tools to leave out; `*` is a wildcard.")


class CheckSettings(Section):
    """What backs the claim that a task is done."""

    require: bool = Field(
        default=False, description="Run the tests if the model did not. With `-p`, exit with 4 unless they pass."
    )
    prove: bool = Field(default=False, description="After each change, check that some test fails without it.")


class WebSearchSettings(Section):
    """The service behind `web_search`."""

    searxng_url: str | None = Field(default=None, description="A SearXNG server to use for `web_search`.")


class LanguageServerSettings(Section):
    """One language server."""

    command: list[str] = Field(description="The program and its arguments.")
    extensions: list[str] = Field(description="The file extensions that it handles, such as `.py`.")


class OAuthSettings(Section):
    """An OAuth client that was registered by hand, for a server that does not let pygent register itself."""

    client_id: str | None = Field(default=None, description="The client's id.")
    client_secret: SecretStr | None = Field(default=None, description="Its secret, if it has one.")
    scopes: list[str] = Field(default=[], description="The scopes to ask for; by default those that the server names.")
    callback_port: int = Field(default=0, ge=0, lt=65536, description="The redirect URI's port; by default any.")


class MCPServerSettings(Section):
    """One MCP server: a `command` to start, or a `url` to reach."""

    command: str | None = Field(default=None, description="The program.")
    args: list[str] = Field(default=[], description="Its arguments.")
    env: dict[str, str] = Field(default={}, description="Extra environment variables for it.")
    url: str | None = Field(default=None, description="The server's address.")
    headers: dict[str, str] = Field(default={}, description="Sent with each request to the `url`.")
    transport: Annotated[Literal["stdio", "http", "sse"] | None, AnyCase] = Field(
        default=None, description="By default `stdio` for a command, and `http` for a URL."
    )
    timeout: float = Field(default=60, gt=0, description="Seconds to wait for its start, and for each call.")
    oauth: OAuthSettings | None = None


class MCPSettings(Section):
    """Model Context Protocol servers."""

    servers: dict[str, MCPServerSettings] = {}


class HookSettings(Section):
    """A command that runs on an event, and receives the event as JSON on stdin."""

    event: Annotated[Literal["session_start", "user_message", "before_tool", "after_tool", "turn_end"], AnyCase] = (
        Field(description="When it runs.")
    )
    command: str = Field(description="The command line.")
    match: str | None = Field(default=None, description="The tools that it is for, as a regular expression.")
    timeout: float = Field(default=30, gt=0, description="Its timeout, in seconds.")


class OtherAgentsSettings(Section):
    """The files of Claude Code, Codex, Cursor and Copilot."""

    enabled: bool = Field(default=True, description="Whether their instructions, commands, rules and hooks are used.")


class DebugSettings(Section):
    """The step debugger and the log."""

    breakpoints: list[str] = Field(default=[], description="Breakpoints, at which a run pauses.")
    step: bool = Field(default=False, description="Stop before each request and each call.")
    log_level: Annotated[Literal["debug", "info", "warning", "error", "off"], AnyCase] = Field(
        default="info", description="The log level."
    )


class TUISettings(Section):
    """The terminal app."""

    theme: Annotated[str, AnyCase] = Field(default="dark", description="`dark`, `light`, or one of Textual's themes.")
    show_tool_panel: bool = Field(default=True, description="Whether the side panel shows in a wide terminal.")
    notifications: bool = Field(default=True, description="Whether the terminal tells you when pygent needs you.")
    keys: dict[str, str] = Field(default={}, description="Keys by slash command or action. See [the app](app.md#keys).")


class SystemPromptSettings(Section):
    """Your own additions to the system prompt."""

    content: str = Field(default="", description="Added to the system prompt.")
    replace: bool = Field(default=False, description="If true, pygent's own prompt is dropped.")


class ProjectSettings(Section):
    """Information about the project. Values that are not set are read from its manifest."""

    name: str | None = Field(default=None, description="The project's name.")
    type: Annotated[str | None, AnyCase] = Field(default=None, description="Such as `python`, `node`, `rust` or `go`.")
    test_command: str | None = Field(default=None, description="The command that runs all the tests.")


class ContextSettings(Section):
    """Which files the model should focus on, as `.gitignore` patterns."""

    include: list[str] = Field(default=[], description="The files that matter most.")
    exclude: list[str] = Field(default=[], description="Files to hide from listing and search.")


@dataclass
class Provenance:
    """Where the settings came from, and what else was found while loading them.

    Attributes:
        root: The project's folder.
        origins: For each dotted key that was set, the file, environment variable or flag that set it.
        variables: The environment variables, merged over the stored API keys. Never passed to commands.
        variable_files: For each of those that came from a file, that file.
        start_folder: The folder in the project where the user started, if that is not its root.
        login_model: The model that the latest `pygent login` chose.
        notices: Warnings to show to the user.
        unsupported: What other agents' settings ask for that pygent cannot do. Each is shown only the first time.
        trusted: Whether the user trusts the project to run code and grant permissions.
    """

    root: Path = field(default_factory=lambda: find_root(Path.cwd()))
    origins: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=lambda: dict(os.environ), repr=False)
    notices: list[str] = field(default_factory=list)
    trusted: bool = False
    variable_files: dict[str, str] = field(default_factory=dict)
    login_model: str | None = None
    start_folder: Path | None = None
    unsupported: list[str] = field(default_factory=list)


class Settings(Section):
    """All settings of one agent."""

    version: Literal[1] = Field(default=1, description="The config format.")
    llm: LLMSettings = Field(default_factory=LLMSettings)
    providers: dict[str, ProviderSettings] = {}
    models: dict[str, ModelSettings] = {}
    permissions: PermissionSettings = Field(default_factory=PermissionSettings)
    tui: TUISettings = Field(default_factory=TUISettings)
    system_prompt: SystemPromptSettings = Field(default_factory=SystemPromptSettings)
    project: ProjectSettings = Field(default_factory=ProjectSettings)
    context: ContextSettings = Field(default_factory=ContextSettings)
    limits: LimitSettings = Field(default_factory=LimitSettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    storage: StorageSettings = Field(default_factory=StorageSettings)
    tools: ToolSettings = Field(default_factory=ToolSettings)
    checks: CheckSettings = Field(default_factory=CheckSettings)
    web_search: WebSearchSettings = Field(default_factory=WebSearchSettings)
    lsp: dict[str, LanguageServerSettings] = {}
    mcp: MCPSettings = Field(default_factory=MCPSettings)
    hooks: list[HookSettings] = []
    snapshots: list[SnapshotSettings] = []
    other_agents: OtherAgentsSettings = Field(default_factory=OtherAgentsSettings)
    debug: DebugSettings = Field(default_factory=DebugSettings)

    _provenance: Provenance = PrivateAttr(default_factory=Provenance)

    @property
    def provenance(self) -> Provenance:
        """Where these settings came from."""
        return self._provenance

    @property
    def root(self) -> Path:
        """The project's folder."""
        return self._provenance.root

    @classmethod
    def load(
        cls, directory: str | Path | None = None, config_file: str | Path | None = None, **overrides: Any
    ) -> "Settings":
        """Read the settings as the command line does.

        Args:
            directory: Any folder of the project; by default the current one.
            config_file: An additional file, which overrides the user's and the project's.
            **overrides: Sections that override everything else, such as `llm={"model": "openai/local"}`.

        Raises:
            UsageError: A file or value is wrong. The message says which, and where.
        """
        from pygent.config.loader import load  # Imported here, because the loader imports this module.

        return load(Path(directory or "."), Path(config_file) if config_file else None, overrides)
