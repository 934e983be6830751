"""Keeps the model that the user chose for a session, so that a resume continues with it."""

from pygent.core.parts import AgentContext, Feature, Turn
from pygent.core.providers.base import Provider
from pygent.core.providers.discovery import choose_provider
from pygent.errors import PygentError, explain
from pygent.events import Notice
from pygent.session.prompts import read_prompt, record_prompt


class ChosenModel(Feature):
    """Records a choice made with `/model` or `--model`. A session that this user's pygent did not write has none.

    Attributes:
        name: The chosen model, or None for the configured one.
    """

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        origins = parts.settings.provenance.origins
        self._has_flag = origins.get("llm.model") == "command line"
        # A name that was given with --base-url means nothing without that flag.
        stands_alone = self._has_flag and origins.get("llm.base_url") != "command line"
        self.name = parts.settings.llm.name if stands_alone else None
        self._replaced: list[Provider] = []

    def choose(self, name: str | None) -> None:
        """Note a switch to another model. None means the configured one."""
        self.name = name
        if self.parts.session.entries:
            self._record()

    def restore(self) -> None:
        """Switch to the model of the session that was just opened, unless `--model` names one."""
        parts = self.parts
        name = read_prompt(parts.session, parts.settings.root).model
        if self._has_flag or name in (None, self.name):
            return
        try:
            provider, _ = choose_provider(parts.settings, name)
        except PygentError as error:
            parts.emit(Notice(f"This session used {name}, which cannot be used now. {explain(error)}", "warning"))
            return
        self._replaced.append(parts.provider)
        parts.provider = provider
        self.name = name
        parts.emit(Notice(f"Continuing with {name}, which was chosen for this session."))

    async def before_turn(self, turn: Turn) -> None:
        """Record the choice in a session that is new, or was rewound."""
        if self.name:
            self._record()

    async def close(self) -> None:
        """Close the providers that `restore` replaced."""
        for provider in self._replaced:
            await provider.close()

    def _record(self) -> None:
        parts = self.parts
        if read_prompt(parts.session, parts.settings.root).model != self.name:
            record_prompt(parts.session, parts.settings.root, model=self.name)
