"""Every setting, with its type, its default and what it means."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, SecretStr

from pygent.config.folders import find_root

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)

Mode = Literal["plan", "ask", "edits", "unrestricted"]
MODES: tuple[Mode, ...] = ("plan", "ask", "edits", "unrestricted")  # Strictest first.


class Section(BaseModel):
    """A table of the config file. An unknown key is an error, so that a typo never passes silently."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


class LLMSettings(Section):
    """The model and how to reach it."""

    provider: Annotated[str | None, AnyCase] = Field(default=None, description="litellm's name for the provider.")
    model: str | None = Field(default=None, description="The model; with no `provider`, a full litellm name.")
    base_url: str | None = Field(default=None, description="The server, if it is not the provider's own.")
    api_key: SecretStr | None = Field(
        default=None, description="The key, if it is not in the provider's usual variable."
    )
    transport: Annotated[Literal["auto", "litellm", "direct"], AnyCase] = Field(
        default="auto", description="`auto` goes direct for an `openai/` model with a `base_url`, else through litellm."
    )
    max_tokens: int | None = Field(default=None, gt=0, description="The longest reply.")
    context_window: int | None = Field(
        default=None, gt=0, description="The model's window in tokens, if it is not known."
    )
    temperature: float | None = Field(default=None, ge=0, description="Passed to the model.")
    reasoning_effort: Annotated[str | None, AnyCase] = Field(default=None, description="Passed to the model.")

    @property
    def name(self) -> str | None:
        """The model's full litellm name."""
        if self.provider and self.model and not self.model.startswith(f"{self.provider}/"):
            return f"{self.provider}/{self.model}"
        return self.model


class PermissionSettings(Section):
    """What runs without asking."""

    mode: Annotated[Mode, AnyCase] = Field(default="ask", description="The mode that a session starts in.")
    auto_approve_low_risk: bool = Field(default=True, description="If false, LOW calls ask too.")
    session_override_allowed: bool = Field(default=True, description="If false, a session cannot take a looser mode.")


class TUISettings(Section):
    """The terminal app."""

    theme: Annotated[str, AnyCase] = Field(default="dark", description="`dark`, `light`, or one of Textual's themes.")
    show_tool_panel: bool = Field(default=True, description="Whether tool activity shows beside the conversation.")


class SystemPromptSettings(Section):
    """Your own standing instructions."""

    content: str = Field(default="", description="Added to the system prompt.")
    replace: bool = Field(default=False, description="If true, pygent's own prompt is dropped.")


class ProjectSettings(Section):
    """Facts about the project. What is not set is read from its manifest."""

    name: str | None = Field(default=None, description="The project's name.")
    type: Annotated[str | None, AnyCase] = Field(default=None, description="Such as `python`, `node`, `rust` or `go`.")
    test_command: str | None = Field(default=None, description="The command that runs all the tests.")


class ContextSettings(Section):
    """Which files the model is steered to, as `.gitignore` patterns."""

    include: list[str] = Field(default=[], description="The files that matter most.")
    exclude: list[str] = Field(default=[], description="Files to hide from listing and search.")


@dataclass
class Provenance:
    """What the loader learned besides the values.

    Attributes:
        root: The project's folder.
        origins: For each dotted key that was set, the file, variable or flag that set it.
        variables: The environment, over the keys that the user stored. Never given to commands.
        notices: What the user should hear about the loading.
    """

    root: Path = field(default_factory=lambda: find_root(Path.cwd()))
    origins: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=lambda: dict(os.environ), repr=False)
    notices: list[str] = field(default_factory=list)


class Settings(Section):
    """All settings of one agent."""

    version: Literal[1] = Field(default=1, description="The config format.")
    llm: LLMSettings = Field(default_factory=LLMSettings)
    permissions: PermissionSettings = Field(default_factory=PermissionSettings)
    tui: TUISettings = Field(default_factory=TUISettings)
    system_prompt: SystemPromptSettings = Field(default_factory=SystemPromptSettings)
    project: ProjectSettings = Field(default_factory=ProjectSettings)
    context: ContextSettings = Field(default_factory=ContextSettings)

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
            config_file: One more file, over the user's and the project's.
            **overrides: Sections that win over all else, such as `llm={"model": "openai/local"}`.

        Raises:
            UsageError: A file or value is wrong. The message says which, and where.
        """
        from pygent.config.loader import load  # The loader is built on this module.

        return load(Path(directory or "."), Path(config_file) if config_file else None, overrides)
