"""`/init`: has the model write the project's instructions."""

import asyncio

from pygent.core.parts import AgentContext, Feature, PromptCommand

REQUEST = """\
Draft .pygent/prompt.md, the standing instructions that you will get in every session in this project. \
If it exists, read it first and keep what the user wrote. Read the guides, the CI and a little of the code, \
then write at most 40 lines: what the project is, how to build, test and lint it, where things are, and the \
conventions that a newcomer would get wrong. State only what you saw, and do not repeat AGENTS.md or CLAUDE.md."""


class InitCommand(Feature):
    """Adds the `/init` command."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        parts.commands.setdefault(
            "init", PromptCommand("init", "Have the model draft .pygent/prompt.md.", self._expand)
        )

    async def _expand(self, wishes: str) -> str:
        from pygent.context.analysis import analyse

        analysis = await asyncio.to_thread(analyse, self.parts.workspace, self.parts.settings)
        return "\n\n".join(filter(None, [REQUEST, wishes.strip(), analysis]))
