import json

import pytest

from pygent import Agent, Settings
from pygent.context.compacted_history import PRUNED_OUTPUT, UNREADABLE
from pygent.context.prompt import DEFAULT_PROMPT
from pygent.core.parts import Turn
from pygent.core.providers.wire import to_openai
from pygent.errors import ContextOverflowError
from pygent.events import Notice
from pygent.messages import AssistantMessage, UserMessage
from pygent.session.models import paired
from pygent.testing import ScriptedProvider, call
from pygent.tools import ToolRisk, tool


@tool(risk=ToolRisk.LOW)
async def page(number: int, length: int) -> str:
    return f"page {number} " + "word " * length


class SmallModel(ScriptedProvider):
    """Rejects what is over its window, or parts a call from its result."""

    def __init__(self, *steps, window=8000, known=True, names_window=False, summary_window=None):
        super().__init__(*steps)
        self.window, self.names_window, self.summary_window = window, names_window, summary_window or window
        self.context_window = window if known else None
        self.summaries, self.overflows = [], 0

    async def stream(self, request):
        assert list(paired(request.messages)) == list(request.messages)
        size = len(json.dumps([[to_openai(message) for message in request.messages], request.tools])) // 4
        if size > (self.window if request.tools else self.summary_window):
            self.overflows += 1
            raise ContextOverflowError("Too long.", self.window if self.names_window else None)
        if request.tools:
            async for item in super().stream(request):
                yield item
        else:
            self.summaries.append(request)
            yield AssistantMessage("The notes.")


def agent_with(model, **options):
    return Agent(Settings.load(), provider=model, tools=[page], **options)


def pages(count, length):
    return [call("page", number=number, length=length) for number in range(count)]


def seen(model):
    return "\n".join(message.text for message in model.requests[-1].messages)


async def test_old_results_are_masked_before_anything_is_summarised(project):
    model = SmallModel(*pages(10, 600))
    async with agent_with(model) as agent:
        assert (await agent.execute_task("Read.")).status == "finished"
    assert (model.overflows, model.summaries) == (0, [])
    assert PRUNED_OUTPUT in seen(model)
    assert "page 9" in seen(model)
    assert DEFAULT_PROMPT not in seen(model)


async def test_the_users_words_and_the_plan_survive_summaries_and_a_restart(project):
    model = SmallModel("Noted.", *pages(150, 200))
    async with agent_with(model) as agent:
        await agent.execute_task("Never touch quince.py.")
        agent.parts.session.record("plan", {"steps": [{"step": "Read all pages", "status": "in_progress"}]})
        assert (await agent.execute_task("Read on.")).status == "finished"
    assert model.overflows == 0
    assert len(model.summaries) > 1
    async with agent_with(later := SmallModel(), resume=True) as agent:
        await agent.execute_task("More.")
    assert all(text in seen(later) for text in ("Never touch quince.py.", "Read on.", "Read all pages", "The notes."))


@pytest.mark.parametrize("options", [{"names_window": True}, {}, {"summary_window": 1200}])
async def test_an_overflow_in_an_unknown_window_is_recovered_from(project, options):
    model = SmallModel(*pages(100, 200), known=False, **options)
    async with agent_with(model) as agent:
        assert (await agent.execute_task("Read.")).status == "finished"
    assert model.overflows
    assert not model.steps


async def test_one_step_whose_results_overflow_is_summarised(project):
    model = SmallModel(pages(20, 600))
    async with agent_with(model) as agent:
        assert (await agent.execute_task("Read.")).status == "finished"
    assert model.overflows == 0


@pytest.mark.parametrize("options", [{}, {"known": False}, {"known": False, "names_window": True}])
async def test_a_message_larger_than_the_window_is_refused_and_the_session_continues(project, options):
    async with agent_with(SmallModel("Fine.", **options)) as agent:
        assert "Save the text to a file" in (await agent.execute_task("word " * 20_000)).error
        assert (await agent.execute_task("Hello.")).text == "Fine."


async def test_a_summary_can_be_made_edited_and_undone(project):
    model = SmallModel("The word is medlar.")
    async with agent_with(model) as agent:
        compaction = agent.features.compaction
        await agent.execute_task("Which word?")
        await compaction.compact(Turn(), "fruit")
        compaction.edit_summary("My own notes.")
        await agent.execute_task("Go on.")
        assert "fruit" in model.summaries[0].messages[0].text
        assert ("My own notes." in seen(model), "medlar" in seen(model)) == (True, False)
        compaction.undo_summary()
        await agent.execute_task("Again.")
        assert ("My own notes." in seen(model), "medlar" in seen(model)) == (False, True)


async def test_a_message_that_overflows_is_found_behind_a_note(project):
    async with agent_with(model := SmallModel("Fine.", known=False, names_window=True)) as agent:
        agent.parts.inbox.append(UserMessage("word " * 20_000))
        assert "Save the text to a file" in (await agent.execute_task(UserMessage("A note.", automatic=True))).error
        assert (await agent.execute_task("Hello.")).text == "Fine."
    assert model.summaries == []


async def test_one_false_overflow_does_not_shrink_the_window_for_good(project):
    async with agent_with(model := SmallModel("Fine.", window=100, known=False)) as agent:
        assert (await agent.execute_task("Hello.")).status == "failed"
        model.window = 8000
        assert (await agent.execute_task("Hello again.")).text == "Fine."


async def test_a_summary_made_for_a_large_window_is_fitted_to_a_small_one(project):
    async with agent_with(SmallModel(window=200_000)) as agent:
        await agent.execute_task("word " * 10_000)
        await agent.features.compaction.compact(Turn())
        agent.parts.provider = small = SmallModel("Fine.")
        assert (await agent.execute_task("Go on.")).text == "Fine."
    assert small.overflows == 0


@pytest.mark.parametrize("record", [{"version": 2, "summarised": 2}, {"summarised": "two"}, {"kept": 3}])
async def test_a_damaged_or_newer_record_is_skipped(project, record):
    async with agent_with(SmallModel("The word is medlar.")) as agent:
        await agent.execute_task("Which word?")
        agent.parts.session.record("compaction", record)
    async with agent_with(model := SmallModel(), resume=True) as agent:
        events = [event async for event in agent.stream("Go on.")]
    assert (events[-1].status, events.count(Notice(UNREADABLE, "warning"))) == ("finished", 1)
    assert "medlar" in seen(model)


async def test_a_lost_line_before_a_summary_hides_no_new_message(project):
    async with agent_with(SmallModel("The word is medlar.")) as agent:
        await agent.execute_task("Which word?")
        await agent.features.compaction.compact(Turn())
    (file,) = (project.root / ".pygent/sessions").glob("*.jsonl")
    file.write_text(file.read_text().replace('medlar."', "medlar."))
    async with agent_with(model := SmallModel(), resume=True) as agent:
        await agent.execute_task("Go on.")
    assert model.requests[-1].messages[-1].text == "Go on."


async def test_a_rewind_takes_a_summary_back(project):
    async with agent_with(model := SmallModel("The word is medlar.")) as agent:
        await agent.execute_task("Which word?")
        await agent.execute_task("Thanks.")
        await agent.features.compaction.compact(Turn())
        await agent.execute_task("Go on.")
        agent.parts.session.rewind(agent.parts.session.checkpoints[1])
        await agent.execute_task("Again.")
    assert ("The notes." in seen(model), "medlar" in seen(model)) == (False, True)
