import asyncio

from pygent import Agent, Settings
from pygent.context.memory import MemoryStore
from pygent.messages import AssistantMessage, Usage
from pygent.testing import ScriptedProvider
from pygent.tui.app import PygentApp
from tests.support.app import open_app, running


class SlowSummariser(ScriptedProvider):
    """Gives a summary, at 25 cents, once it is let."""

    context_window = 50_000

    def __init__(self):
        super().__init__("The word is medlar.")
        self.asked, self.let = 0, asyncio.Event()

    async def stream(self, request):
        if request.light:
            self.asked += 1
            await self.let.wait()
            yield AssistantMessage("The [/notes].", usage=Usage(100, 10, 50, 0.25))
        else:
            async for item in super().stream(request):
                yield item


def talking_to(model):
    return running(PygentApp(lambda: Agent(Settings.load(), provider=model), "Which word?"))


def seen(user):
    return "\n".join(message.text for message in user.requests[-1].messages)


async def test_compact_can_be_interrupted_holds_a_message_back_and_is_paid_for(project):
    async with talking_to(model := SlowSummariser()) as user:
        await user.finish()
        await user.submit("/compact")
        await user.see("Esc interrupts")
        await user.submit("First.")
        await user.press("escape")
        await user.finish()
        await user.see("The conversation is as it was")
        assert "medlar" in seen(user)

        await user.submit("/compact fruit")
        await user.until(lambda: model.asked == 2)
        await user.submit("Second.")
        model.let.set()
        await user.finish()
        assert seen(user).endswith("The [/notes].\nSecond.")
        await user.see("% cached · $0.25")


async def test_the_summary_is_read_edited_and_undone_and_the_window_is_shown(project):
    async with talking_to(model := SlowSummariser()) as user:
        model.let.set()
        await user.finish()
        for line, answer in [
            ("/summary undo", "no summary to undo"),
            ("/context", "of 50,000"),
            ("/compact", "now sees a summary"),
            ("/compact", "nothing new"),
            ("/summary", "The [/notes]."),
        ]:
            await user.submit(line)
            await user.see(answer)
        await user.press("X", "ctrl+s")
        await user.see("your version")
        await user.submit("Go on.")
        await user.finish()
        assert "XThe [/notes]." in seen(user)
        await user.submit("/summary undo")
        await user.submit("Again.")
        await user.finish()
        assert "medlar" in seen(user)


async def test_memory_is_added_edited_and_deleted(project):
    project.write("guide.md", "The vault opens on Tuesdays.")
    async with open_app(project) as user:
        for line, answer in [
            ("/memory list", "Nothing is remembered"),
            ("/memory @guide.md", "as p1"),
            ("/memory Ship [/on] Fridays.", "as p2"),
            ("/memory", "p2    fact"),
        ]:
            await user.submit(line)
            await user.see(answer)
        for keys, answer in [(["enter"], "Delete"), (["enter"], "Ctrl+S"), (["X", "ctrl+s"], "Changed p2")]:
            await user.press(*keys)
            await user.see(answer)
        await user.submit("/memory delete p1")
        await user.see("The vault opens")
        await user.press("down", "enter")
        await user.see("Forgot p1")
    assert [note.text for note in MemoryStore(project.root).notes()] == ["XShip [/on] Fridays."]
